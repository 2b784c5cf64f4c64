#pragma once

#include <cstdint>

#include "cohort/core/macros.hpp"

namespace cohort {

enum class Target : std::uint8_t { gfx942, gfx950, gfx1250, sm_90 };

constexpr const char* name(Target target) {
  constexpr const char* names[] = {"gfx942", "gfx950", "gfx1250", "sm_90"};
  return names[static_cast<int>(target)];
}

namespace detail {

COHORT_HOST_DEVICE constexpr int wave_size(Target target) {
  return target == Target::gfx942 || target == Target::gfx950 ? 64 : 32;
}

/// The shared memory (LDS) that one block may use.
COHORT_HOST_DEVICE constexpr int shared_capacity(Target target) {
  constexpr int kibibytes[] = {64, 160, 320, 227};
  return kibibytes[static_cast<int>(target)] * 1024;
}

/// What is set aside for each block but the first, which `shared_capacity` allows for.
constexpr int reserved_shared_bytes(Target target) { return target == Target::sm_90 ? 1024 : 0; }

/// The blocks that fit one compute unit's shared memory, if each uses `bytes`.
constexpr int blocks_that_fit(Target target, int bytes) {
  const int reserved = reserved_shared_bytes(target);
  return (shared_capacity(target) + reserved) / (bytes + reserved);
}

}  // namespace detail
}  // namespace cohort
