// The argument types of the layer's steps. Fp8 is fp8_e4m3_fnuz on gfx942, and fp8_e4m3 elsewhere.
#pragma once

#include "cohort/op/gemm/arguments.hpp"
#include "cohort/op/quant/arguments.hpp"
#include "cohort/op/routing/arguments.hpp"

namespace cohort::moe {

using Bf16Gemm = GroupedGemm<bf16>;
using Bf16Up = Gated<Gathered<Bf16Gemm>>;

template <class Fp8>
using Fp8Gemm = GroupedGemm<BlockScaled<Fp8>, bf16>;
template <class Fp8>
using Fp8Up = GatedQuantized<Gathered<Fp8Gemm<Fp8>>, Fp8>;

}  // namespace cohort::moe
