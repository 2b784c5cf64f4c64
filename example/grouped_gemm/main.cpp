// Built once for each program.
#include "grouped_gemm/program.hpp"

int main(int argc, char** argv) {
  using cohort::example::GemmProgram;
  return cohort::example::run_gemm_program(GemmProgram::COHORT_GEMM_PROGRAM, argc, argv);
}
