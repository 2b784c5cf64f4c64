#include "moe/layer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cohort/core/checks.hpp"
#include "instances/call.hpp"
#include "moe/steps.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::moe {
namespace {

/// Multiplies the rows of each expert by its weights. The result may be null, if it is quantized.
template <class In>
GroupedGemm<In, bf16> expert_gemm(const Layer& layer, const Tensor& a, const Tensor& b, bf16* e,
                                  std::int64_t n) {
  return {.a = a.data<ElementOfA<In>>(),
          .b = b.data<ElementOfB<In>>(),
          .e = e,
          .row_ends = layer.row_ends.data<std::int32_t>(),
          .groups = layer.shape.experts,
          .max_rows = layer.shape.slots(),
          .n = n,
          .k = a.shape().columns,
          .a_scales = a.scales(),
          .b_scales = b.scales()};
}

template <class In>
Gathered<GroupedGemm<In, bf16>> up_gemm(const Layer& layer, const Tensor& x, bf16* e) {
  return {.gemm = expert_gemm<In>(layer, x, layer.gate_up, e, layer.shape.intermediate),
          .a_rows = layer.a_rows.data<std::int32_t>(),
          .source_rows = layer.shape.tokens};
}

template <class In>
GroupedGemm<In, bf16> down_gemm(const Layer& layer) {
  return expert_gemm<In>(layer, layer.activations, layer.down, layer.expert_rows.data<bf16>(),
                         layer.shape.hidden);
}

template <class Fp8, class Step>
void fp8_experts(const Layer& layer, Step step) {
  step(Quantize<bf16, Fp8>{.x = layer.x.data<bf16>(),
                           .q = layer.quantized_x.data<Fp8>(),
                           .scales = layer.quantized_x.scales(),
                           .rows = layer.shape.tokens,
                           .cols = layer.shape.hidden});
  step(Fp8Up<Fp8>{.gemm = up_gemm<BlockScaled<Fp8>>(layer, layer.quantized_x, nullptr),
                  .q = layer.activations.data<Fp8>(),
                  .scales = layer.activations.scales()});
  step(down_gemm<BlockScaled<Fp8>>(layer));
}

/// The layer: calls `step` with the arguments of each cohort::run, in order.
template <class Step>
void for_each_step(const Layer& layer, Step step) {
  const LayerShape& shape = layer.shape;
  step(Route<>{.expert_ids = layer.expert_ids.data<std::int32_t>(),
               .row_ends = layer.row_ends.data<std::int32_t>(),
               .a_rows = layer.a_rows.data<std::int32_t>(),
               .slot_rows = layer.slot_rows.data<std::int32_t>(),
               .tokens = shape.tokens,
               .top_k = shape.top_k,
               .experts = shape.experts});
  if (!shape.is_fp8) {
    step(Bf16Up{up_gemm<bf16>(layer, layer.x, layer.activations.data<bf16>())});
    step(down_gemm<bf16>(layer));
  } else if (native_fp8() == quant::CodeType::fp8_fnuz) {
    fp8_experts<fp8_e4m3_fnuz>(layer, step);
  } else {
    fp8_experts<fp8_e4m3>(layer, step);
  }
  step(Combine<bf16>{.e = layer.expert_rows.data<bf16>(),
                     .slot_rows = layer.slot_rows.data<std::int32_t>(),
                     .weights = layer.weights.data<float>(),
                     .y = layer.y.data<bf16>(),
                     .tokens = shape.tokens,
                     .top_k = shape.top_k,
                     .max_rows = shape.slots(),
                     .n = shape.hidden});
}

LayerShape checked(const LayerShape& shape) {
  shape.check();
  const double element_bytes = shape.is_fp8 ? 1 : 2;
  const double slot_bytes = (2.0 * shape.hidden) + (element_bytes * shape.intermediate) + 16;
  support::require_device_memory((element_bytes * shape.experts * shape.expert_weights()) +
                                     (slot_bytes * shape.slots()) +
                                     (5.0 * shape.tokens * shape.hidden),
                                 "the layer");
  return shape;
}

TensorShape weight_shape(const LayerShape& shape, std::int64_t n, std::int64_t k) {
  return {.rows = n,
          .columns = k,
          .matrices = shape.experts,
          .is_fp8 = shape.is_fp8,
          .grouping = Grouping::per_block};
}

}  // namespace

