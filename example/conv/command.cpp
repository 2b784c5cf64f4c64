#include "conv/command.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>
#include <utility>

#include "conv/flags.hpp"
#include "support/error.hpp"
#include "support/pasted_line.hpp"

namespace cohort::example {
namespace {

using support::Arguments;
using support::fail;

/// A ckProfiler line has no flags, so pasted_words cannot tell that it is several words.
Arguments split_at_blanks(const Arguments& arguments) {
  Arguments words;
  for (const std::string& argument : arguments) {
    if (argument.starts_with('-')) {
      words.push_back(argument);
      continue;
    }
    std::istringstream pieces(argument);
    std::ranges::copy(support::pasted_words({std::istream_iterator<std::string>(pieces), {}}),
                      std::back_inserter(words));
  }
  return words;
}

ConvCommand read_line(const Arguments& words) {
  const std::string first = words.empty() ? "nothing" : words.front();
  if (first.starts_with("conv")) return read_miopen_line(words);
  if (first.starts_with("grouped_conv")) return read_ck_line(words);
  if (first.starts_with("--")) return read_cutlass_line(words);
  fail("the first argument = ", first,
       ": must start a line of MIOpenDriver (conv, convfp16, convbfp16), ckProfiler "
       "(grouped_conv_fwd, grouped_conv_bwd_data, grouped_conv_bwd_weight) or cutlass_profiler "
       "(--operation=conv2d); see --help");
}

std::int64_t per_group(const Named& channels, const ConvCommand& command) {
  const std::int64_t groups = command.problem.shape.groups;
  if (channels.value % groups != 0) {
    fail(channels.name, " = ", channels.value,
         ": the channels must be divisible by the number of "
         "groups, ",
         command.groups_name, " = ", groups);
  }
  return channels.value / groups;
}

/// As in MIOpenDriver, both sides get the same padding, and a dilated or transposed one keeps its.
void apply_pad_mode(PadMode mode, ConvShape& shape) {
  const auto all_are_one = [&](auto field) {
    return std::ranges::count(axes(std::as_const(shape)), 1, field) == 3;
  };
  if (mode == PadMode::given || shape.transposed ||
      !(all_are_one(&ConvAxis::dilation) || all_are_one(&ConvAxis::filter))) {
    return;
  }
  for (ConvAxis* axis : axes(shape)) {
    const std::int64_t last_start = (axis->size - 1) / axis->stride * axis->stride;
    const std::int64_t overhang = std::max<std::int64_t>(last_start + axis->filter - axis->size, 0);
    axis->pad_before = axis->pad_after = mode == PadMode::same ? overhang / 2 : 0;
  }
}

/// Chooses the padding at the axis's end that gives this size, unless the given one does.
void apply_output_size(const Named& size, ConvAxis& axis) {
  const std::int64_t reach = (axis.dilation * (axis.filter - 1)) + 1;
  const std::int64_t least = ((size.value - 1) * axis.stride) + reach - axis.size - axis.pad_before;
  const std::int64_t most = least + axis.stride - 1;
  if (most < 0) {
    fail(size.name, " = ", size.value, ": the output size must be at least ",
         ((axis.size + axis.pad_before - reach) / axis.stride) + 1, ", to cover the input");
  }
  axis.pad_after = std::clamp(axis.pad_after, least, most);
}

}  // namespace

ConvCommand read_command(const Arguments& arguments) {
  Arguments words = support::pasted_words(arguments);
  const Flags own({{"merge", "", "0"}, {"splits", "", "0"}, {"config"}, {"load"}, {"dump"}}, words);
  words = split_at_blanks(words);
  support::drop_program(words);
  ConvCommand command = read_line(words);
  command.problem.num_groups_to_merge = static_cast<int>(own.integer("merge", 0));
  if (own.given("splits")) command.problem.splits = static_cast<int>(own.integer("splits", 0));
  for (const char* name : {"config", "load", "dump"}) {
    if (own.given(name) && own.string(name).empty()) {
      fail("--", name, " = nothing: must be followed by a value");
    }
  }
  command.config = own.string("config");
  command.load = own.string("load");
  command.dump = own.string("dump");
  return command;
}

void settle_shape(ConvCommand& command) {
  ConvProblem& problem = command.problem;
  ConvShape& shape = problem.shape;
  shape.in_channels = per_group(command.in_channels, command);
  shape.out_channels = per_group(command.out_channels, command);
  apply_pad_mode(command.pad_mode, shape);
  for (std::size_t i = 0; i < command.output_sizes.size(); ++i) {
    if (command.output_sizes[i]) apply_output_size(*command.output_sizes[i], *axes(shape)[i]);
  }
  support::check(check(shape));
  if (command.y_layout) {
    problem.y_strides = image_strides(packed_strides(y_sizes(shape), *command.y_layout));
  }
}

}  // namespace cohort::example
