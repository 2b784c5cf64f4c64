// The expert layer as a sequence of operators.
#include "moe_layer.hpp"
#include "quantized.hpp"
#include "routing.hpp"

namespace cohort::pytorch {
namespace {

Tensor activated(const Layer& layer, const Tensor& products) {
  Tensor gate = products;
  Tensor value;
  if (layer.gates != Gates::none) {
    const bool is_interleaved = layer.gates == Gates::interleaved;
    const c10::SymInt width = products.sym_size(1) / 2;
    const std::vector<Tensor> parts = is_interleaved
                                          ? products.unflatten_symint(1, {width, 2}).unbind(2)
                                          : products.unflatten_symint(1, {2, width}).unbind(1);
    gate = parts[0];
    value = parts[1];
  }
  const auto [kind, alpha, limit] = layer.activation;
  if (kind == ActivationKind::swiglu_oai) {
    gate = gate.clamp_max(limit);
    gate = gate * (gate * alpha).sigmoid();
    if (value.defined()) value = value.clamp(-limit, limit) + 1;
  } else {
    gate = kind == ActivationKind::silu        ? at::silu(gate)
           : kind == ActivationKind::gelu_tanh ? at::gelu(gate, "tanh")
                                               : gate.relu() * gate.relu();
  }
  return value.defined() ? gate * value : gate;
}

/// The router's weights, then the shared experts'. Undefined if all are 1.
Tensor slot_weights(const Layer& layer) {
  if (layer.shared_experts == 0) return layer.router_weights;
  const auto or_ones = [&](const Tensor& weights, const c10::SymInt& slots) {
    return weights.defined()
               ? weights.to(at::kFloat)
               : at::ones_symint({layer.x.sym_size(0), slots}, layer.x.options().dtype(at::kFloat));
  };
  return at::cat({or_ones(layer.router_weights, layer.expert_ids.sym_size(1)),
                  or_ones(layer.shared_weights, layer.shared_experts)},
                 1);
}

}  // namespace

Tensor run_in_steps(const Layer& layer) {
  static const Operator route("cohort::route");
  static const Operator dispatch("cohort::dispatch");
  static const Operator grouped_mm("cohort::grouped_mm");
  static const Operator combine("cohort::combine");
  const c10::impl::ExcludeDispatchKeyGuard below_autocast(DeviceCall::autocast_key);
  const at::ScalarType type = layer.x.scalar_type();
  const Stack routing =
      route.results({layer.expert_ids, layer.up.data.sym_size(0) - layer.shared_experts,
                     or_none(layer.expert_map), layer.shared_experts});
  const c10::IValue& row_ends = routing[0];
  const Tensor& slot_rows = routing[2].toTensor();
  const auto project = [&](const Tensor& rows, const Layer::Weights& weights) {
    const Tensor stack = layer.is_quantized()
                             ? dequantized(weights.data, weights.scales, weights.zeros, type)
                             : weights.data;
    return grouped_mm({rows, stack.mT(), row_ends});
  };
  // As a product, a bias gets a gradient that is added in fp32 and in a fixed order. A depth of 8
  // suits the fast loaders.
  const auto add_bias = [&](const Tensor& rows, const Tensor& bias) {
    if (!bias.defined()) return rows;
    constexpr int depth = 8;
    const Tensor shares = at::full_symint({rows.sym_size(0), depth}, 1.0 / depth, rows.options());
    return rows + grouped_mm({shares, bias.unsqueeze(1).expand({-1, depth, -1}), row_ends});
  };

  Tensor weights = slot_weights(layer);
  Tensor rows = project(dispatch({layer.x, routing[1], slot_rows}), layer.up);
  if (layer.weight_on_input && weights.defined()) {
    const Tensor of_rows = slots_to_rows(std::exchange(weights, {}), slot_rows, rows.sym_size(0));
    rows = (rows * of_rows.unsqueeze(1)).to(type);
  }
  rows = project(activated(layer, add_bias(rows, layer.up.bias)), layer.down);
  return combine({add_bias(rows, layer.down.bias), slot_rows, or_none(weights)});
}

}  // namespace cohort::pytorch
