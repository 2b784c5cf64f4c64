// Finds the instance for a call.
#include <algorithm>

#include "cohort/conv_instances.hpp"
#include "cohort/core/checks.hpp"
#include "instances/conv/instance.hpp"

namespace cohort::precompiled {
namespace {

using detail::ConvInstance;
using detail::ConvKernels;

template <class Enum>
Status check_enum(Enum value, Enum last, const char* name) {
  return cohort::detail::check_range(static_cast<int>(value), 0, static_cast<int>(last), name);
}

Status find(const Conv& conv, const ConvInstance*& found) {
  COHORT_DETAIL_TRY(check_enum(conv.direction, Direction::backward_weight, "direction"));
  COHORT_DETAIL_TRY(check_enum(conv.type, Type::f32, "type"));
  COHORT_DETAIL_TRY(check_enum(conv.layout, ImageLayout::ngchw, "layout"));
  const ConvKernels op =
      conv.direction == Direction::backward_weight ? ConvKernels::weight : ConvKernels::data;
  for (const ConvInstance& instance : detail::instances()) {
    if (instance.op == op && instance.layout == conv.layout && instance.type == conv.type) {
      found = &instance;
      return {};
    }
  }
  return cohort::detail::invalid(
      "layout = ", name(conv.layout),
      ": must be NHWGC, as cohort_conv_instances was built with COHORT_CHANNELS_LAST_ONLY");
}

}  // namespace

bool has_layout(ImageLayout layout) {
  return std::ranges::count(detail::instances(), layout, &ConvInstance::layout) != 0;
}

std::vector<Config> configs(const Conv& conv) {
  const ConvInstance* instance = nullptr;
  return find(conv, instance) ? instance->configs() : std::vector<Config>{};
}

Status plan(const Conv& conv, ConvPlan& out) {
  const ConvInstance* instance = nullptr;
  COHORT_DETAIL_TRY(find(conv, instance));
  return instance->plan(conv, out);
}

std::size_t workspace_bytes(const Conv& conv) {
  ConvPlan planned{};
  return plan(conv, planned) ? planned.workspace_bytes : 0;
}

Status run(const Conv& conv, Workspace workspace, void* stream) {
  const ConvInstance* instance = nullptr;
  COHORT_DETAIL_TRY(find(conv, instance));
  return instance->run(conv, workspace, stream);
}

}  // namespace cohort::precompiled
