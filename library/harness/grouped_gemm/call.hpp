// A grouped GEMM of the instance library, in any form.
#pragma once

#include <array>
#include <optional>
#include <variant>
#include <vector>

#include "cohort/core/config.hpp"
#include "cohort/core/plan.hpp"
#include "cohort/core/status.hpp"
#include "cohort/core/workspace.hpp"
#include "cohort/epilogue/d_tensor.hpp"
#include "cohort/op/gemm/arguments.hpp"
#include "grouped_gemm/kind.hpp"
#include "support/device.hpp"

namespace cohort::harness {

using RaggedArguments = GroupedGemm<void>;
using MaskedArguments = MaskedGemm<void>;
using RaggedKArguments = RaggedKGemm<void>;
using DeviceListArguments = DeviceGemmList<void>;

/// A GroupedGemmList that owns its groups.
struct ListArguments {
  std::vector<GemmGroup<void>> groups;
  Layout e_layout = Layout::row_major;
  int kbatch = 1;
  bool persistent = true;
};

struct GemmCall {
  GemmKind kind;
  std::variant<RaggedArguments, ListArguments, MaskedArguments, RaggedKArguments,
               DeviceListArguments>
      arguments;
  /// Pins one of compiled_gemm_configs().
  std::optional<Config> config;
  /// For GemmKind::multiplies_by_ds.
  std::array<DTensorList<void>, 2> ds{};

  // These throw Error if the kind or the form is not compiled.
  Status plan(Plan& out) const;
  [[nodiscard]] std::size_t workspace_bytes() const;
  Status run(Workspace workspace, const support::DeviceStream& stream) const;
};

std::vector<GemmKind> compiled_gemm_kinds();
/// Those whose formats the current device has.
std::vector<GemmKind> device_gemm_kinds();
/// The default configurations of every target in this build.
std::vector<Config> compiled_gemm_configs(const GemmKind& kind = {});
/// Those of compiled_gemm_configs() that are for the current device.
std::vector<Config> device_gemm_configs(const GemmKind& kind = {});

}  // namespace cohort::harness
