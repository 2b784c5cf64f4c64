// Holds, checks and reads the D tensors of a multi-D epilogue.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "cohort/arch/device.hpp"
#include "cohort/core/checks.hpp"
#include "cohort/epilogue/d_tensor.hpp"
#include "cohort/epilogue/functor.hpp"

namespace cohort::detail {

template <class D>
inline constexpr bool is_d_tensor = false;
template <Real T>
inline constexpr bool is_d_tensor<DTensor<T>> = true;
template <Real T>
inline constexpr bool is_d_tensor<DTensorList<T>> = true;

template <class T>
Status check_d(const DTensor<T>& d, std::size_t index) {
  COHORT_DETAIL_TRY(check_pointer(d.data, "d", index, ".data"));
  COHORT_DETAIL_TRY(check_range(d.row_stride, 0, max_span, "d", index, ".row_stride"));
  COHORT_DETAIL_TRY(check_range(d.column_stride, 0, max_span, "d", index, ".column_stride"));
  return check_range(d.group_stride, 0, max_span, "d", index, ".group_stride");
}

template <class T>
Status check_d(const DTensorList<T>& list, std::size_t index) {
  return check_pointer(list.groups, "d", index, ".groups");
}

template <class T>
DView view_of(const DTensor<T>& d) {
  return {"data", {d.data, d.row_stride, d.column_stride, d.group_stride}, sizeof(T)};
}

template <class T>
DView view_of(const DTensorList<T>& list) {
  return {"groups", {list.groups, 0, 0, 1}, sizeof(DTensor<T>)};
}

template <class T>
COHORT_DEVICE float read_d(const DTensor<T>& d, GemmPosition at) {
  return widen(global_load(d.data + (at.group * d.group_stride) + (at.row * d.row_stride) +
                           (at.column * d.column_stride)));
}

template <class T>
COHORT_DEVICE float read_d(const DTensorList<T>& list, GemmPosition at) {
  const DTensor<T>& entry = list.groups[at.group];
  return read_d(DTensor<T>{global_load(&entry.data), global_load(&entry.row_stride),
                           global_load(&entry.column_stride)},
                at);
}

template <std::size_t index, class D>
struct DInput {
  D tensor;
};

/// A tuple that device code can use under every compiler.
template <class Indices, class... Ds>
struct DInputs;

template <std::size_t... index, class... Ds>
struct DInputs<std::index_sequence<index...>, Ds...> : DInput<index, Ds>... {
  Status check() const {
    Status status;
    ((status = status ? check_d(DInput<index, Ds>::tensor, index) : status), ...);
    return status;
  }

  [[nodiscard]] std::array<DView, sizeof...(Ds)> views() const {
    return {view_of(DInput<index, Ds>::tensor)...};
  }

  template <class Function>
  COHORT_DEVICE float apply(const Function& function, float sum,
                            [[maybe_unused]] GemmPosition at) const {
    return function(sum, read_d(DInput<index, Ds>::tensor, at)...);
  }
};

}  // namespace cohort::detail
