// Defines Instance for a GEMM, and for a Pinned one.
#pragma once

#include "cohort/grouped_gemm.hpp"
#include "moe/instantiate.hpp"
#include "moe/pinned.hpp"

namespace cohort::moe {

template <class Gemm>
Status plan(const Pinned<Gemm>& args, Plan& chosen) {
  return detail::with_index<gemm_configs_for<Gemm>>(args.index, [&](auto index) {
    return cohort::plan<gemm_configs_for<Gemm>[decltype(index)::value]>(args.gemm, chosen);
  });
}

template <class Gemm>
Status run(const Pinned<Gemm>& args, Workspace workspace, Stream stream) {
  return detail::with_index<gemm_configs_for<Gemm>>(args.index, [&](auto index) {
    return cohort::run<gemm_configs_for<Gemm>[decltype(index)::value]>(args.gemm, workspace,
                                                                       stream);
  });
}

}  // namespace cohort::moe
