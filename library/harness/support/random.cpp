#include "support/random.hpp"

#include <algorithm>
#include <numbers>

#include "support/device.hpp"

namespace cohort::support {

std::uint64_t Random::bits() {
  state_ += 0x9e3779b97f4a7c15U;
  std::uint64_t mixed = (state_ ^ (state_ >> 30U)) * 0xbf58476d1ce4e5b9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
  return mixed ^ (mixed >> 31U);
}

std::int64_t Random::between(std::int64_t least, std::int64_t most) {
  return least + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(most - least + 1));
}

double Random::normal() {
  // Four uniform values sum to a variance of 1/3. They overlap in one word, led by different bits.
  const std::uint64_t word = bits();
  double sum = 0;
  for (unsigned shift = 0; shift < 64; shift += 16) {
    sum += static_cast<double>(static_cast<std::int64_t>(word << shift)) * 0x1p-64;
  }
  return sum * std::numbers::sqrt3;
}

std::vector<double> random_values(ElementType type, std::size_t count, std::uint64_t seed) {
  Random random(seed);
  std::vector<double> values(count);
  for (double& value : values) value = round_to(type, random.normal());
  return values;
}

void fill_random(void* device_memory, ElementType type, std::size_t count, std::uint64_t seed) {
  Random random(seed);
  fill_drawn(device_memory, type, count, [&] { return random.normal(); });
}

void fill_drawn(void* device_memory, ElementType type, std::size_t count,
                const std::function<double()>& draw) {
  constexpr std::size_t period = 262139;
  const std::size_t size = size_of(type);
  std::vector<std::byte> block(std::min(count, period) * size);
  for (std::size_t at = 0; at < block.size(); at += size) store(type, draw(), &block[at]);

  auto* memory = static_cast<std::byte*>(device_memory);
  copy_to_device(memory, block.data(), block.size());
  const std::size_t bytes = count * size;
  for (std::size_t filled = block.size(); filled < bytes; filled *= 2) {
    copy_on_device(memory + filled, memory, std::min(filled, bytes - filled));
  }
}

}  // namespace cohort::support
