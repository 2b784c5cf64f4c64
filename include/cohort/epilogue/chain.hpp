#pragma once

#include <type_traits>

#include "cohort/epilogue/vendor.hpp"

namespace cohort::detail {

struct NoTransform {
  template <class Output, class Accumulators>
  COHORT_DEVICE static void apply(const Output& /*output*/, const Accumulators& /*acc*/) {}
};

/// What happens to a finished tile: a Transform of a wave's accumulators, then a Store, which
/// applies the output view's functor to each value and rounds it.
///
/// Transform::apply(output, acc) may read or change the accumulators. If it returns others, those
/// are stored.
template <class Problem, class Transform = NoTransform,
          class Store = DefaultStore<typename Problem::Output>>
class EpilogueChain {
 public:
  static constexpr int wave_bytes = Store::wave_bytes;

  struct Destination {
    typename Problem::Output output;
    int item;
  };

  /// `partials` lies in the kernel's parameters.
  COHORT_DEVICE EpilogueChain(const Partials& partials, int shared_offset)
      : partials_(partials), shared_offset_(shared_offset) {}

  /// What `store` needs of the current item, so that the scheduler can move on before it.
  template <class Scheduler>
  COHORT_DEVICE static Destination destination(const Scheduler& work) {
    return {work.problem().output(), work.item()};
  }

  /// `wave` is the index among the waves that hold accumulators.
  template <class Accumulators>
  COHORT_DEVICE void store(const Destination& to, Accumulators& acc, int wave) const {
    const StorePlace place{partials_, to.item, shared_offset_ + (wave * wave_bytes)};
    if constexpr (std::is_void_v<decltype(Transform::apply(to.output, acc))>) {
      Transform::apply(to.output, acc);
      Store::store(to.output, acc, place);
    } else {
      Store::store(to.output, Transform::apply(to.output, acc), place);
    }
  }

 private:
  const Partials& partials_;
  int shared_offset_;
};

}  // namespace cohort::detail
