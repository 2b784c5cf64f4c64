// What the grouped GEMM programs do: multiply random data or files, check the result and time it.
#pragma once

#include "command_line/grouped_gemm/command_line.hpp"

namespace cohort::harness {

/// The whole of `main`.
int run_gemm_program(GemmProgram program, int argc, char** argv);

}  // namespace cohort::harness
