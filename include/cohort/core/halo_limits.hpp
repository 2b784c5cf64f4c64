// Limits of the halo kernels that the tuner also needs. Plain C++.
#pragma once

namespace cohort::detail {

inline constexpr int most_halo_waves = 32;

inline constexpr int most_halo_stages = 3;

}  // namespace cohort::detail
