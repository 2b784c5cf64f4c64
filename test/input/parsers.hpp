// Each parser of the programs as a function from its input to a description of what it read. Bad
// input throws support::Error; a result that breaks the parser's promises, std::logic_error.
#pragma once

#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

#include "command_line/conv/files.hpp"
#include "command_line/grouped_gemm/command_line.hpp"
#include "command_line/grouped_gemm/dialects.hpp"
#include "command_line/quant/command_line.hpp"
#include "instances/call.hpp"
#include "support/error.hpp"
#include "support/npy.hpp"

namespace cohort::test {

inline void promise(bool is_kept, const char* what) {
  if (!is_kept) throw std::logic_error(what);
}

inline bool is_extent(std::int64_t size) { return size >= 0 && size <= detail::max_extent; }

inline void replace_file(const std::filesystem::path& file, const std::string& contents) {
  // Truncating a file makes some file systems wait for the disk.
  std::filesystem::remove(file);
  std::ofstream(file, std::ios::binary) << contents;
}

inline std::string parse_npy(const std::filesystem::path& file, const std::string& contents) {
  replace_file(file, contents);
  const support::NpyArray array = support::read_npy(file);
  std::size_t count = 1;
  for (const std::int64_t extent : array.shape) count *= extent;
  promise(array.values.size() == count, "the values fill the shape");
  promise(2 * count < contents.size(), "the values come from the file");
  promise(support::read_npy_shape(file) == array.shape, "both readers see one shape");
  return support::text(count, " values");
}

inline std::string parse_conv(const support::Arguments& arguments) {
  harness::ConvCommand command = harness::read_command(arguments);
  if (!command.help.empty()) return "help";
  if (command.load.empty()) {
    settle_shape(command);
  } else {
    settle_shape_from_files(command);
  }
  promise(static_cast<bool>(check(command.problem.shape)), "the library takes the shape");
  promise(!command.directions.empty(), "there is work to do");
  return support::text(describe(command.problem), ' ', command.directions.size(), ' ',
                       command.problem.num_groups_to_merge, ' ', command.problem.splits);
}

/// Stands in for the kernels that a GEMM program links, which its options are checked against.
inline void register_gemm_kinds() {
  using harness::CodeType;
  using harness::Scaling;
  using enum support::ElementType;
  using enum Layout;
  const auto bytes = [](CodeType a, CodeType b, Scaling scaling) {
    return harness::native_kind({a, b, scaling}, f16);
  };
  for (const harness::GemmKind& kind : {harness::GemmKind{f16},
                                        {bf16, bf16, column_major, row_major},
                                        {f16, f16, row_major, preshuffled},
                                        {.multiplies_by_ds = true},
                                        bytes(CodeType::fp8, CodeType::fp8, Scaling::block),
                                        bytes(CodeType::fp8, CodeType::fp4, Scaling::mx)}) {
    precompiled::add({signature_of(kind, precompiled::Operator::ragged_m), {Config{}}});
  }
}

template <harness::GemmProgram program>
std::string parse_gemm(const support::Arguments& arguments) {
  [[maybe_unused]] static const bool once = (register_gemm_kinds(), true);
  const harness::GemmProblem problem = read_problem(read_options(program, arguments), program);
  promise(!problem.groups.empty(), "there is a group");
  for (const harness::GroupShape& group : problem.groups) {
    promise(is_extent(group.m) && is_extent(group.n) && is_extent(group.k), "sizes are extents");
  }
  return describe(problem);
}

inline std::string parse_quant(const support::Arguments& arguments) {
  const auto read = [](const support::Arguments& words) {
    return quant::read_problem({"cohort_quant", quant::known_options(), words});
  };
  const quant::Problem problem = read(arguments);
  promise(is_extent(problem.rows) && is_extent(problem.cols), "sizes are extents");
  std::string line = problem.describe();
  promise(read({line}).describe() == line, "the Problem line can be pasted");
  return line;
}

}  // namespace cohort::test
