#include "command_line/grouped_gemm/command_line.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "command_line/grouped_gemm/files.hpp"
#include "command_line/grouped_gemm/format_options.hpp"
#include "support/data_folders.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"

namespace cohort::harness {
namespace {

using support::fail;
using support::Options;

constexpr std::int64_t max_groups = 1 << 20;

/// An option with a value for each group.
struct List {
  const char* key;
  std::int64_t GroupShape::* field;
};
constexpr std::array<List, 3> sizes{
    {{"Ms", &GroupShape::m}, {"Ns", &GroupShape::n}, {"Ks", &GroupShape::k}}};
constexpr std::array<List, 3> strides{{{"stride_As", &GroupShape::a_stride},
                                       {"stride_Bs", &GroupShape::b_stride},
                                       {"stride_Cs", &GroupShape::e_stride}}};

/// The size in which the groups differ, unless they are a list.
const List& varying_size(GemmMode mode) { return mode == GemmMode::ragged_k ? sizes[2] : sizes[0]; }

bool is_shared(const List& list, GemmMode mode) {
  return !is_list(mode) && list.field != varying_size(mode).field;
}

std::optional<Config> read_config(const Options& options, const GemmKind& kind) {
  if (!has(options, "config")) return std::nullopt;
  std::string names;
  for (const Config& config : device_gemm_configs(kind)) {
    if (support::describe(config) == options.string("config")) return config;
    names += ' ' + support::describe(config);
  }
  fail("-config = ", options.string("config"), ": must be one of", names);
}

std::vector<GroupShape> default_groups(std::int64_t count, GemmMode mode) {
  const std::int64_t divisor = support::is_emulator() ? 8 : 1;
  std::vector<GroupShape> groups;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto place = [&](const List& list) { return is_shared(list, mode) ? count / 2 : i; };
    groups.push_back({(256 + (256 * place(sizes[0]))) / divisor,
                      (256 + (512 * place(sizes[1]))) / divisor,
                      (512 + (384 * place(sizes[2]))) / divisor});
  }
  return groups;
}

std::vector<std::int64_t> read_list(const Options& options, const List& list, std::int64_t most,
                                    const GemmProblem& problem) {
  std::vector<std::int64_t> values = options.integers(list.key, 0, most);
  const std::size_t count = problem.groups.size();
  if (values.size() == 1 && is_shared(list, problem.mode)) return std::vector(count, values[0]);
  if (values.size() != count) {
    fail('-', list.key, " has ", values.size(), values.size() == 1 ? " entry" : " entries",
         ": must have one for each group, and ",
         options.given("group_count") ? "-group_count" : "the group count", " is ", count);
  }
  return values;
}

void store_list(const std::vector<std::int64_t>& values, const List& list, GemmProblem& problem) {
  for (std::size_t i = 0; i < values.size(); ++i) problem.groups[i].*list.field = values[i];
}

void read_sizes(const Options& options, GemmProblem& problem) {
  const std::int64_t count = options.integer("group_count", 1, max_groups);
  const bool is_counted = options.given("group_count");
  if (has_default_sizes(options)) {
    problem.groups = default_groups(count, problem.mode);
  } else if (has(options, "load")) {
    problem.groups = read_shapes(support::read_data_folders(options).load,
                                 is_counted ? std::optional(count) : std::nullopt);
    for (const List& list : sizes) {
      if (!has(options, list.key)) continue;
      const std::vector<std::int64_t> values = read_list(options, list, max_size, problem);
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (values[i] == problem.groups[i].*list.field) continue;
        fail('-', list.key, '[', i, "] = ", values[i], ": must be ", problem.groups[i].*list.field,
             " as in the files of -load, or be left out");
      }
    }
  } else {
    const char* key = varying_size(problem.mode).key;
    if (!has(options, key)) fail('-', key, " is missing: -Ms, -Ns and -Ks must be given together");
    problem.groups.resize(is_counted ? count : options.integers(key, 0, max_size).size());
    if (problem.groups.empty()) fail('-', key, " = nothing: must have an entry for each group");
    for (const List& list : sizes) {
      store_list(read_list(options, list, max_size, problem), list, problem);
    }
  }
}

void check_shared(const List& list, const GemmProblem& problem) {
  if (!is_shared(list, problem.mode)) return;
  const std::int64_t first = problem.groups.front().*list.field;
  for (std::size_t i = 1; i < problem.groups.size(); ++i) {
    if (problem.groups[i].*list.field == first) continue;
    fail('-', list.key, '[', i, "] = ", problem.groups[i].*list.field, ": must be ", first,
         " like the first, as the groups of -mode=", name(problem.mode), " differ only in -",
         varying_size(problem.mode).key);
  }
}

