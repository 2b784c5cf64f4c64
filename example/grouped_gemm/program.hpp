// What the grouped GEMM programs do: multiply random data or files, check the result and time it.
#pragma once

#include <cstdint>

namespace cohort::harness {

enum class GemmProgram : std::uint8_t { plain, preshuffle, multi_d, quant };

/// The whole of `main`.
int run_gemm_program(GemmProgram program, int argc, char** argv);

}  // namespace cohort::harness
