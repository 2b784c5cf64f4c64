// The options that choose a problem's types, layouts and scales.
#pragma once

#include <vector>

#include "command_line/grouped_gemm/command_line.hpp"
#include "grouped_gemm/problem.hpp"
#include "support/options.hpp"

namespace cohort::harness {

/// As in ck_tile, an empty value is the same as none.
inline bool has(const support::Options& options, const char* key) {
  return !options.string(key).empty();
}

std::vector<support::Option> format_options(GemmProgram program);

// These throw an Error that names the option at fault.

/// For a problem that has its mode.
void read_formats(const support::Options& options, GemmProgram program, GemmProblem& problem);
/// For a problem that has its groups.
void check_quantized_sizes(const support::Options& options, const GemmProblem& problem);

}  // namespace cohort::harness
