// Whether two strided tensors share memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <span>
#include <string_view>

#include "cohort/core/math.hpp"
#include "cohort/core/status.hpp"

namespace cohort::detail {

/// The bytes that a tensor's elements occupy. Strides count elements and may be 0 or make the
/// tensor overlap itself; check first that none is negative and that each spans at most max_span.
/// A null tensor, or one with an axis of size 0, occupies nothing.
class Footprint {
 public:
  static constexpr int max_axes = 7;

  struct Axis {
    std::int64_t size;
    std::int64_t stride;
    bool operator==(const Axis&) const = default;
  };

  Footprint() = default;

  /// One element, until axes are added. With `element_bytes` of any size, a plain range of bytes.
  Footprint(const void* data, std::int64_t element_bytes)
      : begin_(reinterpret_cast<std::uintptr_t>(data)),
        span_(data == nullptr ? 0 : element_bytes),
        element_bytes_(element_bytes) {}

  template <class T>
  Footprint(const T* data, std::initializer_list<Axis> axes) : Footprint(data, sizeof(T)) {
    for (const Axis& axis : axes) add_axis(axis.size, axis.stride);
  }

  /// In any order, and at most max_axes times.
  void add_axis(std::int64_t size, std::int64_t stride) {
    if (size <= 0) span_ = 0;
    if (span_ == 0 || size == 1) return;
    axes_[rank_++] = {size, stride};
    span_ += (size - 1) * stride * element_bytes_;
  }

  [[nodiscard]] bool empty() const { return span_ == 0; }
  [[nodiscard]] std::uintptr_t begin() const { return begin_; }
  /// Past the last byte.
  [[nodiscard]] std::uintptr_t end() const { return begin_ + span_; }
  [[nodiscard]] std::int64_t element_bytes() const { return element_bytes_; }
  /// Only the axes of a size above 1.
  [[nodiscard]] std::span<const Axis> axes() const { return {axes_.data(), rank_}; }

  /// The same index gives the same element in both, as when a residual is the output.
  bool operator==(const Footprint& other) const {
    return begin_ == other.begin_ && span_ == other.span_ &&
           element_bytes_ == other.element_bytes_ && std::ranges::equal(axes(), other.axes());
  }

 private:
  std::uintptr_t begin_ = 0;
  std::int64_t span_ = 0;
  std::int64_t element_bytes_ = 0;
  std::size_t rank_ = 0;
  std::array<Axis, max_axes> axes_;
};

/// Counting a's bytes up from its first and b's down from its last, they share one if the two
/// offsets add up to the distance between those ends. So this looks for a count of each stride of
/// either that gives that sum. The problem is NP-hard, hence the limit on steps, but views of one
/// array need only a few.
class SharedByteSearch {
 public:
  SharedByteSearch(const Footprint& a, const Footprint& b)
      : distance_(static_cast<std::int64_t>(b.end() - 1 - a.begin())) {
    for (const Footprint* tensor : {&a, &b}) {
      add(1, tensor->element_bytes() - 1);
      for (const Footprint::Axis& axis : tensor->axes()) {
        add(axis.stride * tensor->element_bytes(), axis.size - 1);
      }
    }
    merge();
  }

  bool finds_one() { return reaches(distance_, count_ - 1); }

 private:
  static constexpr int max_steps = 4096;

  struct Term {
    std::int64_t stride;
    std::int64_t most;  ///< Counts go from 0 to this.
    /// The largest sum of this term and all finer ones, and what divides all their sums.
    std::int64_t reach = 0;
    std::int64_t divisor = 0;
  };

  /// Keeps the terms sorted by stride.
  void add(std::int64_t stride, std::int64_t most) {
    if (stride == 0 || most == 0) return;
    int place = count_++;
    for (; place > 0 && terms_[place - 1].stride > stride; --place) {
      terms_[place] = terms_[place - 1];
    }
    terms_[place] = {stride, most};
  }

  /// Shortens the search: folds a term into a finer one that spans its stride without gaps.
  void merge() {
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Term term = terms_[i];
      Term* finer = kept == 0 ? nullptr : &terms_[kept - 1];
      if (finer != nullptr && term.stride <= finer->stride * (finer->most + 1) &&
          term.stride % finer->stride == 0) {
        finer->most += term.stride / finer->stride * term.most;
        finer->reach += term.stride * term.most;
      } else {
        terms_[kept++] = {term.stride, term.most,
                          (term.stride * term.most) + (finer == nullptr ? 0 : finer->reach),
                          std::gcd(term.stride, finer == nullptr ? 0 : finer->divisor)};
      }
    }
    count_ = kept;
  }

  /// Whether the terms from 0 to `last` can add up to `sum`.
  bool reaches(std::int64_t sum, int last) {
    if (last < 0) return sum == 0;
    const Term& term = terms_[last];
    if (sum % term.divisor != 0) return false;
    const std::int64_t finer_reach = term.reach - (term.stride * term.most);
    for (std::int64_t count = min(term.most, sum / term.stride); count >= 0; --count) {
      const std::int64_t rest = sum - (count * term.stride);
      if (rest > finer_reach || ++steps_ > max_steps) return false;
      if (reaches(rest, last - 1)) return true;
    }
    return false;
  }

  std::int64_t distance_;
  std::array<Term, 2 * (Footprint::max_axes + 1)> terms_{};
  int count_ = 0;
  int steps_ = 0;
};

/// Out of line, so that the usual case stays two comparisons.
__attribute__((noinline)) inline bool interleaved_overlap(const Footprint& a, const Footprint& b) {
  return a.begin() == b.begin() || SharedByteSearch(a, b).finds_one();
}

/// True only if they do share a byte. Tensors too tangled to decide count as disjoint.
inline bool overlap(const Footprint& a, const Footprint& b) {
  if (a.end() <= b.begin() || b.end() <= a.begin() || a.empty() || b.empty()) return false;
  return interleaved_overlap(a, b);
}

/// `written` is an output or the workspace, and `other` anything else that the call touches.
inline Status check_disjoint(const Footprint& written, std::string_view written_name,
                             const Footprint& other, std::string_view other_name) {
  if (!overlap(written, other)) return {};
  return invalid(written_name, " = ", written.begin(), ": is written, so it must not overlap ",
                 other_name, " = ", other.begin());
}

struct NamedFootprint {
  std::string_view name;
  Footprint memory;
};

/// Each of `written` against the others, and against each of `read`.
inline Status check_disjoint(std::initializer_list<NamedFootprint> written,
                             std::initializer_list<NamedFootprint> read) {
  for (const NamedFootprint* one = written.begin(); one != written.end(); ++one) {
    for (const std::span others : {std::span(one + 1, written.end()), std::span(read)}) {
      for (const NamedFootprint& other : others) {
        COHORT_DETAIL_TRY(check_disjoint(one->memory, one->name, other.memory, other.name));
      }
    }
  }
  return {};
}

}  // namespace cohort::detail
