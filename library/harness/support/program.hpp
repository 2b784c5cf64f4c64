#pragma once

#include <functional>
#include <string>
#include <vector>

namespace cohort::support {

/// A command line without the program's name.
using Arguments = std::vector<std::string>;

/// The whole of a program's `main`. The exit status is 0 if `body` returns true, 1 if it returns
/// false (validation failed), and 2, after one line on standard error, if it throws.
int run_program(int argc, char** argv, const std::function<bool(const Arguments&)>& body);

/// Says on standard error what became of words that were not honoured. It is for the end of a run,
/// as a refusal must be the only line there.
void print_notes(const std::vector<std::string>& notes);

}  // namespace cohort::support
