#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "cohort/conv_instances.hpp"
#include "support/device_buffer.hpp"
#include "support/element.hpp"

namespace cohort::harness {

using precompiled::Direction;

inline constexpr std::array all_directions{Direction::forward, Direction::backward_data,
                                           Direction::backward_weight};

/// A value for each of a tensor's axes, in PyTorch's order. An image has batch, group, channel,
/// depth, height and width. A filter has group, K and C (C and K if transposed), then its taps.
using Index = std::array<std::int64_t, 6>;

/// One call, with the place of its tensors in memory. x, w and y also stand for their gradients.
struct ConvProblem {
  Direction direction = Direction::forward;
  support::ElementType type = support::ElementType::f16;
  ImageLayout layout = ImageLayout::nhwgc;
  FilterLayout filter_layout = FilterLayout::gkyxc;
  ConvShape shape;
  bool float_gradient = false;
  int num_groups_to_merge = 0;
  int splits = 0;
  std::optional<Config> config;

  std::optional<ImageStrides> x_strides;
  std::optional<FilterStrides> w_strides;
  std::optional<ImageStrides> y_strides;
  support::Placement x_placement;
  support::Placement w_placement;
  support::Placement y_placement;

  [[nodiscard]] support::ElementType w_type() const;
  /// Counts the taps that fall on padding, as CK and CUTLASS do.
  [[nodiscard]] double multiply_adds() const;
  /// Of each tensor's elements, once.
  [[nodiscard]] double element_bytes() const;
  /// The call, less its pointers.
  [[nodiscard]] precompiled::Conv call() const;
};

/// Depth, height and width.
std::array<ConvAxis*, 3> axes(ConvShape& shape);
std::array<ConvAxis, 3> axes(const ConvShape& shape);

Index x_sizes(const ConvShape& shape);
Index w_sizes(const ConvShape& shape);
Index y_sizes(const ConvShape& shape);
std::int64_t count(const Index& sizes);

Index packed_strides(const Index& sizes, ImageLayout layout);
Index packed_strides(const Index& sizes, FilterLayout layout);
ImageStrides image_strides(const Index& strides);
FilterStrides filter_strides(const ConvShape& shape, const Index& strides);
Index listed(const ImageStrides& strides);
Index listed(const ConvShape& shape, const FilterStrides& strides);

std::string describe(const Index& index);
/// The types, layouts and shape; not the direction.
std::string describe(const ConvProblem& problem);
std::string describe(const ConvPlan& plan);

}  // namespace cohort::harness
