#include "cohort/grouped_gemm.hpp"
#include "gemm_kernels.hpp"

namespace cohort::pytorch {
namespace {

template <class T, Layout b_layout>
GroupedGemm<T, T, Layout::row_major, b_layout> as_ragged_m(const GemmCall& call) {
  return {.a = static_cast<const T*>(call.a),
          .b = static_cast<const T*>(call.b),
          .e = static_cast<T*>(call.e),
          .row_ends = call.ends,
          .groups = call.groups,
          .max_rows = call.m,
          .n = call.n,
          .k = call.k,
          .a_stride = call.a_stride,
          .b_stride = call.b_stride,
          .b_group_stride = call.b_group_stride,
          .zero_unused_rows = true};
}

template <class T>
RaggedKGemm<T> as_ragged_k(const GemmCall& call) {
  return {.a = static_cast<const T*>(call.a),
          .b = static_cast<const T*>(call.b),
          .e = static_cast<T*>(call.e),
          .depth_ends = call.ends,
          .groups = call.groups,
          .m = call.m,
          .n = call.n,
          .max_depth = call.k,
          .a_stride = call.a_stride,
          .b_stride = call.b_stride};
}

template <class T, class Action>
auto with_form(const GemmCall& call, const Action& action) {
  if (call.cuts_k) return action(as_ragged_k<T>(call));
  return call.b_layout == Layout::row_major ? action(as_ragged_m<T, Layout::row_major>(call))
                                            : action(as_ragged_m<T, Layout::column_major>(call));
}

template <class Action>
auto with_types(const GemmCall& call, const Action& action) {
  return call.is_bf16 ? with_form<bf16>(call, action) : with_form<f16>(call, action);
}

}  // namespace

std::size_t workspace_bytes(const GemmCall& call) {
  return with_types(call, [](const auto& gemm) { return cohort::workspace_bytes(gemm); });
}

Status run(const GemmCall& call, Workspace workspace, void* stream) {
  return with_types(call, [&](const auto& gemm) {
    return cohort::run(gemm, workspace, static_cast<Stream>(stream));
  });
}

}  // namespace cohort::pytorch
