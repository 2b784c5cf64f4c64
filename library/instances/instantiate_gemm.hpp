// As instantiate.hpp, for grouped GEMMs.
#pragma once

#include <bit>

#include "cohort/grouped_gemm.hpp"
#include "cohort/multi_d.hpp"
#include "instances/instantiate.hpp"

namespace cohort::precompiled {

template <class Gemm, bool multiplies_by_ds>
struct GemmInstantiation {
  static constexpr const auto& table = gemm_configs_for<Gemm>;

  static auto epilogue([[maybe_unused]] const Call& call) {
    if constexpr (multiplies_by_ds) {
      using D = DTensorList<typename cohort::detail::FormOf<Gemm>::Out>;
      return MultiD(MultiplyAll(), std::bit_cast<D>(call.ds[0]), std::bit_cast<D>(call.ds[1]));
    } else {
      return PassThrough{};
    }
  }

  static const Config* pinned(const Call& call) { return call.config ? &*call.config : nullptr; }

  static Status plan(const Call& call, Plan& out) {
    return cohort::detail::plan_gemm(arguments_of<Gemm>(call), pinned(call), out);
  }

  static Status run(const Call& call, Workspace workspace, void* stream) {
    return cohort::detail::run_gemm(arguments_of<Gemm>(call), workspace,
                                    static_cast<Stream>(stream), epilogue(call), pinned(call));
  }
};

template <class Gemm, bool multiplies_by_ds = false>
void add_gemm() {
  using Functions = GemmInstantiation<Gemm, multiplies_by_ds>;
  Instance instance{signature_of(Gemm{}), {}, Functions::plan, Functions::run};
  instance.signature.multiplies_by_ds = multiplies_by_ds;
  for (const Config& config : Functions::table) {
    if (cohort::detail::is_enabled(config.target)) instance.configs.push_back(config);
  }
  add(instance);
}

/// The two forms that take a stack of weights.
template <class In, class Out>
void add_stacked_forms() {
  add_gemm<GroupedGemm<In, Out>>();
  add_gemm<MaskedGemm<In, Out>>();
}

template <class T, class Code>
void add_weight_only() {
  add_stacked_forms<WeightOnly<T, Code>, T>();
}

/// They share their kernels. Of OCP and FNUZ, only the format that a target multiplies gets any.
template <class In, class Out = In, Layout a = Layout::row_major, Layout b = Layout::column_major,
          bool multiplies_by_ds = false>
void add_every_form() {
  add_gemm<GroupedGemm<In, Out, a, b>, multiplies_by_ds>();
  add_gemm<GroupedGemmList<In, Out, a, b>, multiplies_by_ds>();
  add_gemm<DeviceGemmList<In, Out, a, b>, multiplies_by_ds>();
  if constexpr (a == Layout::row_major) add_gemm<MaskedGemm<In, Out, b>, multiplies_by_ds>();
  if constexpr (sizeof(cohort::detail::ElementOfA<In>) == 2 && b != Layout::preshuffled) {
    add_gemm<RaggedKGemm<In, Out, a, b>, multiplies_by_ds>();
  }
}

}  // namespace cohort::precompiled
