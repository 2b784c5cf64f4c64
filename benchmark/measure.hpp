// The method of timing. peers/timing.py follows the same one.
#pragma once

#include <string>

#include "benchmark/case.hpp"

namespace cohort::bench {

struct Measurement {
  /// Of one call.
  double microseconds = 0;
  int sets = 0;
  std::string plan;
};

/// The median replay of a graph that walks enough data sets to exceed the L2 several times.
/// Throws if the output is wrong.
Measurement measure(const Case& benchmark);

/// Bytes read and written in a second by the runtime's copy within the device.
double measure_copy_bandwidth();

}  // namespace cohort::bench
