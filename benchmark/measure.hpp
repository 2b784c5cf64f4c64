// The method of timing. peers/timing.py follows the same one.
#pragma once

#include <limits>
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
/// Throws if the output is wrong. A call slower than `enough_us` is timed by one replay.
Measurement measure(const Case& benchmark,
                    double enough_us = std::numeric_limits<double>::infinity());

/// Bytes read and written in a second by the runtime's copy within the device.
double measure_copy_bandwidth();

}  // namespace cohort::bench
