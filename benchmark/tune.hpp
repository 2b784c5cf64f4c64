// Times every kernel that fits each row. tune.py makes a tuning file of the times.
#pragma once

#include <cstdint>
#include <vector>

#include "benchmark/case.hpp"

namespace cohort::bench {

/// Prints the lines of JSON that worker.py reads, leaving out the first `skip` cases. False if one
/// failed.
bool tune(const std::vector<Case>& rows, std::int64_t skip);

}  // namespace cohort::bench
