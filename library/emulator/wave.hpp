// A wave's lanes run one after another, each up to the next step that they take together.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <deque>
#include <vector>

#include "device.hpp"

namespace cohort::emulator::detail {

using LaneMask = std::uint64_t;

inline int first_lane(LaneMask lanes) { return std::countr_zero(lanes); }
inline bool has_lane(LaneMask lanes, int lane) { return (lanes >> lane & 1) != 0; }

struct Wave;

struct Step {
  // Lanes that have diverged take their steps in this order, so that they meet again.
  enum Kind : std::uint8_t {
    aside,       // Fences and sleeps.
    issue,       // Starts an asynchronous copy.
    exchange,    // Reads other lanes' registers.
    wait,        // Waits on a counter.
    barrier,     // Needs every lane that the wave has.
    whole_wave,  // Needs 32 or 64 lanes.
  };

  const char* name;
  Kind kind;
  void (*run)(Wave& wave, LaneMask active);
};

// Where a lane is waiting. Lanes with equal steps, lines and variants take the step together.
struct Arrival {
  const Step* step;
  int line;
  int variant;
  void* operands;

  bool meets(const Arrival& other) const {
    return step == other.step && line == other.line && variant == other.variant;
  }
};

// An asynchronous copy between its issue and its wait.
struct Copy {
  struct Piece {
    std::uint32_t offset;
    std::uint32_t bytes;
    std::byte* destination;  // In global memory; null for a load.
  };
  std::vector<Piece> pieces;
  std::vector<std::byte> loaded;
  bool reaches_memory = false;  // Of a direct-to-LDS load: whether any lane is in range.
};

// How far a wave had come when it reached a barrier.
struct Progress {
  std::uint32_t clock = 0;
  std::uint32_t lds_retired = 0;
};

struct Wave {
  int index = 0;
  LaneMask lanes = 0;     // Those that the block has.
  LaneMask live = 0;      // Those that have not returned.
  LaneMask runnable = 0;  // Those yet to run before the next step.
  std::array<Arrival, max_wave_size> arrivals{};

  std::uint32_t clock = 1;        // Advances with every step.
  std::uint32_t lds_retired = 0;  // LDS instructions up to this clock have been waited for.
  std::array<Progress, max_waves> seen{};  // Every wave's, as of the last barrier passed.

  std::uint32_t barriers_passed = 0;
  bool signalled = false;  // Has arrived at a barrier that it has not passed.
  bool blocked = false;
  bool yielding = false;

  std::deque<Copy> direct_loads;
  std::deque<Copy> tensor_copies;
  std::deque<Copy> async_copies;

  template <class T>
  T& operands(int lane) const {
    return *static_cast<T*>(arrivals[lane].operands);
  }
  int variant(LaneMask active) const { return arrivals[first_lane(active)].variant; }
};

}  // namespace cohort::emulator::detail
