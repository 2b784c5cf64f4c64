// Gives a GemmCall's arguments their types back.
#pragma once

#include <variant>
#include <vector>

#include "grouped_gemm/call.hpp"

namespace cohort::example {

template <class In, class Out, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct TypedGemm {
  static constexpr GemmKind kind{support::element_type_of<In>, support::element_type_of<Out>,
                                 a_layout, b_layout};

  /// Calls `action` with the GroupedGemm or the GroupedGemmList.
  template <class Action>
  static auto visit(const GemmCall& call, const Action& action) {
    if (const auto* ragged = std::get_if<RaggedArguments>(&call.arguments)) {
      return action(typed(*ragged));
    }
    const auto& list = std::get<ListArguments>(call.arguments);
    std::vector<GemmGroup<In, Out>> groups;
    groups.reserve(list.groups.size());
    for (const GemmGroup<void>& group : list.groups) groups.push_back(typed(group));
    return action(GroupedGemmList<In, Out, a_layout, b_layout>{.groups = groups,
                                                               .e_layout = list.e_layout,
                                                               .kbatch = list.kbatch,
                                                               .persistent = list.persistent});
  }

 private:
  static GemmGroup<In, Out> typed(const GemmGroup<void>& group) {
    return {.a = static_cast<const In*>(group.a),
            .b = static_cast<const In*>(group.b),
            .e = static_cast<Out*>(group.e),
            .m = group.m,
            .n = group.n,
            .k = group.k,
            .a_stride = group.a_stride,
            .b_stride = group.b_stride,
            .e_stride = group.e_stride};
  }

  static GroupedGemm<In, Out, a_layout, b_layout> typed(const RaggedArguments& gemm) {
    return {.a = static_cast<const In*>(gemm.a),
            .b = static_cast<const In*>(gemm.b),
            .e = static_cast<Out*>(gemm.e),
            .row_ends = gemm.row_ends,
            .groups = gemm.groups,
            .max_rows = gemm.max_rows,
            .n = gemm.n,
            .k = gemm.k,
            .a_stride = gemm.a_stride,
            .b_stride = gemm.b_stride,
            .e_stride = gemm.e_stride,
            .b_group_stride = gemm.b_group_stride,
            .e_layout = gemm.e_layout,
            .kbatch = gemm.kbatch,
            .persistent = gemm.persistent,
            .zero_unused_rows = gemm.zero_unused_rows};
  }
};

}  // namespace cohort::example
