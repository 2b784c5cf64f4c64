// Default kernels beyond the quick set's, whose registers clang allocates badly at a small change.
#include "cohort/grouped_gemm.hpp"

namespace cohort {

template <class T, class Code>
using Up = Gated<Gathered<GroupedGemm<WeightOnly<T, Code>, T>>>;

constexpr Config split_tile{Target::gfx1250,        128, 256, 2, 4, 4, Loader::box, 1,
                            MainLoop::split_barrier};
constexpr Config large_tile{Target::gfx942, 128, 256, 2, 4, 1, Loader::vector};
constexpr Config decode_tile{Target::gfx942, 32, 128, 1, 4, 1, Loader::vector, 2};

Status run_tight(const Up<bf16, fp8_e4m3>& gemm) { return run<split_tile>(gemm, {}); }
Status run_tight(const Up<f16, int4x2>& gemm) { return run<split_tile>(gemm, {}); }
Status run_tight(const GroupedGemm<MxScaled<fp8_e4m3>, bf16>& gemm) {
  COHORT_DETAIL_TRY(run<large_tile>(gemm, {}));
  return run<decode_tile>(gemm, {});
}

}  // namespace cohort
