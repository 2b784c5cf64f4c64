// The name of the program that a pasted line was written for.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "support/program.hpp"

namespace cohort::support {

/// Takes a program's path off the front of `words`, and moves a prompt, variables or a log's prefix
/// before it to `prefix`. Returns its name without folder or extension, such as "ckProfiler".
///
/// Failing a known name, a path among the first `leading` words counts as a program. It goes to
/// `prefix` too, and the result is empty.
std::string take_program(Arguments& words, std::size_t leading, Arguments& prefix);

/// For a line whose `program` computes something other than the `expected` ones.
[[noreturn]] void refuse_program(std::string_view program, std::string_view expected);

}  // namespace cohort::support
