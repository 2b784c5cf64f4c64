// Spreads a reference's loops over the cores, since a GPU's tests mostly wait for their references.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>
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
  std::int64_t first = 0;
};

/// Among the items 0 to `count` - 1. Several threads call `is_right` at once.
template <class IsRight>
Mismatches find_mismatches(std::int64_t count, double multiply_adds, const IsRight& is_right) {
  Mismatches found{.first = count};
  std::mutex mutex;
  in_parallel_ranges(count, multiply_adds, [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t i = first; i < end; ++i) {
      if (is_right(i)) continue;
      const std::scoped_lock lock(mutex);
      found = {found.count + 1, std::min(found.first, i)};
    }
  });
  return found;
}

}  // namespace cohort::support
