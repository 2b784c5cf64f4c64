// The expert layer's arguments, and the two ways to run it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "autograd.hpp"

namespace cohort::pytorch {

/// The places of cohort::moe's arguments. Those up to `shared_weights` may have gradients.
namespace moe_place {
enum : std::uint8_t {
  x,
  expert_ids,
  router_weights,
  up,
  down,
  up_bias,
  down_bias,
  shared_weights,
  up_scales,
  down_scales,
  up_zeros,
  down_zeros,
  expert_map,
  activation,
  gates,
  alpha,
  limit,
  weight_on_input,
  shared_experts,
  quantize_activations,
  max_compute_units,
  count
};
}  // namespace moe_place

inline constexpr std::size_t moe_gradient_count = moe_place::shared_weights + 1;

/// Checked arguments. Absent tensors are undefined.
struct Layer {
  explicit Layer(Arguments arguments);

  struct Weights {
    Tensor data;
    Tensor bias;
    Tensor scales;
    Tensor zeros;
  };

  [[nodiscard]] bool is_quantized() const { return up.data.itemsize() == 1; }

  /// The fused kernels would have to copy weights that are stored with the depth before the rows.
  [[nodiscard]] bool has_transposed_weights() const;

  Tensor x;
  Tensor expert_ids;
  Tensor router_weights;
  Tensor shared_weights;
  Tensor expert_map;
  Weights up;
  Weights down;
  GateActivation activation;
  Gates gates;
  bool weight_on_input;
  std::int64_t shared_experts;
  std::optional<bool> quantize_activations;
  std::int64_t max_compute_units;
};

/// MoeLayer. If `products` is not null, it gets what run_fused_backward needs.
Tensor run_fused(const Layer& layer, Tensor* products = nullptr);

/// MoeLayerBackward. The gradients stand at their arguments' places.
std::vector<Tensor> run_fused_backward(const Layer& layer, const Tensor& products, const Tensor& dy,
                                       ArgumentSet wanted);

/// The same function from operators that have derivatives of every order, in both modes.
Tensor run_in_steps(const Layer& layer);

}  // namespace cohort::pytorch
