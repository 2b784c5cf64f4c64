#pragma once

#include "cohort/tile/load/loader.hpp"
#include "cohort/tile/stage.hpp"

namespace cohort::detail {

/// One operand's loader, and its ring buffer of `slots` K steps in shared memory from `base` on.
template <class Side, int base, int slots, int step_depth>
class Ring {
 public:
  static constexpr bool is_copied = Side::arrival == Arrival::copies;
  /// The prefetch distance: a step is issued this many steps before it is multiplied.
  static constexpr int ahead = is_copied ? slots - 1 : 1;
  static constexpr int end = base + (slots * Side::Tile::bytes);
  static_assert(ahead > 0, "loads that go straight to shared memory need at least two stages");

  /// The copies that a wave has in flight for later steps while it waits for one.
  static constexpr int later_copies = [] {
    if constexpr (is_copied) return (ahead - 1) * Side::copies;
    return 0;
  }();

  COHORT_DEVICE Ring() : loader_(thread_index()) {}

  template <class View>
  COHORT_DEVICE void begin(const View& view) {
    loader_.begin(view);
  }

  COHORT_DEVICE void issue(int step) {
    loader_.issue(step * step_depth, offset(write_slot_));
    write_slot_ = next(write_slot_);
  }

  COHORT_DEVICE void await_first() {
    if constexpr (requires { loader_.await_first(); }) loader_.await_first();
  }

  COHORT_DEVICE void commit() {
    if constexpr (!is_copied) loader_.commit(offset(read_slot_));
  }

  /// The oldest step. Its slot may be filled again after the next barrier.
  COHORT_DEVICE Loaded<Side> take() {
    const int slot = read_slot_;
    read_slot_ = next(slot);
    return {&loader_, offset(slot)};
  }

 private:
  COHORT_DEVICE static int offset(int slot) { return base + (slot * Side::Tile::bytes); }
  COHORT_DEVICE static int next(int slot) { return slots == 1 || slot + 1 == slots ? 0 : slot + 1; }

  Side loader_;
  int write_slot_ = 0;
  int read_slot_ = 0;
};

}  // namespace cohort::detail
