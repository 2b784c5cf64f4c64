#include "command_line/conv/command.hpp"

#include <algorithm>

#include "command_line/conv/dialect.hpp"
#include "support/data_folders.hpp"
#include "support/error.hpp"
#include "support/program_name.hpp"

namespace cohort::harness {
namespace {

using support::fail;
using support::Options;

std::vector<support::Option> own_flags() {
  return {
      {"--merge", "0", "the groups that share a tile, a divisor of their number; 0 is automatic"},
      {"--splits", "0", "the most parts of backward-weight's sum; 0 is automatic"},
      {"--config", "", "pins a kernel; a wrong name lists those of this device"},
      {"--load", "", "folder with x.npy, w.npy and dy.npy, which also give the sizes"},
      {"--dump", "", "folder to write the inputs and the results to, as .npy files"}};
}

/// By the program's name or else the first word. Null if neither tells.
const Dialect* find_dialect(const Options& options) {
  const std::string& program = options.program();
  for (const Dialect* dialect : {&miopen_dialect, &ck_profiler_dialect, &cutlass_dialect}) {
    if (program == dialect->name) return dialect;
  }
  if (program.starts_with("tile_example_grouped_conv")) return &ck_tile_dialect;
  if (!program.empty() && program != "cohort_conv") {
    support::refuse_program(
        program, "MIOpenDriver, ckProfiler, cutlass_profiler or a convolution example of ck_tile");
  }
  const std::string first = options.rest().empty() ? "" : options.rest().front();
  if (first.starts_with("conv")) return &miopen_dialect;
  if (first.starts_with("grouped_conv")) return &ck_profiler_dialect;
  return first.starts_with("--") && first != "--help" ? &cutlass_dialect : nullptr;
}

void read_own_flags(const Options& options, ConvCommand& command) {
  command.problem.num_groups_to_merge = static_cast<int>(options.integer("merge", 0));
  read_splits(options, "splits", command);
  command.config = options.string("config");
  if (options.given("config") && command.config.empty()) {
    fail(options.label("config"), " = nothing: must name a kernel");
  }
  const support::DataFolders folders = support::read_data_folders(options);
  command.load = folders.load;
  command.dump = folders.dump;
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

/// As in MIOpenDriver, both sides get the same padding.
void apply_pad_mode(PadMode mode, ConvShape& shape) {
  if (mode == PadMode::given || !takes_pad_mode(shape)) return;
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

void read_splits(const Options& options, const std::string& key, ConvCommand& command) {
  if (!options.given(key)) return;
  const bool is_automatic = options.string(key) == "all" || options.string(key) == "-1";
  const auto splits = static_cast<int>(is_automatic ? 0 : options.integer(key, 0));
  const bool is_overridden = key != "splits" && options.given("splits");
  if (is_overridden || std::ranges::count(command.directions, Direction::backward_weight) == 0) {
    options.ignore(key);
  } else {
    command.problem.splits = splits;
  }
}

ConvCommand read_command(const support::Arguments& arguments) {
  Options options(own_flags(), arguments);
  const Dialect* dialect = find_dialect(options);
  if (dialect != nullptr) options.add(dialect->flags());
  if (options.wants_help()) return {.help = options.help()};
  if (dialect == nullptr) {
    fail("the first argument = ", options.rest().empty() ? "nothing" : options.rest().front(),
         ": must start a line of MIOpenDriver (convfp16), ckProfiler (grouped_conv_fwd), ck_tile "
         "(tile_example_grouped_conv_fwd) or cutlass_profiler (--operation=conv2d); see --help");
  }
  ConvCommand command = dialect->read(options);
  options.finish(dialect->name);
  read_own_flags(options, command);
  for (const std::string& note : options.notes()) command.notes.push_back(note);
  return command;
}

bool takes_pad_mode(const ConvShape& shape) {
  const auto all_are_one = [&](auto field) {
    return std::ranges::count(axes(shape), 1, field) == 3;
  };
  return !shape.transposed && (all_are_one(&ConvAxis::dilation) || all_are_one(&ConvAxis::filter));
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

}  // namespace cohort::harness
