// Gives a GemmCall's arguments their types back.
#pragma once

#include <bit>
#include <type_traits>
#include <variant>
#include <vector>

#include "grouped_gemm/call.hpp"
#include "support/error.hpp"

namespace cohort::example {

template <class T>
constexpr CodeType code_type_of() {
  if (std::is_same_v<T, fp8_e4m3>) return CodeType::fp8;
  if (std::is_same_v<T, fp8_e5m2>) return CodeType::bf8;
  if (std::is_same_v<T, fp8_e4m3_fnuz>) return CodeType::fp8_fnuz;
  if (std::is_same_v<T, fp8_e5m2_fnuz>) return CodeType::bf8_fnuz;
  return std::is_same_v<T, fp4x2> ? CodeType::fp4 : CodeType::int8;
}

template <class In, class Out, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
struct TypedGemm {
  using Ragged = GroupedGemm<In, Out, a_layout, b_layout>;
  static constexpr bool has_codes = sizeof(ElementOfA<In>) == 1;

  static constexpr GemmKind kind() {
    GemmKind kind{support::ElementType::byte, support::element_type_of<Out>, a_layout, b_layout};
    if constexpr (has_codes) {
      kind.codes = Codes{code_type_of<ElementOfA<In>>(), code_type_of<ElementOfB<In>>(),
                         detail::Operands<In>::scaling};
    } else {
      kind.in = support::element_type_of<In>;
    }
    return kind;
  }

  /// Calls `action` with the form that the call holds. A form and its untyped twin differ only in
  /// what their pointers point to.
  template <class Action>
  static auto visit(const GemmCall& call, const Action& action) {
    if (const auto* gemm = std::get_if<RaggedArguments>(&call.arguments)) {
      return action(std::bit_cast<Ragged>(*gemm));
    }
    if (const auto* list = std::get_if<DeviceListArguments>(&call.arguments)) {
      return action(std::bit_cast<DeviceGemmList<In, Out, a_layout, b_layout>>(*list));
    }
    if constexpr (a_layout == Layout::row_major) {
      if (const auto* gemm = std::get_if<MaskedArguments>(&call.arguments)) {
        return action(std::bit_cast<MaskedGemm<In, Out, b_layout>>(*gemm));
      }
    }
    if constexpr (!has_codes && b_layout != Layout::preshuffled) {
      if (const auto* gemm = std::get_if<RaggedKArguments>(&call.arguments)) {
        return action(std::bit_cast<RaggedKGemm<In, Out, a_layout, b_layout>>(*gemm));
      }
    }
    const auto* list = std::get_if<ListArguments>(&call.arguments);
    if (list == nullptr)
      support::fail("kind = ", describe(call.kind), ": must be one that the form has");
    std::vector<GemmGroup<In, Out>> groups;
    groups.reserve(list->groups.size());
    for (const GemmGroup<void>& group : list->groups) {
      groups.push_back(std::bit_cast<GemmGroup<In, Out>>(group));
    }
    return action(GroupedGemmList<In, Out, a_layout, b_layout>{.groups = groups,
                                                               .e_layout = list->e_layout,
                                                               .kbatch = list->kbatch,
                                                               .persistent = list->persistent});
  }
};

}  // namespace cohort::example
