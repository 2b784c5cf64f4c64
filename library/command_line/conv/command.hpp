// What a command line of cohort_conv asks for.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "conv/problem.hpp"
#include "support/program.hpp"

namespace cohort::harness {

/// A number with the name that the user knows it by.
struct Named {
  std::string name;
  std::int64_t value = 0;
};

/// MIOpenDriver's -z.
enum class PadMode : std::uint8_t { given, same, valid };

struct ConvCommand {
  /// Files may still change the sizes. `settle_shape` then sets the channels and the padding.
  ConvProblem problem;
  /// Summed over the groups.
  Named in_channels;
  Named out_channels;
  std::string groups_name;
  PadMode pad_mode = PadMode::given;
  /// cutlass_profiler's --z, --p and --q.
  std::array<std::optional<Named>, 3> output_sizes;
  /// If it differs from x's.
  std::optional<ImageLayout> y_layout;
  /// The spatial axes that the files have.
  int dimensions = 2;

  std::vector<Direction> directions;
  bool adds_bias = false;
  /// A true convolution, not a cross-correlation.
  bool flips_filter = false;
  bool validates = true;
  std::int64_t warmup = 1;
  /// With 0, nothing is timed.
  std::int64_t iterations = 10;
  std::string config;
  std::string load;
  std::string dump;

  /// For `print_notes`.
  std::vector<std::string> notes;
  /// If the line asks for it: the flags of its dialect. Nothing else is read then.
  std::string help;
};

/// Takes a line of any dialect, with cohort_conv's own flags anywhere in it.
ConvCommand read_command(const support::Arguments& arguments);
/// Throws Error unless the shape comes out valid.
void settle_shape(ConvCommand& command);
/// Whether a PadMode replaces this shape's padding.
bool takes_pad_mode(const ConvShape& shape);

}  // namespace cohort::harness
