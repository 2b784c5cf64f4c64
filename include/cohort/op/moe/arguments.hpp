// What a caller says about a mixture-of-experts layer. Plain C++: it needs no GPU compiler.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/config.hpp"
#include "cohort/core/gating.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/layout.hpp"
#include "cohort/core/operands.hpp"
#include "cohort/core/unset.hpp"

namespace cohort {

/// Device memory that holds ids of 32 or 64 bits.
struct ExpertIds {
  ExpertIds() = default;
  ExpertIds(const std::int32_t* ids) : data(ids) {}
  ExpertIds(const std::int64_t* ids) : data(ids), are_wide(true) {}

  const void* data = nullptr;
  bool are_wide = false;
};

/// One packed [rows, k] matrix for each expert, as a GroupedGemm takes its B.
template <class T, class In = T>
struct ExpertWeights {
  const detail::ElementOfB<In>* data = nullptr;
  detail::ScalesOf<In> scales{};
  /// Optional for int4, as GroupedGemm's b_zeros.
  const std::uint8_t* zeros = nullptr;
  /// Optional, [experts, rows].
  const T* bias = nullptr;
};

/// For each token x and each expert that it takes: y += w (Down activation(Up x + bias) + bias).
///
/// T is f16 or bf16. In says how the experts multiply: T, WeightOnly<T, Code>, BlockScaled<Fp8> or
/// MxScaled<fp8_e4m3, fp4x2>. The last two allow the layer to quantize its activations.
template <class T, class In = T, class Activation = GateActivation,
          Layout layout = Layout::column_major>
struct MoeLayer {
  const T* x = nullptr;  ///< [tokens, hidden]
  /// [tokens, top_k]. An id that names no expert here adds nothing.
  ExpertIds expert_ids;
  /// [tokens, top_k]; null means 1.
  const float* router_weights = nullptr;
  ExpertWeights<T, In> up;    ///< [2 intermediate, hidden], or half as many rows without gates
  ExpertWeights<T, In> down;  ///< [hidden, intermediate]
  T* y = nullptr;             ///< [tokens, hidden]
  std::int64_t tokens = detail::unset;
  std::int64_t hidden = detail::unset;
  std::int64_t intermediate = detail::unset;
  std::int64_t experts = detail::unset;
  std::int64_t top_k = detail::unset;
  Gates gates = Gates::halves;
  Activation activation{};
  /// The router's weight multiplies an expert's x, and not its result.
  bool weight_on_input = false;
  /// Experts that every token takes. They follow the others in `up` and `down`.
  std::int64_t shared_experts = 0;
  /// [tokens, shared_experts]; null means 1. They act as the router's weights do.
  const float* shared_weights = nullptr;
  /// Optional device memory: for each of the `global_experts` ids, an expert here or -1.
  const std::int32_t* expert_map = nullptr;
  std::int64_t global_experts = 0;
  /// Unless 0, each GEMM keeps to this many compute units.
  int max_compute_units = 0;
  /// Elements from one row to the next; 0 means packed.
  std::int64_t x_stride = 0;
  std::int64_t y_stride = 0;
  /// Optional: room for tokens x (top_k + shared_experts) x up's rows. It gets each Up x, in the
  /// order of Route's packed rows, for MoeLayerBackward.
  T* products = nullptr;
};

/// How a layer will run on the current device.
struct MoePlan {
  Config up;
  Config down;
  bool quantizes_activations;
  std::size_t workspace_bytes;
};

/// The gradients of a MoeLayer. Each has the shape and the layout of what it is the gradient of,
/// is overwritten, and is skipped if it is null.
template <class T, class Activation = GateActivation>
struct MoeLayerBackward {
  /// As it was run, with its `products`. Its y is not used.
  MoeLayer<T, T, Activation> layer;
  const T* dy = nullptr;
  T* dx = nullptr;
  T* d_up = nullptr;
  T* d_down = nullptr;
  T* d_up_bias = nullptr;
  T* d_down_bias = nullptr;
  float* d_router_weights = nullptr;
  float* d_shared_weights = nullptr;
  std::int64_t dy_stride = 0;
  std::int64_t dx_stride = 0;
};

}  // namespace cohort
