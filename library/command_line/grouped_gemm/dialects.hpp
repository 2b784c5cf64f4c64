// The lines of ck_tile's grouped GEMM examples and of ckProfiler, as cohort's options.
#pragma once

#include "command_line/grouped_gemm/command_line.hpp"
#include "support/options.hpp"

namespace cohort::harness {

/// Throws an Error for a word that is no part of such a line, or a line for another program.
support::Options read_options(GemmProgram program, const support::Arguments& arguments);

}  // namespace cohort::harness
