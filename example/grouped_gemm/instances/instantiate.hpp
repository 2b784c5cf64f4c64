// For .hip sources: naming an instance compiles its kernels.
#pragma once

#include <cstddef>
#include <iterator>

#include "cohort/grouped_gemm.hpp"
#include "grouped_gemm/instances/instance.hpp"
#include "grouped_gemm/instances/typed.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"

namespace cohort::example {

/// Calls `action<index>()` with the place of `config` in gemm_configs.
template <class Result, std::size_t index = 0, class Action>
Result with_config(const Config& config, const Action& action) {
  if constexpr (index == std::size(gemm_configs)) {
    support::fail("config = ", support::describe(config), ": must be one that is compiled");
  } else {
    if constexpr (detail::is_enabled(gemm_configs[index].target)) {
      if (config == gemm_configs[index]) return action.template operator()<index>();
    }
    return with_config<Result, index + 1>(config, action);
  }
}

template <class Typed>
struct Instantiation {
  static std::vector<Config> configs() {
    std::vector<Config> enabled;
    for (const Config& config : gemm_configs) {
      if (detail::is_enabled(config.target)) enabled.push_back(config);
    }
    return enabled;
  }

  static Status plan(const GemmCall& call, Plan& out) {
    return Typed::visit(call, [&](const auto& gemm) {
      if (!call.config) return cohort::plan(gemm, out);
      return with_config<Status>(
          *call.config, [&]<std::size_t i>() { return cohort::plan<gemm_configs[i]>(gemm, out); });
    });
  }

  static std::size_t workspace_bytes(const GemmCall& call) {
    return Typed::visit(call, [&](const auto& gemm) {
      if (!call.config) return cohort::workspace_bytes(gemm);
      return with_config<std::size_t>(*call.config, [&]<std::size_t i>() {
        return cohort::workspace_bytes<gemm_configs[i]>(gemm);
      });
    });
  }

  static Status run(const GemmCall& call, Workspace workspace, void* handle) {
    const auto stream = static_cast<Stream>(handle);
    return Typed::visit(call, [&](const auto& gemm) {
      if (!call.config) return cohort::run(gemm, workspace, stream);
      return with_config<Status>(*call.config, [&]<std::size_t i>() {
        return cohort::run<gemm_configs[i]>(gemm, workspace, stream);
      });
    });
  }
};

template <class In, class Out = In, Layout a_layout = Layout::row_major,
          Layout b_layout = Layout::column_major>
GemmInstance instantiate() {
  using Typed = TypedGemm<In, Out, a_layout, b_layout>;
  using Functions = Instantiation<Typed>;
  return {Typed::kind, Functions::configs, Functions::plan, Functions::workspace_bytes,
          Functions::run};
}

template <class T>
Registration register_other_layouts() {
  return {instantiate<T, T, Layout::row_major, Layout::row_major>(),
          instantiate<T, T, Layout::column_major, Layout::column_major>(),
          instantiate<T, T, Layout::column_major, Layout::row_major>()};
}

}  // namespace cohort::example
