#pragma once

#include "operator.hpp"

namespace cohort::pytorch {

/// Checks expert ids of 32 or 64 bits, and their optional map.
void check_routing(const Tensor& expert_ids, const Tensor& expert_map, const Tensor& first);

/// Checks optional weights, one for each slot.
void check_slot_weights(const Tensor& weights, const char* name, c10::SymIntArrayRef slots,
                        const Tensor& first);

/// Those weights as the kernels read them.
const float* float_input(DeviceCall& call, const Tensor& weights);

/// For each of `rows` packed rows, the sum of its slots' `values`. It is differentiable.
Tensor slots_to_rows(const Tensor& values, const Tensor& slot_rows, const c10::SymInt& rows);

}  // namespace cohort::pytorch
