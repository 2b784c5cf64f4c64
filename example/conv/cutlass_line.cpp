// A line of cutlass_profiler: --operation=conv2d --conv_kind=fprop --n=2 --h=28 --w=28 ...
#include <cstdlib>

#include "conv/command.hpp"
#include "conv/flags.hpp"
#include "support/error.hpp"
#include "support/pasted_line.hpp"

namespace cohort::example {
namespace {

using support::ElementType;
using support::fail;

std::vector<Flag> known_flags() {
  // clang-format off
  std::vector<Flag> flags{
      {"operation", "", "conv2d"}, {"conv_kind", "", "all"}, {"conv_mode", "", "cross"},
      {"n", "", "1"}, {"c", "", "64"}, {"k", "", "64"}, {"groups", "--g", "1"},
      {"d", "", "16"}, {"h", "", "16"}, {"w", "", "16"},
      {"t", "", "3"}, {"r", "", "3"}, {"s", "", "3"}, {"z"}, {"p"}, {"q"},
      {"pad_d", "", "1"}, {"pad_h", "", "1"}, {"pad_w", "", "1"},
      {"stride_d", "", "1"}, {"stride_h", "", "1"}, {"stride_w", "", "1"},
      {"dilation_d", "", "1"}, {"dilation_h", "", "1"}, {"dilation_w", "", "1"},
      {"Activation"}, {"Filter"}, {"Output"}, {"alpha", "", "1"}, {"beta", "", "0"},
      {"split_k_slices", "", "0"},
      {"verification-enabled", "", "true"}, {"profiling-iterations", "", "10"}};
  // These choose among CUTLASS's own kernels and reports.
  for (const char* ignored : {
      "split_k_mode", "eq_gemm_provider", "iterator_algorithm", "op_class", "accum",
      "cta_m", "cta_n", "cta_k", "cluster_m", "cluster_n", "cluster_k",
      "cluster_m_fallback", "cluster_n_fallback", "cluster_k_fallback", "stages",
      "warps_m", "warps_n", "warps_k", "inst_m", "inst_n", "inst_k", "min_cc", "max_cc",
      "kernels", "providers", "verification-providers", "warmup-iterations", "output", "verbose"}) {
    flags.push_back({ignored});
  }
  // clang-format on
  return flags;
}

/// From a value such as "f16:nhwc".
std::optional<ElementType> read_type(const Flags& flags, const std::string& tensor) {
  if (!flags.given(tensor)) return {};
  const std::string value = support::lower_case(flags.string(tensor));
  for (const auto& [word, type] : {std::pair{"f16", ElementType::f16},
                                   {"bf16", ElementType::bf16},
                                   {"f32", ElementType::f32}}) {
    for (const char* layout : {"", ":*", ":nhwc", ":ndhwc"}) {
      if (value == support::text(word, layout)) return type;
    }
  }
  fail("--", tensor, " = ", flags.string(tensor),
       ": must be f16, bf16 or f32, alone or with :nhwc or :ndhwc");
}

/// The three flags name a GEMM's operands, so for wgrad it is --Output that describes dw.
void read_types(const Flags& flags, ConvCommand& command) {
  const auto activation = read_type(flags, "Activation");
  const auto filter = read_type(flags, "Filter");
  const auto output = read_type(flags, "Output");
  const ElementType type = activation.value_or(filter.value_or(output.value_or(ElementType::f16)));
  const bool is_wgrad = command.directions == std::vector{Direction::backward_weight};
  command.problem.type = type;
  for (const auto& [tensor, given] : {std::pair{"Filter", filter}, {"Output", output}}) {
    if (given.value_or(type) == type) continue;
    if (!is_wgrad || given != ElementType::f32) {
      fail("--", tensor, " = ", flags.string(tensor), ": must have the type of the others, ",
           name(type), "; only wgrad can write f32 from 16 bits");
    }
    command.problem.float_gradient = true;
  }
}

/// `names` are the flags for the input's, the filter's and the output's size.
void read_axis(const Flags& flags, const std::array<std::string, 3>& names, int place,
               ConvCommand& command) {
  const auto& [input, filter, output] = names;
  const std::int64_t pad = flags.integer("pad_" + input, 0);
  *axes(command.problem.shape)[place] = {.size = flags.integer(input, 1),
                                         .filter = flags.integer(filter, 1),
                                         .stride = flags.integer("stride_" + input, 1),
                                         .dilation = flags.integer("dilation_" + input, 1),
                                         .pad_before = pad,
                                         .pad_after = pad};
  if (flags.given(output)) command.output_sizes[place] = {"--" + output, flags.integer(output, 1)};
}

void require_scalar(const Flags& flags, const std::string& name, double value) {
  const std::string& word = flags.string(name);
  char* end = nullptr;
  if (std::strtod(word.c_str(), &end) == value && !word.empty() && *end == '\0') return;
  fail("--", name, " = ", word, ": must be ", value, ", as this program does not scale its result");
}

}  // namespace

ConvCommand read_cutlass_line(support::Arguments words) {
  const Flags flags(known_flags(), words);
  if (!words.empty()) {
    fail("unknown argument '", words[0], "': must be a flag of cutlass_profiler; see --help");
  }
  ConvCommand command;
  command.dimensions = flags.choice<int>("operation", {{"conv2d", 2}, {"conv3d", 3}});
  command.directions = flags.choice<std::vector<Direction>>(
      "conv_kind", {{"fprop", {Direction::forward}},
                    {"dgrad", {Direction::backward_data}},
                    {"wgrad", {Direction::backward_weight}},
                    {"all", {all_directions.begin(), all_directions.end()}}});
  command.flips_filter = flags.choice<bool>("conv_mode", {{"cross", false}, {"conv", true}});
  read_types(flags, command);
  require_scalar(flags, "alpha", 1);
  require_scalar(flags, "beta", 0);

  command.problem.shape.batch = flags.integer("n", 0);
  command.problem.shape.groups = flags.integer("groups", 1);
  command.groups_name = flags.label("groups");
  command.in_channels = {"--c", flags.integer("c", 1)};
  command.out_channels = {"--k", flags.integer("k", 1)};
  if (command.dimensions == 3) read_axis(flags, {"d", "t", "z"}, 0, command);
  read_axis(flags, {"h", "r", "p"}, 1, command);
  read_axis(flags, {"w", "s", "q"}, 2, command);

  command.problem.splits = static_cast<int>(flags.integer("split_k_slices", 0));
  command.validates = flags.choice<bool>(
      "verification-enabled", {{"true", true}, {"false", false}, {"1", true}, {"0", false}});
  command.iterations = flags.integer("profiling-iterations", 1);
  return command;
}

}  // namespace cohort::example
