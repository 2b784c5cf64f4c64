#include "benchmark/measure.hpp"

#include <algorithm>
#include <cmath>

#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::bench {
namespace {

int sets_for(double bytes) {
  constexpr double bytes_to_walk = 300e6;
  if (support::is_emulator()) return 2;
  return static_cast<int>(std::clamp(std::ceil(bytes_to_walk / std::max(bytes, 1.0)), 2.0, 24.0));
}

double median_us(const support::DeviceStream& stream, const std::function<void()>& enqueue,
                 double enough_us = std::numeric_limits<double>::infinity()) {
  // Short work is timed behind an untimed copy of itself, which hides the host's latency.
  constexpr double short_us = 1000;
  enqueue();
  const double first_us = stream.time_us(enqueue);
  if (first_us > enough_us) return first_us;
  const bool is_short = first_us < short_us;
  std::vector<double> times(support::is_emulator() ? 1 : 11);
  for (double& time : times) {
    if (is_short) enqueue();
    time = stream.time_us(enqueue);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

Measurement measure(const Case& benchmark, double enough_us) {
  const int count = sets_for(benchmark.bytes);
  std::vector<std::unique_ptr<DataSet>> sets(count);
  for (int i = 0; i < count; ++i) sets[i] = benchmark.make_set(i + 1);
  support::synchronize();

  const support::DeviceStream stream;
  sets.front()->enqueue(stream);
  stream.synchronize();
  const support::Graph graph(stream, [&] {
    for (const auto& set : sets) set->enqueue(stream);
  });
  graph.replay(stream);
  stream.synchronize();
  // Only the graph has written the last set.
  if (const std::string wrong = sets.back()->check(); !wrong.empty()) {
    support::fail("wrong output: ", wrong);
  }
  return {median_us(
              stream, [&] { graph.replay(stream); }, enough_us * count) /
              count,
          count, sets.front()->describe_plan()};
}

double measure_copy_bandwidth() {
  constexpr int copies = 4;
  const std::size_t bytes = std::size_t{1} << (support::is_emulator() ? 20 : 30);
  const support::DeviceBuffer from(bytes, {.guarded = false});
  const support::DeviceBuffer to(bytes, {.guarded = false});
  support::fill_random(from.data(), support::ElementType::bf16, bytes / 2, 1);
  support::synchronize();
  const support::DeviceStream stream;
  const double microseconds = median_us(stream, [&] {
    for (int i = 0; i < copies; ++i) stream.enqueue_copy(to.data(), from.data(), bytes);
  });
  return 2e6 * copies * static_cast<double>(bytes) / microseconds;
}

}  // namespace cohort::bench
