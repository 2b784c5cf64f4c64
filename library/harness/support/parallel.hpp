// Spreads a reference's loops over the cores, since a GPU's tests mostly wait for their references.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace cohort::support {

/// `multiply_adds` is the cost of all tasks. They must not throw.
template <class Task>
void in_parallel(std::int64_t tasks, double multiply_adds, const Task& task) {
  constexpr double worth_a_thread = 2e6;
  static const unsigned cores = std::min(std::thread::hardware_concurrency(), 16U);
  const double threads = std::min<double>(cores, multiply_adds / worth_a_thread);
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    for (std::int64_t i = next++; i < tasks; i = next++) task(i);
  };
  std::vector<std::jthread> others;
  while (std::ssize(others) + 2 <= threads) others.emplace_back(work);
  work();
}

/// Calls `task(first, end)` for a few hundred ranges that together hold 0 to `count` - 1.
template <class Task>
void in_parallel_ranges(std::int64_t count, double multiply_adds, const Task& task) {
  constexpr std::int64_t most_ranges = 256;
  const std::int64_t length = (count / most_ranges) + 1;
  in_parallel((count + length - 1) / length, multiply_adds,
              [&](std::int64_t i) { task(i * length, std::min((i + 1) * length, count)); });
}

struct Mismatches {
  std::int64_t count = 0;
  std::string first;
};

/// Among the items 0 to `count` - 1. `mismatch(i)` describes one that is wrong, and is otherwise
/// empty. Several threads call it at once.
template <class Mismatch>
Mismatches find_mismatches(std::int64_t count, double multiply_adds, const Mismatch& mismatch) {
  Mismatches found;
  std::int64_t earliest = count;
  std::mutex mutex;
  in_parallel_ranges(count, multiply_adds, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) {
      std::string description = mismatch(i);
      if (description.empty()) continue;
      const std::scoped_lock lock(mutex);
      ++found.count;
      if (i > earliest) continue;
      earliest = i;
      found.first = std::move(description);
    }
  });
  return found;
}

}  // namespace cohort::support
