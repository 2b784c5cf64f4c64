// What cohort uses of rocPRIM's warp_scan, so that a program on the emulator needs no ROCm.
#pragma once

#include <hip/hip_runtime.h>

namespace rocprim {

template <class T, unsigned lanes>
struct warp_scan {
  struct storage_type {};

  void inclusive_scan(T input, T& output, storage_type& /*storage*/) {
    for (unsigned distance = 1; distance < lanes; distance *= 2) {
      const T below = __shfl_up(input, distance, lanes);
      if (__lane_id() % lanes >= distance) input += below;
    }
    output = input;
  }
};

}  // namespace rocprim
