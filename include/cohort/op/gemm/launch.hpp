// Enqueues a grouped GEMM that has been checked and laid out.
#pragma once

#include <algorithm>
#include <type_traits>

#include "cohort/core/half.hpp"
#include "cohort/op/gemm/plan.hpp"
#include "cohort/op/gemm/problem.hpp"
#include "cohort/op/gemm/write_records.hpp"
#include "cohort/runtime/tensor_map.hpp"

namespace cohort::detail {

template <class In>
constexpr int box_lines(bool along_k, int tile_side) {
  return along_k ? tile_side : step_elements<In>;
}

template <class In, class Out, Layout a, Layout b>
Status prepare(const GroupedGemm<In, Out, a, b>& gemm, const Config& config,
               const GemmLaunch& /*plan*/, Workspace /*workspace*/, Stream /*stream*/,
               GemmGroups& groups) {
  groups.whole = GemmLayouts<In, Out>{a, b, gemm.e_layout}.record(as_one_group(gemm));
  groups.row_ends = gemm.row_ends;
  groups.b_group_stride = b_group_stride(gemm);
  groups.groups = static_cast<int>(gemm.groups);
  groups.zero_unused_rows = gemm.zero_unused_rows;
  const GroupRecord& whole = groups.whole;
  if (!uses_maps(config) || whole.k == 0) return {};

  COHORT_DETAIL_TRY(encode_tensor_map<In>(
      groups.a_map, mapped_operand<In>(whole.a, whole.m, whole.k, whole.a_stride, groups.a_along_k),
      box_lines<In>(groups.a_along_k, config.tile_m)));
  MappedTensor stack =
      mapped_operand<In>(whole.b, whole.n, whole.k, whole.b_stride, groups.b_along_k);
  if (groups.groups > 1) {
    stack.matrices = groups.groups;
    stack.matrix_stride = groups.b_group_stride * static_cast<std::int64_t>(sizeof(In));
  }
  return encode_tensor_map<In>(groups.b_map, stack, box_lines<In>(groups.b_along_k, config.tile_n));
}

template <class In, class Out, Layout a, Layout b>
Status prepare(const GroupedGemmList<In, Out, a, b>& list, const Config& config,
               const GemmLaunch& plan, Workspace workspace, Stream stream, GemmGroups& groups) {
  using Kernel = WriteRecords<In>;
  auto* records = WorkspaceLayout::at<GroupRecord>(workspace, plan.records);
  auto* maps = uses_maps(config) ? WorkspaceLayout::at<TensorMap>(workspace, plan.maps) : nullptr;
  groups.records = records;
  groups.maps = maps;
  groups.groups = static_cast<int>(list.groups.size());

  typename Kernel::Params params{};
  params.along_k[0] = groups.a_along_k;
  params.along_k[1] = groups.b_along_k;
  for (int side = 0; side < 2 && maps != nullptr; ++side) {
    COHORT_DETAIL_TRY(encode_tensor_map<In>(
        params.patterns[side], mapped_operand<In>(maps, 1, 1, chunk_elements<In>, true),
        box_lines<In>(params.along_k[side], side == 0 ? config.tile_m : config.tile_n)));
  }
  const GemmLayouts<In, Out> layouts{a, b, list.e_layout};
  for (int first = 0; first < groups.groups; first += Kernel::capacity) {
    const int count = lesser(Kernel::capacity, groups.groups - first);
    for (int i = 0; i < count; ++i) {
      params.source[i] = layouts.record(list.groups[static_cast<std::size_t>(first) + i]);
    }
    params.records = records + first;
    params.maps = maps == nullptr ? nullptr : maps + (2 * std::int64_t{first});
    COHORT_DETAIL_TRY(launch<Kernel>(params, count, stream));
  }
  return {};
}

template <class T>
inline constexpr bool is_half = std::is_same_v<T, f16> || std::is_same_v<T, bf16>;

template <Config config, template <class, class, Layout, Layout> class Form, class In, class Out,
          Layout a, Layout b, class Epilogue>
Status launch_gemm(const Form<In, Out, a, b>& gemm, const Device& device, Workspace workspace,
                   Stream stream, const Epilogue& epilogue) {
  static_assert(is_half<In>, "a grouped GEMM reads cohort::f16 or cohort::bf16");
  static_assert(is_half<Out> || std::is_same_v<Out, float>,
                "a grouped GEMM writes cohort::f16, cohort::bf16 or float");
  static_assert(std::is_trivially_copyable_v<Epilogue>,
                "the epilogue is copied to the GPU, so it must be trivially copyable");
  constexpr Major a_major = a == Layout::row_major ? Major::k : Major::mn;
  constexpr Major b_major = b == Layout::column_major ? Major::k : Major::mn;
  using General = GemmProblem<In, Out, Epilogue, Major::any, Major::any>;
  using Problem = std::conditional_t<config.loader == Loader::element, General,
                                     GemmProblem<In, Out, Epilogue, a_major, b_major>>;
  GemmLaunch plan;
  plan.device = device;
  COHORT_DETAIL_TRY(lay_out(gemm, config, plan));
  COHORT_DETAIL_TRY(plan.workspace.check(workspace));
  if (plan.grid.tiles == 0) return {};

  GemmParams<Epilogue> params{{}, epilogue};
  params.groups.a_along_k = a_major == Major::k;
  params.groups.b_along_k = b_major == Major::k;
  params.groups.e_row_major = gemm.e_layout == Layout::row_major;
  COHORT_DETAIL_TRY(prepare(gemm, config, plan, workspace, stream, params.groups));
  float* partials =
      plan.grid.slices > 1 ? WorkspaceLayout::at<float>(workspace, plan.partials) : nullptr;
  COHORT_DETAIL_TRY(launch_products<config, Problem>(params, plan.grid, partials, device, stream));
  if (partials == nullptr) return {};
  return launch_totals<General>(params, {config.tile_m, config.tile_n}, plan.grid, partials,
                                stream);
}

}  // namespace cohort::detail
