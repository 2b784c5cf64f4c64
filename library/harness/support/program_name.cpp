#include "support/program_name.hpp"

#include <algorithm>
#include <filesystem>

#include "support/error.hpp"
#include "support/pasted_line.hpp"

namespace cohort::support {
namespace {

std::filesystem::path file_name(const std::string& word) {
  return lower_case(word.substr(word.find_last_of("/\\") + 1));
}

/// Not a prompt or a variable, nor a data file or a folder, which a user would expect to be read.
bool may_be_program(const std::string& word) {
  const std::filesystem::path name = file_name(word);
  const std::filesystem::path extension = name.extension();
  std::error_code counts_as_no_folder;
  return !name.empty() && name.string().find_first_of("$#%>]:") == std::string::npos &&
         word.find('=') == std::string::npos &&
         (extension.empty() || extension == ".exe" || extension == ".out") &&
         !std::filesystem::is_directory(word, counts_as_no_folder);
}

bool is_program_path(const std::string& word) {
  return word.find_first_of("/\\") != std::string::npos && may_be_program(word);
}

/// Empty unless the word names one of cohort's programs, or one whose lines they take.
std::string known_name(const std::string& word) {
  const std::string name = file_name(word).stem().string();
  const auto if_program = [&](const std::string& known) {
    return may_be_program(word) ? known : std::string();
  };
  // What follows these names only tells their builds apart.
  for (const char* family : {"MIOpenDriver", "ckProfiler", "cutlass_profiler", "cohort_bench"}) {
    if (name.starts_with(lower_case(family))) return if_program(family);
  }
  return name.starts_with("cohort_") || name.starts_with("tile_example_") ? if_program(name) : "";
}

/// A key, or the operation that starts a line of MIOpenDriver or ckProfiler.
bool starts_arguments(const std::string& word) {
  return starts_with_key(word) || ((word.starts_with("conv") || word.starts_with("grouped_")) &&
                                   word.find_first_of("/\\@$=:") == std::string::npos);
}

}  // namespace

std::string take_program(Arguments& words, std::size_t leading, Arguments& prefix) {
  const auto is_known = [](const std::string& word) { return !known_name(word).empty(); };
  auto end = std::ranges::find_if(words, starts_arguments);
  auto program = std::find_if(words.begin(), end, is_known);
  if (program == end) {
    end = std::min(end, words.begin() + static_cast<std::ptrdiff_t>(leading));
    program = std::find_if(words.begin(), end, is_program_path);
    if (program == end) return {};
  }
  std::string name = known_name(*program);
  prefix.assign(words.begin(), name.empty() ? program + 1 : program);
  // cohort's program may stand before the one whose line it runs.
  if (name.starts_with("cohort_") && program + 1 != end && is_known(program[1])) {
    name = known_name(*++program);
  }
  words.erase(words.begin(), program + 1);
  return name;
}

void refuse_program(std::string_view program, std::string_view expected) {
  fail("the line's program = ", program, ": must be ", expected,
       ", or left out; docs/programs.md says which program takes its lines");
}

}  // namespace cohort::support
