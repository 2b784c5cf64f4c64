// Seeded random data that is the same with every compiler and standard library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <vector>

#include "support/element.hpp"

namespace cohort::support {

/// SplitMix64.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  /// Both ends included.
  std::int64_t between(std::int64_t least, std::int64_t most);
  bool one_in(std::int64_t times) { return between(1, times) == 1; }
  /// Close to a standard normal variable, and never beyond 3.5.
  double normal();

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits() % choices.size()];
  }

 private:
  std::uint64_t state_;
};

/// `Random::normal` values, each rounded to `type`.
std::vector<double> random_values(ElementType type, std::size_t count, std::uint64_t seed);

/// Fills device memory at copy speed by repeating a block of `random_values`. The block's length
/// is a large prime, so that rows and tiles still differ from each other.
void fill_random(void* device_memory, ElementType type, std::size_t count, std::uint64_t seed);
/// The same with a block of what `draw` returns.
void fill_drawn(void* device_memory, ElementType type, std::size_t count,
                const std::function<double()>& draw);

}  // namespace cohort::support
