// What cohort uses of rocPRIM's warp_reduce, so that a program on the emulator needs no ROCm.
#pragma once

#include <hip/hip_runtime.h>

namespace rocprim {

template <class T>
struct maximum {
  T operator()(T a, T b) const { return a < b ? b : a; }
};

/// Every lane gets the result.
template <class T, unsigned lanes, bool all_reduce>
struct warp_reduce {
  struct storage_type {};

  template <class Operation>
  void reduce(T input, T& output, storage_type& /*storage*/, Operation operation) {
    for (unsigned distance = 1; distance < lanes; distance *= 2) {
      input = operation(input, __shfl_xor(input, static_cast<int>(distance), lanes));
    }
    output = input;
  }
};

}  // namespace rocprim
