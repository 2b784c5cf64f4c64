#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cohort/conv_instances.hpp"

namespace cohort::precompiled::detail {

/// Forward and backward-data share their kernels, and so a source.
enum class ConvKernels : std::uint8_t { data, weight };

/// One source's entry points.
struct ConvInstance {
  ConvKernels op;
  ImageLayout layout;
  Type type;
  std::vector<Config> (*configs)();
  Status (*plan)(const Conv&, ConvPlan&);
  Status (*run)(const Conv&, Workspace, void* stream);
};

/// Defined in instantiate.hpp, and compiled in the source made from instance.hip.in.
template <ConvKernels op, ImageLayout layout, Type type>
ConvInstance instance();

/// Defined in the source made from instances.cpp.in.
std::span<const ConvInstance> instances();

}  // namespace cohort::precompiled::detail
