// The kinds of line that cohort_conv takes.
#pragma once

#include <vector>

#include "command_line/conv/command.hpp"
#include "support/options.hpp"

namespace cohort::harness {

struct Dialect {
  /// The program whose lines these are.
  const char* name;
  /// Every flag in that program's source.
  std::vector<support::Option> (*flags)();
  /// Reads the flags, and takes the line's other words.
  ConvCommand (*read)(support::Options& options);
};

extern const Dialect miopen_dialect;
extern const Dialect ck_profiler_dialect;
extern const Dialect ck_tile_dialect;
extern const Dialect cutlass_dialect;

/// Sets the splits from `key`, if the line gives it. CK's `all` and -1 leave the choice to cohort.
void read_splits(const support::Options& options, const std::string& key, ConvCommand& command);

}  // namespace cohort::harness
