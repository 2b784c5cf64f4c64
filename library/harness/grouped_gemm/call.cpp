#include "grouped_gemm/call.hpp"

#include <algorithm>

#include "instances/call.hpp"
#include "support/error.hpp"

namespace cohort::harness {
namespace {

using precompiled::Operator;
using precompiled::Signature;

/// Throws if this program lacks the kind or the form.
void require_compiled(const GemmKind& kind, Operator form) {
  if (!precompiled::configs(signature_of(kind, form)).empty()) return;
  if (std::ranges::count(compiled_gemm_kinds(), kind) != 0) {
    support::fail("kind = ", describe(kind), ": must be one that the form has");
  }
  std::string compiled;
  for (const GemmKind& other : device_gemm_kinds()) compiled += ' ' + describe(other);
  support::fail("input type, output type and layouts of A and B = ", describe(kind),
                ": must be one of those in this program:", compiled);
}

template <class Action>
Status with_call(const GemmCall& gemm, const Action& action) {
  // The variant lists the forms in the order of Operator.
  const auto form = static_cast<Operator>(gemm.arguments.index());
  require_compiled(gemm.kind, form);
  const void* arguments =
      std::visit([](const auto& held) -> const void* { return &held; }, gemm.arguments);
  GroupedGemmList<void> list;
  if (const auto* owner = std::get_if<ListArguments>(&gemm.arguments)) {
    list = {owner->groups, owner->e_layout, owner->kbatch, owner->persistent};
    arguments = &list;
  }
  return action(precompiled::Call{signature_of(gemm.kind, form), arguments, gemm.config, gemm.ds});
}

}  // namespace

Status GemmCall::plan(Plan& out) const {
  return with_call(*this, [&](const precompiled::Call& call) { return call.plan(out); });
}

std::size_t GemmCall::workspace_bytes() const {
  Plan planned{};
  return plan(planned) ? planned.workspace_bytes : 0;
}

Status GemmCall::run(Workspace workspace, const support::DeviceStream& stream) const {
  return with_call(
      *this, [&](const precompiled::Call& call) { return call.run(workspace, stream.handle()); });
}

std::vector<GemmKind> compiled_gemm_kinds() {
  std::vector<GemmKind> kinds;
  for (const Signature& signature : precompiled::signatures()) {
    if (signature.op == Operator::ragged_m && !signature.gathered && !signature.gated)
      kinds.push_back(kind_of(signature));
  }
  std::ranges::sort(kinds);
  return kinds;
}

std::vector<GemmKind> device_gemm_kinds() {
  std::vector<GemmKind> kinds = compiled_gemm_kinds();
  std::erase_if(kinds, [](const GemmKind& kind) { return !device_has_formats(kind); });
  return kinds;
}

std::vector<Config> compiled_gemm_configs(const GemmKind& kind) {
  require_compiled(kind, Operator::ragged_m);
  const auto configs = precompiled::configs(signature_of(kind, Operator::ragged_m));
  return {configs.begin(), configs.end()};
}

std::vector<Config> device_gemm_configs(const GemmKind& kind) {
  const Target target = support::device_info().target;
  std::vector<Config> configs = compiled_gemm_configs(kind);
  std::erase_if(configs, [&](const Config& config) { return config.target != target; });
  return configs;
}

}  // namespace cohort::harness