/// The library checks this too, but only after the matrices have been laid out in memory.
void check_strides(GemmProblem problem) {
  if (problem.kind.b_layout == Layout::preshuffled) problem.kind.b_layout = Layout::column_major;
  for (std::size_t i = 0; i < (is_list(problem.mode) ? problem.groups.size() : 1); ++i) {
    const GroupShape shape = problem.stored_shape(i);
    const auto [a, b, e] = matrices_of(problem, shape);
    for (const auto& [list, matrix] :
         {std::pair{strides[0], a}, {strides[1], b}, {strides[2], e}}) {
      if (matrix.empty() || matrix.pitch() >= matrix.line_length()) continue;
      fail('-', list.key, '[', i, "] = ", matrix.stride, ": must be 0 (packed) or at least ",
           matrix.line_length(), ", the length of a ", matrix.row_major ? "row" : "column");
    }
  }
}

void check_d_strides(const Options& options, const GemmProblem& problem) {
  if (!has(options, "stride_Ds")) return;
  const List list{"stride_Ds", &GroupShape::e_stride};
  const std::vector<std::int64_t> values = read_list(options, list, detail::max_span, problem);
  support::DeviceMatrix e;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i == 0 || is_list(problem.mode)) e = matrices_of(problem, problem.stored_shape(i)).e;
    if ((values[i] == 0 ? e.line_length() : values[i]) == e.pitch()) continue;
    fail("-stride_Ds[", i, "] = ", values[i], ": is not supported; must be ", e.pitch(),
         ", the stride of the result");
  }
}

}  // namespace

std::vector<support::Option> gemm_options(GemmProgram program) {
  std::vector<support::Option> known{
      {"Ms", "", "M of each group, with commas between; without sizes, 256 + 256i"},
      {"Ns", "", "N of each group; without sizes, 256 + 512i"},
      {"Ks", "", "K of each group; without sizes, 512 + 384i"},
      {"stride_As", "", "A's stride in each group, in elements; 0 or no list means packed"},
      {"stride_Bs", "", "the same for B"},
      {"stride_Cs stride_Es", "", "the same for the result"},
      {"group_count", support::is_emulator() ? "4" : "16", "groups, unless -Ms or -load tells"},
      {"mode", "list",
       "list, device_list, ragged_m (packed rows), ragged_k (groups cut K) or masked"},
      {"kbatch", "1", "parts that K is split into"},
      {"persistent", "1", "blocks loop over tiles; with 0, a block takes one"},
      {"config", "", "pin this configuration; a wrong name lists them"},
      {"validate", "1", "compare with an fp64 reference, by sampling if the problem is large"},
      {"warmup", "10", "launches before timing"},
      {"repeat", "100", "timed launches"},
      {"json", "0", "write the outcome to -jsonfile"},
      {"jsonfile", "grouped_gemm.json", "where to write it"},
      {"load", "", "folder with a<i>.npy [M, K] and b<i>.npy [K, N], which also give the sizes"},
      {"dump", "", "folder to write a<i>.npy, b<i>.npy and e<i>.npy to"},
  };
  const std::vector<support::Option> formats = format_options(program);
  known.insert(known.begin() + sizes.size() + strides.size(), formats.begin(), formats.end());
  return known;
}

bool has_default_sizes(const Options& options) {
  return !has(options, "load") &&
         std::ranges::none_of(sizes, [&](const List& list) { return has(options, list.key); });
}

GemmProblem read_problem(const Options& options, GemmProgram program) {
  GemmProblem problem{
      .mode = options.choice<GemmMode>("mode", {{"list", GemmMode::list},
                                                {"ragged_m", GemmMode::ragged_m},
                                                {"ragged_k", GemmMode::ragged_k},
                                                {"masked", GemmMode::masked},
                                                {"device_list", GemmMode::device_list}}),
      .kbatch = static_cast<int>(options.integer("kbatch", 1, std::numeric_limits<int>::max())),
      .persistent = options.flag("persistent")};
  read_formats(options, program, problem);
  problem.config = read_config(options, problem.kind);
  read_sizes(options, problem);
  for (const List& list : sizes) check_shared(list, problem);
  for (const List& list : strides) {
    if (!has(options, list.key)) continue;
    store_list(read_list(options, list, detail::max_span, problem), list, problem);
    check_shared(list, problem);
  }
  check_strides(problem);
  if (program == GemmProgram::multi_d) check_d_strides(options, problem);
  // A stride describes the weights before they are preshuffled.
  if (problem.kind.b_layout == Layout::preshuffled) {
    for (GroupShape& group : problem.groups) group.b_stride = 0;
  }
  if (program == GemmProgram::quant) check_quantized_sizes(options, problem);
  return problem;
}

}  // namespace cohort::harness
