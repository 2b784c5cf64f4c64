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

/// sm_90 sets this much aside for each block but the first, which `shared_capacity` allows for.
inline constexpr int reserved_shared_bytes = 1024;

/// The blocks that fit one compute unit's shared memory, if each uses `bytes`.
constexpr int blocks_that_fit(Target target, int bytes) {
  return (shared_capacity(target) + reserved_shared_bytes) / (bytes + reserved_shared_bytes);
}

}  // namespace detail
}  // namespace cohort
