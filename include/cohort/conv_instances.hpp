// Grouped convolution from the precompiled library cohort_conv_instances, with the direction, the
// layout and the type chosen at run time. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "cohort/core/config.hpp"
#include "cohort/core/status.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/op/conv/arguments.hpp"
#include "cohort/op/conv/shape.hpp"

namespace cohort::precompiled {

enum class Direction : std::uint8_t { forward, backward_data, backward_weight };
enum class Type : std::uint8_t { f16, bf16, f32 };

constexpr const char* name(Direction direction) {
  constexpr const char* names[] = {"fwd", "bwd_data", "bwd_weight"};
  return names[static_cast<int>(direction)];
}

/// The fields of ConvForward, ConvBackwardData and ConvBackwardWeight. A direction reads its own.
struct Conv {
  Direction direction = Direction::forward;
  Type type = Type::f16;
  ImageLayout layout = ImageLayout::nhwgc;
  ConvShape shape;

  Image<const void> x;
  Filter<const void> w;
  Image<const void> dy;
  Image<void> y;
  Image<void> dx;
  Filter<void> dw;
  /// Makes dw fp32, whatever `type` is.
  bool float_gradient = false;

  int num_groups_to_merge = 0;
  int splits = 0;
  /// Pins one of `configs(conv)`.
  std::optional<Config> config;
  bool allow_tf32 = false;
  const ConvPlan* plan = nullptr;
  bool reuses_packed_weights = false;
};

/// Whether the library was built with this layout's kernels.
bool has_layout(ImageLayout layout);
/// What can be pinned for this direction, layout and type, on all the compiled targets.
std::vector<Config> configs(const Conv& conv);

Status plan(const Conv& conv, ConvPlan& out);
/// 0 where `plan` fails.
std::size_t workspace_bytes(const Conv& conv);
/// `stream` is a hipStream_t or a cudaStream_t.
Status run(const Conv& conv, Workspace workspace, void* stream = nullptr);

}  // namespace cohort::precompiled
