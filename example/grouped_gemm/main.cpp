// Built once for each program.
#include "program.hpp"

int main(int argc, char** argv) {
  using cohort::harness::GemmProgram;
  return cohort::harness::run_gemm_program(GemmProgram::COHORT_GEMM_PROGRAM, argc, argv);
}
