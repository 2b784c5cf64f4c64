#include "grouped_gemm/call.hpp"

#include <algorithm>

#include "grouped_gemm/instances/instance.hpp"
#include "support/error.hpp"

namespace cohort::example {
namespace {

std::vector<GemmInstance>& instances() {
  static std::vector<GemmInstance> all;
  return all;
}

const GemmInstance& instance_for(const GemmKind& kind) {
  const auto found = std::ranges::find(instances(), kind, &GemmInstance::kind);
  if (found != instances().end()) return *found;
  std::string compiled;
  for (const GemmKind& other : device_gemm_kinds()) compiled += ' ' + describe(other);
  support::fail("input type, output type and layouts of A and B = ", describe(kind),
                ": must be one of those in this program:", compiled);
}

}  // namespace

Registration::Registration(std::initializer_list<GemmInstance> added) {
  instances().insert(instances().end(), added);
  // Seeded tests walk the kinds, so their order must not depend on the linker.
  std::ranges::sort(instances(), {}, &GemmInstance::kind);
}

Status GemmCall::plan(Plan& out) const { return instance_for(kind).plan(*this, out); }

std::size_t GemmCall::workspace_bytes() const { return instance_for(kind).workspace_bytes(*this); }

Status GemmCall::run(Workspace workspace, const support::DeviceStream& stream) const {
  return instance_for(kind).run(*this, workspace, stream.handle());
}

std::vector<GemmKind> compiled_gemm_kinds() {
  std::vector<GemmKind> kinds;
  for (const GemmInstance& instance : instances()) kinds.push_back(instance.kind);
  return kinds;
}

std::vector<GemmKind> device_gemm_kinds() {
  std::vector<GemmKind> kinds = compiled_gemm_kinds();
  std::erase_if(kinds, [](const GemmKind& kind) { return !device_has_formats(kind); });
  return kinds;
}

std::vector<Config> compiled_gemm_configs(const GemmKind& kind) {
  return instance_for(kind).configs();
}

std::vector<Config> device_gemm_configs(const GemmKind& kind) {
  const Target target = support::device_info().target;
  std::vector<Config> configs = compiled_gemm_configs(kind);
  std::erase_if(configs, [&](const Config& config) { return config.target != target; });
  return configs;
}

}  // namespace cohort::example
