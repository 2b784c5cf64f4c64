// For .hip sources: naming an instance compiles its kernels.
#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>

#include "cohort/grouped_gemm.hpp"
#include "grouped_gemm/instances/instance.hpp"
#include "grouped_gemm/instances/typed.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"

namespace cohort::example {

/// Calls `action<index>()` with the place of `config` in the table of `Gemm`.
template <class Gemm, class Result, std::size_t index = 0, class Action>
Result with_config(const Config& config, const Action& action) {
  if constexpr (index == std::size(gemm_configs_for<Gemm>)) {
    support::fail("config = ", support::describe(config), ": must be one that is compiled");
  } else {
    if constexpr (detail::is_enabled(gemm_configs_for<Gemm>[index].target)) {
      if (config == gemm_configs_for<Gemm>[index]) return action.template operator()<index>();
    }
    return with_config<Gemm, Result, index + 1>(config, action);
  }
}

struct NoEpilogue {
  static constexpr bool multiplies_by_ds = false;
  static PassThrough of(const GemmCall& /*call*/) { return {}; }
};

template <class Typed, class Epilogue>
struct Instantiation {
  static std::vector<Config> configs() {
    std::vector<Config> enabled;
    for (const Config& config : gemm_configs_for<typename Typed::Ragged>) {
      if (detail::is_enabled(config.target)) enabled.push_back(config);
    }
    return enabled;
  }

  static Status plan(const GemmCall& call, Plan& out) {
    return Typed::visit(call, [&]<class Gemm>(const Gemm& gemm) {
      if (!call.config) return cohort::plan(gemm, out);
      return with_config<Gemm, Status>(*call.config, [&]<std::size_t i>() {
        return cohort::plan<gemm_configs_for<Gemm>[i]>(gemm, out);
      });
    });
  }

  static std::size_t workspace_bytes(const GemmCall& call) {
    return Typed::visit(call, [&]<class Gemm>(const Gemm& gemm) {
      if (!call.config) return cohort::workspace_bytes(gemm);
      return with_config<Gemm, std::size_t>(*call.config, [&]<std::size_t i>() {
        return cohort::workspace_bytes<gemm_configs_for<Gemm>[i]>(gemm);
      });
    });
  }

  static Status run(const GemmCall& call, Workspace workspace, void* handle) {
    const auto stream = static_cast<Stream>(handle);
    const auto epilogue = Epilogue::of(call);
    return Typed::visit(call, [&]<class Gemm>(const Gemm& gemm) {
      if (!call.config) return cohort::run(gemm, workspace, stream, epilogue);
      return with_config<Gemm, Status>(*call.config, [&]<std::size_t i>() {
        return cohort::run<gemm_configs_for<Gemm>[i]>(gemm, workspace, stream, epilogue);
      });
    });
  }
};

template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major, class Epilogue = NoEpilogue>
GemmInstance instantiate() {
  using Typed = TypedGemm<In, Out, a_layout, b_layout>;
  using Functions = Instantiation<Typed, Epilogue>;
  GemmKind kind = Typed::kind();
  kind.multiplies_by_ds = Epilogue::multiplies_by_ds;
  return {kind, Functions::configs, Functions::plan, Functions::workspace_bytes, Functions::run};
}

}  // namespace cohort::example
