// The command line of cohort_quant.
#pragma once

#include <filesystem>
#include <vector>

#include "quant/problem.hpp"
#include "support/options.hpp"

namespace cohort::quant {

std::vector<support::Option> known_options();

/// The file that -load stands for.
std::filesystem::path input_file(const support::Options& options);

/// Throws an Error that names the option or the file at fault.
Problem read_problem(const support::Options& options);

}  // namespace cohort::quant
