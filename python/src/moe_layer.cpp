#include "moe_layer.hpp"

#include "quantized.hpp"
#include "routing.hpp"

namespace cohort::pytorch {
namespace {

Layer::Weights checked_weights(Arguments arguments, int which, const std::string& name) {
  const Tensor& x = arguments[moe_place::x].toTensor();
  const Layer::Weights weights{arguments[moe_place::up + which].toTensor(),
                               tensor_of(arguments[moe_place::up_bias + which]),
                               tensor_of(arguments[moe_place::up_scales + which]),
                               tensor_of(arguments[moe_place::up_zeros + which])};
  const std::string bias = name + "_bias";
  check_axes(weights.data, name.c_str(), 3);
  check_device(weights.data, name.c_str(), x);
  check_device(weights.scales, (name + "_scales").c_str(), x);
  check_device(weights.zeros, (name + "_zeros").c_str(), x);
  check_type_and_device(weights.bias, bias.c_str(), x);
  check_shape(weights.bias, bias.c_str(), weights.data.sym_sizes().slice(0, 2));
  if (weights.data.itemsize() != 1) {
    check_type(weights.data, name.c_str(), x.scalar_type());
    TORCH_CHECK_VALUE(!weights.scales.defined() && !weights.zeros.defined(), name,
                      ".dtype = ", weights.data.scalar_type(), ": only codes take scales");
  }
  return weights;
}

/// How the experts multiply. It may widen the weights' scales.
precompiled::Signature quantized_signature(const Layer& layer, QuantizedOperand& up,
                                           QuantizedOperand& down) {
  const at::ScalarType type = layer.x.scalar_type();
  TORCH_CHECK_VALUE(down.code == up.code, "down_scales.dtype = ", layer.down.scales.scalar_type(),
                    ": must be of the same kind as up_scales");
  weight_only_signature(down, type, "down_scales");
  precompiled::Signature signature = weight_only_signature(up, type, "up_scales");
  const auto fits_blocks = [](const QuantizedOperand& weights) {
    return weights.grouping >= Grouping::per_128;
  };
  // FNUZ weights have no other instance.
  const bool is_allowed =
      layer.quantize_activations.value_or(up.code != Scalar::fp4) || up.code == Scalar::fp8_fnuz;
  if (is_allowed && type == at::kBFloat16) {
    if (is_native_fp8(up.code) && fits_blocks(up) && fits_blocks(down)) {
      signature.scaling = detail::Scaling::block;
    } else if (up.code == Scalar::fp4 && up.is_mx() && down.is_mx()) {
      signature.scaling = detail::Scaling::mx;
    }
  }
  if (signature.scaling == detail::Scaling::weight_only) {
    TORCH_CHECK_VALUE(up.code == Scalar::fp8 || up.code == Scalar::fp4 || up.code == Scalar::int4,
                      "up.dtype = ", up.codes.scalar_type(),
                      ": must be x's, float8_e4m3fn or 4-bit, or on gfx942 float8_e4m3fnuz with ",
                      "block scales and a bfloat16 x");
  } else {
    signature.in = up.code == Scalar::fp4 ? Scalar::fp8 : up.code;
    signature.weight_scale = Scalar::none;
  }
  return signature;
}

/// All of MoeLayer but its outputs.
std::pair<precompiled::Signature, MoeLayer<void>> describe(DeviceCall& call, const Layer& layer) {
  const void* ids = packed_input(call, layer.expert_ids);
  MoeLayer<void> result{
      .x = packed_input(call, layer.x),
      .expert_ids = layer.expert_ids.itemsize() == 8
                        ? ExpertIds(static_cast<const std::int64_t*>(ids))
                        : ExpertIds(static_cast<const std::int32_t*>(ids)),
      .router_weights = float_input(call, layer.router_weights),
      .up = {.bias = packed_input(call, layer.up.bias)},
      .down = {.bias = packed_input(call, layer.down.bias)},
      .tokens = layer.x.size(0),
      .hidden = layer.x.size(1),
      .intermediate = value_sizes(layer.down.data).back().expect_int(),
      .experts = layer.up.data.size(0) - layer.shared_experts,
      .top_k = layer.expert_ids.size(1),
      .gates = layer.gates,
      .activation = layer.activation,
      .weight_on_input = layer.weight_on_input,
      .shared_experts = layer.shared_experts,
      .shared_weights = float_input(call, layer.shared_weights),
      .expert_map = packed_input<std::int32_t>(call, layer.expert_map),
      .global_experts = layer.expert_map.defined() ? layer.expert_map.size(0) : 0,
      .max_compute_units = c10::checked_convert<int>(layer.max_compute_units, "max_compute_units")};
  if (!layer.is_quantized()) {
    result.up.data = packed_input(call, layer.up.data);
    result.down.data = packed_input(call, layer.down.data);
    const Scalar type = scalar(layer.x.scalar_type());
    return {{.in = type,
             .b = type,
             .out = type,
             .a_layout = Layout::row_major,
             .b_layout = Layout::column_major},
            result};
  }
  QuantizedOperand up(layer.up.data, layer.up.scales, layer.up.zeros, {}, "up_");
  QuantizedOperand down(layer.down.data, layer.down.scales, layer.down.zeros, {}, "down_");
  const precompiled::Signature signature = quantized_signature(layer, up, down);
  for (const auto& [from, to] : {std::pair(&up, &result.up), std::pair(&down, &result.down)}) {
    to->data = call.input(from->codes);
    to->scales = from->scales_for(call);
    to->zeros = packed_input<std::uint8_t>(call, from->zeros);
  }
  return {signature, result};
}

c10::SymDimVector product_sizes(const Layer& layer) {
  return {layer.x.sym_size(0) * (layer.expert_ids.sym_size(1) + layer.shared_experts),
          layer.up.data.sym_size(1)};
}

}  // namespace

Layer::Layer(Arguments arguments)
    : x(arguments[moe_place::x].toTensor()),
      expert_ids(arguments[moe_place::expert_ids].toTensor()),
      router_weights(tensor_of(arguments[moe_place::router_weights])),
      shared_weights(tensor_of(arguments[moe_place::shared_weights])),
      expert_map(tensor_of(arguments[moe_place::expert_map])),
      activation{named<ActivationKind>(arguments[moe_place::activation].toStringView(),
                                       "activation", {"silu", "gelu_tanh", "relu2", "swiglu_oai"}),
                 static_cast<float>(arguments[moe_place::alpha].toDouble()),
                 static_cast<float>(arguments[moe_place::limit].toDouble())},
      gates(named<Gates>(arguments[moe_place::gates].toStringView(), "gates",
                         {"halves", "interleaved", "none"})),
      weight_on_input(arguments[moe_place::weight_on_input].toBool()),
      shared_experts(arguments[moe_place::shared_experts].toInt()),
      quantize_activations(arguments[moe_place::quantize_activations].toOptional<bool>()),
      max_compute_units(arguments[moe_place::max_compute_units].toInt()) {
  TORCH_CHECK_VALUE(is_half(x.scalar_type()), "x.dtype = ", x.scalar_type(),
                    ": must be float16 or bfloat16");
  check_axes(x, "x", 2);
  check_routing(expert_ids, expert_map, x);
  const c10::SymInt tokens = x.sym_size(0);
  check_shape(expert_ids, "expert_ids", {tokens, expert_ids.sym_size(1)});
  check_slot_weights(router_weights, "router_weights", expert_ids.sym_sizes(), x);
  up = checked_weights(arguments, 0, "up");
  down = checked_weights(arguments, 1, "down");
  check_type(down.data, "down", up.data.scalar_type());
  const c10::SymInt experts = up.data.sym_size(0);
  TORCH_CHECK_VALUE(shared_experts >= 0 && experts >= shared_experts,
                    "shared_experts = ", shared_experts,
                    ": must be from 0 to the number of matrices, ", experts);
  check_slot_weights(shared_weights, "shared_weights", {tokens, shared_experts}, x);
  check_shape(down.data, "down", {experts, x.sym_size(1), down.data.sym_size(2)});
  const c10::SymInt rows = value_sizes(down.data).back() * (gates == Gates::none ? 1 : 2);
  TORCH_CHECK_VALUE(
      same_size(up.data.sym_size(1), rows) && same_size(value_sizes(up.data).back(), x.sym_size(1)),
      "up.shape = ", up.data.sym_sizes(),
      ": with this down and these gates, each expert must have ", rows, " rows of ", x.sym_size(1),
      " values");
}

bool Layer::has_transposed_weights() const {
  return !is_quantized() && (up.data.sym_stride(2) != 1 || down.data.sym_stride(2) != 1);
}

Tensor run_fused(const Layer& layer, Tensor* products) {
  Tensor y = at::empty_symint(layer.x.sym_sizes(), layer.x.options());
  if (products != nullptr) *products = at::empty_symint(product_sizes(layer), y.options());
  if (y.is_meta() || y.numel() == 0) return y;

  DeviceCall call(y);
  auto [signature, arguments] = describe(call, layer);
  signature.op = precompiled::Operator::moe_layer;
  arguments.y = call.output(y);
  if (products != nullptr) arguments.products = call.output(*products);
  launch(call, signature, arguments);
  return y;
}

std::vector<Tensor> run_fused_backward(const Layer& layer, const Tensor& products, const Tensor& dy,
                                       ArgumentSet wanted) {
  for (const auto& [name, tensor] :
       {std::pair("dy", dy), std::pair("products", products), std::pair("up", layer.up.data)}) {
    check_type_and_device(tensor, name, layer.x);
  }
  check_shape(dy, "dy", layer.x.sym_sizes());
  check_shape(products, "products", product_sizes(layer));
  std::vector<Tensor> gradients{
      layer.x,         Tensor(),      layer.router_weights, layer.up.data,
      layer.down.data, layer.up.bias, layer.down.bias,      layer.shared_weights};
  for (std::size_t i = 0; i < moe_gradient_count; ++i) {
    const bool is_float = i == moe_place::router_weights || i == moe_place::shared_weights;
    gradients[i] =
        wanted[i] && gradients[i].defined()
            ? at::empty_symint(gradients[i].sym_sizes(),
                               dy.options().dtype(is_float ? at::kFloat : dy.scalar_type()))
            : Tensor();
  }
  if (dy.is_meta()) return gradients;

  DeviceCall call(at::empty({0}, dy.options()));
  auto [signature, forward] = describe(call, layer);
  signature.op = precompiled::Operator::moe_layer_backward;
  forward.products = const_cast<void*>(packed_input(call, products));
  const auto gradient = [&](int place) { return call.output(gradients[place]); };
  launch(call, signature,
         MoeLayerBackward<void>{
             .layer = forward,
             .dy = packed_input(call, dy),
             .dx = gradient(moe_place::x),
             .d_up = gradient(moe_place::up),
             .d_down = gradient(moe_place::down),
             .d_up_bias = gradient(moe_place::up_bias),
             .d_down_bias = gradient(moe_place::down_bias),
             .d_router_weights = static_cast<float*>(gradient(moe_place::router_weights)),
             .d_shared_weights = static_cast<float*>(gradient(moe_place::shared_weights))});
  return gradients;
}

}  // namespace cohort::pytorch
