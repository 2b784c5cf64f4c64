// Undoes what copying from a script, a log or a document does to a command line.
#pragma once

#include <string>
#include <string_view>

#include "support/program.hpp"

namespace cohort::support {

/// Splits a line that came as a single argument, and joins what a shell cut inside quotes or at a
/// list's commas. Removes quotes, line continuations and typography. No word is empty.
Arguments pasted_words(const Arguments& arguments);

/// A negative number is not a key.
bool starts_with_key(std::string_view word);

std::string_view trimmed(std::string_view word);
std::string lower_case(std::string_view word);

}  // namespace cohort::support
