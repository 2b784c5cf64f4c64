// Reads a workloads file, whose format docs/benchmarking.md describes.
#pragma once

#include <string>
#include <vector>

#include "benchmark/case.hpp"

namespace cohort::bench {

/// Throws an Error unless the file maps operators to lists of named entries.
Json read_workloads(const std::string& path);

/// An entry that cannot be set up becomes a case that says why, so that the others still run.
std::vector<Case> cases_of(const std::string& family, const Json& workload);

}  // namespace cohort::bench
