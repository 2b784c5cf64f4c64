// A line of MIOpenDriver: convfp16 -n 2 -c 64 -H 28 -W 28 -k 64 -g 16 ...
#include "conv/command.hpp"
#include "conv/flags.hpp"
#include "support/error.hpp"

namespace cohort::example {
namespace {

using support::ElementType;

std::vector<Flag> known_flags() {
  // clang-format off
  return {{"batchsize", "-n", "100"}, {"group_count", "-g", "1"}, {"spatial_dim", "-_", "2"},
          {"in_channels", "-c", "3"}, {"out_channels", "-k", "32"},
          {"in_d", "-!", "32"}, {"in_h", "-H", "32"}, {"in_w", "-W", "32"},
          {"fil_d", "-@", "3"}, {"fil_h", "-y", "3"}, {"fil_w", "-x", "3"},
          {"pad_d", "-$", "0"}, {"pad_h", "-p", "0"}, {"pad_w", "-q", "0"},
          {"conv_stride_d", "-#", "1"}, {"conv_stride_h", "-u", "1"}, {"conv_stride_w", "-v", "1"},
          {"dilation_d", "-^", "1"}, {"dilation_h", "-l", "1"}, {"dilation_w", "-j", "1"},
          {"trans_output_pad_d", "-%", "0"}, {"trans_output_pad_h", "-Y", "0"},
          {"trans_output_pad_w", "-X", "0"},
          {"in_layout", "-I", "NCHW"}, {"fil_layout", "-f", "NCHW"}, {"out_layout", "-O", "NCHW"},
          {"forw", "-F", "0"}, {"mode", "-m", "conv"}, {"pad_mode", "-z", "default"},
          {"bias", "-b", "0"}, {"verify", "-V", "1"}, {"iter", "-i", "10"},
          // These have no bearing on the problem.
          {"time", "-t"}, {"wall", "-w"}, {"search", "-s"}, {"solution", "-S"},
          {"printconv", "-P"}, {"verification_cache", "-C"}, {"gpualloc", "-G"}};
  // clang-format on
}

ElementType read_type(const std::string& word) {
  if (word == "conv") return ElementType::f32;
  if (word == "convfp16") return ElementType::f16;
  if (word == "convbfp16") return ElementType::bf16;
  support::fail("the operation = ", word, ": must be conv, convfp16 or convbfp16");
}

ConvAxis read_axis(const Flags& flags, const std::string& suffix, bool transposed) {
  const std::int64_t pad = flags.integer("pad_" + suffix, 0);
  const std::int64_t output_padding = flags.integer("trans_output_pad_" + suffix, 0);
  return {.size = flags.integer("in_" + suffix, 1),
          .filter = flags.integer("fil_" + suffix, 1),
          .stride = flags.integer("conv_stride_" + suffix, 1),
          .dilation = flags.integer("dilation_" + suffix, 1),
          .pad_before = pad,
          .pad_after = pad,
          .output_padding = transposed ? output_padding : 0};
}

ImageLayout read_layout(const Flags& flags, const std::string& name) {
  return flags.choice<ImageLayout>(name, {{"NCHW", ImageLayout::ngchw},
                                          {"NCDHW", ImageLayout::ngchw},
                                          {"NHWC", ImageLayout::nhwgc},
                                          {"NDHWC", ImageLayout::nhwgc}});
}

std::vector<Direction> read_directions(const Flags& flags) {
  const std::int64_t mask = flags.integer("forw", 0, 7);
  std::vector<Direction> directions;
  for (const Direction direction : all_directions) {
    if (mask == 0 || (mask >> static_cast<int>(direction)) % 2 != 0)
      directions.push_back(direction);
  }
  return directions;
}

}  // namespace

ConvCommand read_miopen_line(support::Arguments words) {
  ConvCommand command;
  ConvProblem& problem = command.problem;
  problem.type = read_type(words.front());
  const Flags flags(known_flags(), words);
  if (words.size() > 1) {
    support::fail("unknown argument '", words[1], "': must be a flag of MIOpenDriver; see --help");
  }

  ConvShape& shape = problem.shape;
  shape.transposed = flags.choice<bool>("mode", {{"conv", false}, {"trans", true}});
  shape.batch = flags.integer("batchsize", 0);
  shape.groups = flags.integer("group_count", 1);
  command.groups_name = flags.label("group_count");
  command.in_channels = {flags.label("in_channels"), flags.integer("in_channels", 1)};
  command.out_channels = {flags.label("out_channels"), flags.integer("out_channels", 1)};
  command.dimensions = static_cast<int>(flags.integer("spatial_dim", 2, 3));
  if (command.dimensions == 3) shape.depth = read_axis(flags, "d", shape.transposed);
  shape.height = read_axis(flags, "h", shape.transposed);
  shape.width = read_axis(flags, "w", shape.transposed);
  command.pad_mode = flags.choice<PadMode>(
      "pad_mode",
      {{"default", PadMode::given}, {"same", PadMode::same}, {"valid", PadMode::valid}});

  problem.layout = read_layout(flags, "in_layout");
  if (read_layout(flags, "fil_layout") == ImageLayout::ngchw) {
    problem.filter_layout = FilterLayout::gkcyx;
  }
  if (const ImageLayout y = read_layout(flags, "out_layout"); y != problem.layout) {
    command.y_layout = y;
  }

  command.directions = read_directions(flags);
  command.adds_bias = flags.integer("bias", 0, 1) == 1;
  command.validates = flags.integer("verify", 0, 1) == 1;
  command.iterations = flags.integer("iter", 1);
  return command;
}

}  // namespace cohort::example
