// A lane's adjacent values, held as the 32-bit words that memory has them in. Compilers give each
// element of a 16-bit array a register of its own once a branch touches it; words stay packed.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/device.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

template <int count>
using Words = Vector<std::uint32_t, count>;

/// `count` words from word `first` on.
template <int count, int total>
COHORT_DEVICE Words<count> slice(const Words<total>& words, int first) {
  Words<count> part;
  COHORT_UNROLL
  for (int i = 0; i < count; ++i) part[i] = words[first + i];
  return part;
}

/// N values of type f16, bf16 or float.
template <class T, int N>
struct Packed {
  static constexpr int size = N;
  static constexpr int word_count = N * static_cast<int>(sizeof(T)) / 4;

  Words<word_count> words;

  COHORT_DEVICE float operator[](int i) const {
    if constexpr (sizeof(T) == 4) {
      return bit_cast<float>(words[i]);
    } else if constexpr (std::is_same_v<T, bf16>) {
      return bit_cast<float>(i % 2 == 0 ? words[i / 2] << 16U : words[i / 2] & 0xffff0000U);
    } else {
      return widen(bit_cast<T>(static_cast<std::uint16_t>(words[i / 2] >> (i % 2 * 16))));
    }
  }

  /// Sets values i and i + 1, for an even i, to the nearest that T has.
  COHORT_DEVICE void set_pair(int i, float first, float second) {
    if constexpr (sizeof(T) == 4) {
      words[i] = bit_cast<std::uint32_t>(first);
      words[i + 1] = bit_cast<std::uint32_t>(second);
    } else {
      words[i / 2] = bit_cast<std::uint32_t>(narrow_pair<T>(first, second));
    }
  }
};

/// `address` must be a multiple of the size, or of 16.
template <int count>
COHORT_DEVICE Words<count> load_words(const void* address) {
  constexpr int width = min(count, 4);
  Words<count> words;
  COHORT_UNROLL
  for (int i = 0; i < count / width; ++i) {
    const Words<width> part = global_load(static_cast<const Words<width>*>(address) + i);
    COHORT_UNROLL
    for (int j = 0; j < width; ++j) words[(i * width) + j] = part[j];
  }
  return words;
}

template <int count>
COHORT_DEVICE void store_words(void* address, const Words<count>& words) {
  constexpr int width = min(count, 4);
  COHORT_UNROLL
  for (int i = 0; i < count / width; ++i) {
    global_store(static_cast<Words<width>*>(address) + i, slice<width>(words, i * width));
  }
}

/// Loads the first `units` values, at least one, singly. The rest are zero.
template <int count, class Unit>
COHORT_DEVICE Words<count> load_units(const Unit* address, int units) {
  constexpr int per_word = 4 / sizeof(Unit);
  Words<count> words{};
  COHORT_UNROLL
  for (int i = 0; i < count * per_word; ++i) {
    // Reading the last value again needs no branch, so all loads are in flight together.
    const std::uint32_t unit = bit_cast<Word<Unit>>(global_load(address + min(i, units - 1)));
    words[i / per_word] |= (i < units ? unit : 0) << (i % per_word * (32 / per_word));
  }
  return words;
}

template <class Unit, int count>
COHORT_DEVICE void store_units(Unit* address, const Words<count>& words, int units) {
  constexpr int per_word = 4 / sizeof(Unit);
  COHORT_UNROLL
  for (int i = 0; i < count * per_word; ++i) {
    const std::uint32_t unit = words[i / per_word] >> (i % per_word * (32 / per_word));
    if (i < units) global_store(address + i, bit_cast<Unit>(static_cast<Word<Unit>>(unit)));
  }
}

}  // namespace cohort::detail
