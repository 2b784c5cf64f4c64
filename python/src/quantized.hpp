// Codes with their scales, as the operators read them. A tensor of scales tells its grouping by its
// shape and its layout by its strides. Only the MX layouts, which are flat, have to be named.
#pragma once

#include <cstdint>
#include <utility>

#include "cohort/core/scales.hpp"
#include "operator.hpp"

namespace cohort::pytorch {

Grouping grouping_named(std::string_view name);
ScaleLayout layout_named(std::string_view name, const char* argument);

/// For values of these sizes, in any layout but the MX ones.
c10::SymDimVector scale_sizes(c10::SymIntArrayRef values, Grouping grouping);

/// Bytes are two 4-bit codes: fp4 under one-byte scales, and otherwise int4.
Scalar code_scalar(const Tensor& codes, const Tensor& scales, const char* name);

/// Of the values that codes stand for.
c10::SymDimVector value_sizes(const Tensor& codes);

/// Whether the current device's matrix unit takes this type of fp8.
bool is_native_fp8(Scalar code);

/// A matrix of codes or a stack of them, grouped along the last axis. For real tensors only.
class QuantizedOperand {
 public:
  /// `prefix` starts the names of the arguments: "a_" for a_scales, a_zeros and a_scale_layout.
  QuantizedOperand(const Tensor& given_codes, const Tensor& given_scales, const Tensor& given_zeros,
                   OptionalName mx_layout, const std::string& prefix);

  [[nodiscard]] bool is_mx() const;
  [[nodiscard]] bool has_scales_along_depth() const;

  /// Widens the scales to `float`, which holds every other type's values.
  void use_float_scales();

  template <class Scale = const float>
  Scales<Scale> scales_for(DeviceCall& call) const {
    return {static_cast<Scale*>(call.input(scales)), grouping, layout};
  }

  Tensor codes;
  Tensor scales;  ///< Their memory, padding too, as a vector.
  Tensor zeros;
  Scalar code;
  std::int64_t matrices = 1;
  std::int64_t rows = 1;
  std::int64_t depth = 0;
  Grouping grouping = Grouping::per_row;
  ScaleLayout layout = ScaleLayout::row_major;

 private:
  void find_grouping(const Tensor& given, const std::string& name);
  void find_layout(const Tensor& given);
};

/// The signature's fields for 16-bit activations by these weights, whose scales it may widen.
precompiled::Signature weight_only_signature(QuantizedOperand& weights, at::ScalarType activations,
                                             const char* scales_name);

/// cohort::dequantize through the dispatcher.
Tensor dequantized(const Tensor& codes, const Tensor& scales, const Tensor& zeros,
                   at::ScalarType type, const c10::IValue& mx_layout = {});

}  // namespace cohort::pytorch