void LayerShape::check() const {
  using detail::check_range;
  using detail::max_extent;
  support::check(check_range(tokens, 0, max_extent, "tokens"));
  support::check(check_range(hidden, 1, max_extent, "hidden"));
  support::check(check_range(intermediate, 1, max_extent / 2, "intermediate"));
  support::check(check_range(experts, 1, max_extent, "experts"));
  support::check(check_range(top_k, 1, experts, "top_k"));
  support::check(check_range(slots(), 0, max_extent, "tokens x top_k"));
}

Choices random_choices(const LayerShape& shape, std::uint64_t seed, bool is_uneven) {
  support::Random random(seed);
  std::vector<std::int32_t> pool(shape.experts);
  std::iota(pool.begin(), pool.end(), 0);
  const auto draw_to_front = [&](std::int64_t count) {
    for (std::int64_t i = 0; i < count; ++i) {
      std::swap(pool[i], pool[random.between(i, std::ssize(pool) - 1)]);
    }
  };
  if (is_uneven) {
    const std::int64_t busy = std::max(shape.top_k, shape.experts / 2);
    draw_to_front(busy);
    pool.resize(busy);
  }
  Choices choices;
  for (std::int64_t token = 0; token < shape.tokens; ++token) {
    draw_to_front(shape.top_k);
    for (std::int64_t i = 0; i < shape.top_k; ++i) {
      const auto outside = random.pick<std::int64_t>({-1, shape.experts});
      choices.expert_ids.push_back(is_uneven && random.one_in(8) ? outside : pool[i]);
      choices.weights.push_back(std::exp2(random.normal()) / shape.top_k);
    }
  }
  return choices;
}

Layer::Layer(const LayerShape& sizes, std::uint64_t seed)
    : shape(checked(sizes)),
      x({shape.tokens, shape.hidden}),
      gate_up(weight_shape(shape, 2 * shape.intermediate, shape.hidden)),
      down(weight_shape(shape, shape.hidden, shape.intermediate)),
      expert_ids(shape.slots() * sizeof(std::int32_t)),
      weights(shape.slots() * sizeof(float)),
      row_ends(shape.experts * sizeof(std::int32_t)),
      a_rows(expert_ids.bytes()),
      slot_rows(expert_ids.bytes()),
      quantized_x(
          {.rows = shape.is_fp8 ? shape.tokens : 0, .columns = shape.hidden, .is_fp8 = true}),
      activations({.rows = shape.slots(),
                   .columns = shape.intermediate,
                   .is_fp8 = shape.is_fp8,
                   .layout = ScaleLayout::padded_columns}),
      expert_rows({shape.slots(), shape.hidden}),
      y({shape.tokens, shape.hidden}) {
  // The steps follow each other in one stream, so they share a workspace.
  std::size_t workspace_bytes = 0;
  for_each_step(*this, [&](const auto& args) {
    Plan plan{};
    support::check(precompiled::call_of(args).plan(plan));
    workspace_bytes = std::max(workspace_bytes, plan.workspace_bytes);
    if (plan.config.tile_m == 0) return;
    kernels += (kernels.empty() ? "" : ", ") + support::describe(plan.config);
  });
  workspace = support::DeviceBuffer(workspace_bytes);
  x.fill_random(3 * seed);
  gate_up.fill_random((3 * seed) + 1, 1 / std::sqrt(shape.hidden));
  down.fill_random((3 * seed) + 2, 1 / std::sqrt(shape.intermediate));
}

void Layer::choose(const Choices& choices) {
  expert_ids.upload(choices.expert_ids);
  weights.upload(choices.weights);
  for (support::DeviceBuffer* buffer : {&row_ends, &a_rows, &slot_rows, &workspace}) {
    buffer->poison();
  }
  for (Tensor* tensor : {&quantized_x, &activations, &expert_rows, &y}) tensor->poison();
}

void Layer::enqueue(const support::DeviceStream& stream) const {
  for_each_step(*this, [&](const auto& args) {
    support::check(precompiled::call_of(args).run(workspace.workspace(), stream.handle()));
  });
}

}  // namespace cohort::moe
