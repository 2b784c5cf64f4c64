// ck_tile's command line for grouped GEMM, and what cohort adds to it.
#pragma once

#include <cstdint>
#include <vector>

#include "grouped_gemm/problem.hpp"
#include "support/options.hpp"

namespace cohort::harness {

enum class GemmProgram : std::uint8_t { plain, preshuffle, multi_d, quant };

std::vector<support::Option> gemm_options(GemmProgram program);

/// Whether neither lists nor files give the sizes.
bool has_default_sizes(const support::Options& options);

/// Throws an Error that names the option at fault.
GemmProblem read_problem(const support::Options& options, GemmProgram program);

}  // namespace cohort::harness
