// The forms that the tests compile, besides those of the layer.
#pragma once

#include "moe/steps.hpp"

namespace cohort::test {

using ShuffledGemm = GroupedGemm<bf16, bf16, Layout::row_major, Layout::preshuffled>;
using ShuffledMasked = MaskedGemm<bf16, bf16, Layout::preshuffled>;
using RowMajorList = GroupedGemmList<f16, float, Layout::row_major, Layout::row_major>;

}  // namespace cohort::test
