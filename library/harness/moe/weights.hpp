// One of a layer's two stacks of weights, with its scales, zero points and bias.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cohort/op/moe/arguments.hpp"
#include "moe/input.hpp"
#include "moe/shape.hpp"
#include "quant/reference.hpp"

namespace cohort::moe {

/// Each stored expert has a [rows, k] matrix.
struct Weights {
  /// Random values of about this deviation, with a different scale for every group.
  Weights(const LayerShape& layer, std::int64_t rows, std::int64_t k, double deviation,
          std::uint64_t seed);

  /// Quantizes [experts, rows, k] values. Those that the format can hold stay as they are.
  void assign(std::vector<double> values);
  /// Its codes times their scales.
  void read_row(std::int64_t expert, std::int64_t row, std::span<double> values) const;
  [[nodiscard]] double bias_of(std::int64_t expert, std::int64_t row) const {
    return bias.empty() ? 0 : bias[(expert * rows) + row];
  }

  template <class In>
  [[nodiscard]] ExpertWeights<bf16, In> arguments() const {
    using Scale = std::remove_pointer_t<decltype(detail::ScalesOf<In>::data)>;
    return {.data = codes.data<detail::ElementOfB<In>>(),
            .scales = {scales.data<Scale>(), grouping},
            .zeros = zeros.data<std::uint8_t>(),
            .bias = bias.data<bf16>()};
  }

  Precision precision;
  Grouping grouping;
  std::int64_t experts;
  std::int64_t rows;
  std::int64_t k;
  quant::reference::ScalePlacement placement;
  Input codes;
  Input scales;
  Input zeros;
  Input bias;
};

}  // namespace cohort::moe
