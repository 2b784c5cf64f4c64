// A whole expert layer. For each token x and each expert that it chose,
// y += weight x Down (silu(Gate x) * (Up x)).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "moe/tensor.hpp"
#include "support/device.hpp"

namespace cohort::moe {

struct LayerShape {
  std::int64_t tokens = 0;
  std::int64_t hidden = 0;
  std::int64_t intermediate = 0;
  std::int64_t experts = 0;
  std::int64_t top_k = 0;
  /// Activations in groups of 128 and weights in blocks of 128 by 128; otherwise bf16.
  bool is_fp8 = false;

  [[nodiscard]] std::int64_t slots() const { return tokens * top_k; }
  [[nodiscard]] double expert_weights() const { return 3.0 * hidden * intermediate; }
  /// Throws if a size breaks a rule.
  void check() const;
};

/// What a router decided, for each slot.
struct Choices {
  std::vector<std::int32_t> expert_ids;
  std::vector<float> weights;
};

/// Each token picks different experts, all equally likely. If `is_uneven`, it picks among half of
/// them where top_k allows, and one id in eight is out of range.
Choices random_choices(const LayerShape& shape, std::uint64_t seed, bool is_uneven = false);

/// The memory of a layer, with random inputs and weights. Throws if it cannot run.
struct Layer {
  Layer(const LayerShape& sizes, std::uint64_t seed);

  /// Also poisons all that the layer writes.
  void choose(const Choices& choices);
  void enqueue(const support::DeviceStream& stream) const;

  LayerShape shape;
  Tensor x;
  /// Each expert's Gate above its Up.
  Tensor gate_up;
  Tensor down;
  support::DeviceBuffer expert_ids;
  support::DeviceBuffer weights;

  support::DeviceBuffer row_ends;
  support::DeviceBuffer a_rows;
  support::DeviceBuffer slot_rows;
  Tensor quantized_x;
  Tensor activations;
  Tensor expert_rows;
  Tensor y;

  support::DeviceBuffer workspace;
  /// The configurations of the two GEMMs.
  std::string kernels;
};

struct Verification {
  std::int64_t checked = 0;
  bool is_sample = false;
  /// Empty if all is right.
  std::string first_mismatch;
};

/// Checks each step against fp64, given the results of the step before it, so that an early
/// rounding need not widen a later tolerance. A large layer is sampled, by `seed`.
Verification verify(const Layer& layer, std::uint64_t seed);

}  // namespace cohort::moe
