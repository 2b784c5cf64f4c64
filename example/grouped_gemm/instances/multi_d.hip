#include "cohort/multi_d.hpp"

#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {
namespace {

template <class T>
struct MultiplyByDs {
  static constexpr bool multiplies_by_ds = true;

  static auto of(const GemmCall& call) {
    return MultiD(MultiplyAll(), std::bit_cast<DTensorList<T>>(call.ds[0]),
                  std::bit_cast<DTensorList<T>>(call.ds[1]));
  }
};

const Registration multi_d_instances{
    instantiate<f16, f16, Layout::row_major, Layout::column_major, MultiplyByDs<f16>>(),
    instantiate<bf16, bf16, Layout::row_major, Layout::column_major, MultiplyByDs<bf16>>()};

}  // namespace
}  // namespace cohort::example
