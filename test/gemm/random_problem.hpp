#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "support/random.hpp"
#include "test/gemm/harness.hpp"

namespace cohort::test {

enum class Alignment : std::uint8_t {
  full,     ///< Pointers, strides and extents are multiples of 16 bytes.
  strides,  ///< Pointers and strides are, so that a 16-byte access can end in a gap.
  none,
};

inline constexpr std::array every_alignment{Alignment::full, Alignment::strides, Alignment::none};

/// Draws everything but the kind and the mode. Sizes suit the device: small on the emulator.
GemmProblem random_problem(const GemmKind& kind, GemmMode mode, Alignment alignment,
                           support::Random& random);

/// The scales that either side of such a kind may have, none included.
std::vector<std::optional<ScaleFormat>> scale_formats_of(const GemmKind& kind);

/// Gives every matrix a stride that is a multiple of `multiple`, with at least `gap` to spare.
void pad_strides(GemmProblem& problem, std::int64_t multiple, std::int64_t gap);

}  // namespace cohort::test
