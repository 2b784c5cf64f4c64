// The counters of control.hpp.
#pragma once

#include <array>
#include <vector>

#include "wave.hpp"

namespace cohort::emulator::detail {

struct LdsUse {
  enum Kind : std::uint8_t { read, write, transposing_read };

  std::uint32_t offset;
  int bytes;
  Kind kind;
};

class Tally {
 public:
  // This host thread's, or null if it is not counting.
  static Tally* active();

  void log(int lane, LdsUse use) { uses_[lane].push_back(use); }

  // Takes every lane's n-th access since the last step as one instruction of the wave.
  void close_step();

  Counters counters;

 private:
  std::array<std::vector<LdsUse>, max_wave_size> uses_;
};

}  // namespace cohort::emulator::detail
