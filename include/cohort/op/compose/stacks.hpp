// Checks MatrixStacks, and describes them to TMA.
#pragma once

#include <cstdint>

#include "cohort/core/checks.hpp"
#include "cohort/runtime/tensor_map.hpp"
#include "cohort/tile/view/stack.hpp"

namespace cohort::detail {

template <class T>
inline constexpr bool is_stack = false;
template <class T, Major major>
inline constexpr bool is_stack<MatrixStack<T, major>> = true;

template <class Stack>
std::int64_t line_length(const Stack& stack) {
  return Stack::major == Major::k ? stack.depth : stack.rows;
}

template <class Stack>
std::int64_t line_count(const Stack& stack) {
  return Stack::major == Major::k ? stack.rows : stack.depth;
}

template <class Stack>
bool is_empty(const Stack& stack) {
  return stack.rows == 0 || stack.depth == 0 || stack.matrices == 0;
}

/// Also fills in the strides that are 0.
template <class Stack>
Status resolve(Stack& stack, const char* name) {
  COHORT_DETAIL_TRY(check_extent(stack.rows, name, ".rows"));
  COHORT_DETAIL_TRY(check_extent(stack.depth, name, ".depth"));
  COHORT_DETAIL_TRY(check_extent(stack.matrices, name, ".matrices"));
  if (is_empty(stack)) return {};
  COHORT_DETAIL_TRY(check_pointer(stack.data, name, ".data"));
  if (stack.stride == 0) stack.stride = line_length(stack);
  COHORT_DETAIL_TRY(check_range(stack.stride, line_length(stack), max_span, name, ".stride"));
  COHORT_DETAIL_TRY(check_span(stack.stride, line_count(stack), name, ".stride"));
  if (stack.matrix_stride == 0) stack.matrix_stride = stack.stride * line_count(stack);
  COHORT_DETAIL_TRY(check_range(stack.matrix_stride, 1, max_span, name, ".matrix_stride"));
  return check_span(stack.matrix_stride, stack.matrices, name, ".matrix_stride");
}

/// What a resolved stack lacks for a fast loader, or null.
template <class Stack>
const char* misfit(const Stack& stack) {
  constexpr std::int64_t bytes = sizeof(typename Stack::Element);
  constexpr std::int64_t most_tile_lines = 512;
  if (is_empty(stack)) return nullptr;
  if (!is_aligned(stack.data, chunk_bytes)) return "an address that is a multiple of 16 bytes";
  if ((line_length(stack) | stack.stride | stack.matrix_stride) * bytes % chunk_bytes != 0) {
    return "lines and strides that are multiples of 16 bytes";
  }
  if (stack.matrix_stride * bytes >> 40 != 0) return "a matrix_stride below 2^40 bytes";
  return min(line_count(stack), most_tile_lines) * stack.stride * bytes <= max_extent
             ? nullptr
             : "a tile that spans less than 2 GiB";
}

template <class Stack>
Status encode_stack_map(TensorMap& map, const Stack& stack, int tile_rows) {
  using T = typename Stack::Element;
  constexpr std::int64_t bytes = sizeof(T);
  if (is_empty(stack)) return {};
  return encode_tensor_map(
      map, bytes,
      {stack.data, static_cast<int>(line_length(stack)), static_cast<int>(line_count(stack)),
       static_cast<int>(stack.matrices), stack.stride * bytes, stack.matrix_stride * bytes},
      Stack::major == Major::k ? tile_rows : step_elements<T>);
}

}  // namespace cohort::detail
