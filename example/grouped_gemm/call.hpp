// The library's grouped GEMM with its template arguments chosen at run time. Each kernel is
// compiled once, in instances/, for the program, the tests and the benchmark.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cohort/core/config.hpp"
#include "cohort/core/plan.hpp"
#include "cohort/core/status.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/op/gemm/arguments.hpp"
#include "support/device.hpp"
#include "support/element.hpp"

namespace cohort::example {

/// The template arguments of GroupedGemm and GroupedGemmList.
struct GemmKind {
  support::ElementType in = support::ElementType::f16;
  support::ElementType out = in;
  Layout a_layout = Layout::row_major;
  Layout b_layout = Layout::column_major;

  friend auto operator<=>(const GemmKind&, const GemmKind&) = default;
};

using RaggedArguments = GroupedGemm<void>;

/// A GroupedGemmList that owns its groups.
struct ListArguments {
  std::vector<GemmGroup<void>> groups;
  Layout e_layout = Layout::row_major;
  int kbatch = 1;
  bool persistent = true;
};

struct GemmCall {
  GemmKind kind;
  std::variant<RaggedArguments, ListArguments> arguments;
  /// Pins one of compiled_gemm_configs().
  std::optional<Config> config;

  // These throw Error if the kind or the configuration is not compiled.
  Status plan(Plan& out) const;
  [[nodiscard]] std::size_t workspace_bytes() const;
  Status run(Workspace workspace, const support::DeviceStream& stream) const;
};

std::vector<GemmKind> compiled_gemm_kinds();
/// The default configurations of every target in this build.
std::vector<Config> compiled_gemm_configs();
/// Those of compiled_gemm_configs() that are for the current device.
std::vector<Config> device_gemm_configs();

/// Such as "bf16_fp32_RC".
std::string describe(const GemmKind& kind);

}  // namespace cohort::example
