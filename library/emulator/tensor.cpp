// gfx1250's tensor data mover.
#include <algorithm>
#include <cstring>
#include <hip/emulator/memory.hpp>

#include "block.hpp"

namespace cohort::emulator::detail {
namespace {

constexpr int max_rank = 5;
constexpr std::size_t max_in_flight = 3;
constexpr std::uint64_t deadlocking_bytes = 64 << 10;

// Bits high:low of a descriptor group.
template <class Group>
std::uint64_t field(const Group& group, int high, int low) {
  std::uint64_t value = 0;
  for (int bit = high; bit >= low; --bit) value = value << 1 | (group[bit / 32] >> bit % 32 & 1);
  return value;
}

struct Tile {
  std::uint64_t lds;
  std::uint64_t global;
  std::uint64_t element_bytes;
  std::uint64_t pad_interval = 0;  // In bytes; 0 without padding.
  std::uint64_t pad_amount = 0;
  std::array<std::uint64_t, max_rank> size;    // 0 where a dimension is unused.
  std::array<std::uint64_t, max_rank> extent;  // What is left of the tensor.
  std::array<std::uint64_t, max_rank> stride;
  std::vector<std::uint64_t> gathered_rows = {};

  std::uint64_t row_bytes() const { return size[0] * element_bytes; }
  std::uint64_t rows() const {
    std::uint64_t count = 1;
    for (int dim = 1; dim < max_rank; ++dim) count *= std::max<std::uint64_t>(size[dim], 1);
    return count;
  }
};

void read_gather_indices(const TensorDescriptor& descriptor, Tile& tile) {
  const int bits = field(descriptor.group0, 30, 30) != 0 ? 32 : 16;
  if (tile.size[1] == 0 || tile.size[1] * bits > 256)
    fail("TDM gathers 1 to %d rows, not %zu", 256 / bits, tile.size[1]);
  for (int bit = 0; bit < static_cast<int>(tile.size[1]) * bits; bit += bits) {
    const auto& group = bit < 128 ? descriptor.group2 : descriptor.group3;
    tile.gathered_rows.push_back(field(group, bit % 128 + bits - 1, bit % 128));
  }
  if (!std::is_sorted(tile.gathered_rows.begin(), tile.gathered_rows.end()))
    fail("TDM's bounds are unverified for gather indices that decrease");
  tile.size[2] = tile.size[3] = tile.size[4] = 0;
}

Tile decode(const TensorDescriptor& descriptor, bool store) {
  const auto& [g1, g0, g2, g3] = descriptor;
  if (field(g0, 29, 0) != 1 || field(g0, 127, 121) != 0b1000000)
    fail("malformed TDM descriptor: its count must be 1, its type 2 and its reserved bits 0");
  if (field(g1, 15, 0) != 0) fail("a TDM workgroup mask outside a cluster may hang");
  if (field(g1, 19, 18) != 0) fail("TDM's LDS barrier and iteration are not emulated");
  Tile tile{.lds = field(g0, 63, 32),
            .global = field(g0, 120, 64),
            .element_bytes = std::uint64_t{1} << field(g1, 17, 16),
            .size = {field(g1, 127, 112), field(g1, 143, 128), field(g1, 159, 144),
                     field(g2, 127, 112), field(g3, 95, 80)},
            .extent = {field(g1, 79, 48), field(g1, 111, 80), field(g2, 31, 0), field(g2, 63, 32),
                       field(g3, 79, 48)},
            .stride = {1, field(g1, 207, 160), field(g1, 255, 208), field(g2, 111, 64),
                       field(g3, 47, 0)}};
  if (field(g0, 31, 31) != 0) read_gather_indices(descriptor, tile);
  if (tile.size[0] == 0) fail("a TDM tile with tile_dim0 = 0 is unverified");
  if (field(g1, 20, 20) != 0 && !store) {
    if (field(g1, 31, 22) == 0) fail("TDM padding with both fields 0 is unpredictable");
    if (tile.row_bytes() % 4 != 0)
      fail("TDM pads only rows of whole dwords, not of %zu bytes", tile.row_bytes());
    tile.pad_interval = std::uint64_t{8} << field(g1, 24, 22);
    tile.pad_amount = 4 * (field(g1, 31, 25) + 1);
  }
  running->lds.check_range(tile.lds, 0, tile.element_bytes);
  if (!store && tile.rows() >= (deadlocking_bytes + tile.row_bytes() - 1) / tile.row_bytes())
    fail("a TDM load of 64 KiB or more has deadlocked hardware");
  return tile;
}

// The part of a tile's row that is inside the tensor.
struct Row {
  std::byte* address;
  std::uint64_t bytes;
};

Row locate(const Tile& tile, std::uint64_t row) {
  std::uint64_t offset = 0;
  for (int dim = 1; dim < max_rank; ++dim) {
    if (tile.size[dim] == 0) continue;
    const std::uint64_t index =
        tile.gathered_rows.empty() ? row % tile.size[dim] : tile.gathered_rows[row];
    if (index >= tile.extent[dim]) return {nullptr, 0};
    offset += index * tile.stride[dim];
    row /= tile.size[dim];
  }
  return {reinterpret_cast<std::byte*>(tile.global + offset * tile.element_bytes),
          std::min(tile.size[0], tile.extent[0]) * tile.element_bytes};
}

void load_row(const Wave& wave, Copy& copy, const Tile& tile, std::uint64_t start, Row row) {
  for (std::uint64_t done = 0; done < tile.row_bytes();) {
    std::uint64_t offset = start + done;
    std::uint64_t bytes = tile.row_bytes() - done;
    if (tile.pad_interval != 0) {
      bytes = std::min(bytes, tile.pad_interval - offset % tile.pad_interval);
      offset += offset / tile.pad_interval * tile.pad_amount;
    }
    std::byte* data = running->lds.begin_load(wave, copy, tile.lds + offset, bytes);
    if (done < row.bytes) std::memcpy(data, row.address + done, std::min(bytes, row.bytes - done));
    done += bytes;
  }
}

bool same(const TensorDescriptor& a, const TensorDescriptor& b) {
  return __builtin_reduce_or(a.group1 ^ b.group1) == 0 &&
         __builtin_reduce_or((a.group0 ^ b.group0) | (a.group2 ^ b.group2) |
                             (a.group3 ^ b.group3)) == 0;
}

void issue(Wave& wave, LaneMask active) {
  const bool store = wave.variant(active) != 0;
  const auto& descriptor = wave.operands<const TensorDescriptor>(first_lane(active));
  for_each_lane(active, [&](int lane) {
    if (!same(wave.operands<const TensorDescriptor>(lane), descriptor))
      fail("a TDM descriptor must be uniform, but lane %d has another", first_lane(active));
  });
  running->lane = first_lane(active);
  if (wave.tensor_copies.size() == max_in_flight)
    fail("more than %zu TDM operations in flight in one wave is unverified", max_in_flight);
  Copy& copy = wave.tensor_copies.emplace_back();
  if (field(descriptor.group0, 1, 0) == 0) return;
  const Tile tile = decode(descriptor, store);
  for (std::uint64_t index = 0; index < tile.rows(); ++index) {
    const Row row = locate(tile, index);
    const std::uint64_t start = index * tile.row_bytes();
    if (row.bytes != 0)
      touch_global(store ? Access::write : Access::read, row.address, row.bytes,
                   tile.element_bytes);
    if (!store) {
      load_row(wave, copy, tile, start, row);
    } else if (row.bytes != 0) {
      running->lds.begin_store(wave, copy, tile.lds + start, row.bytes, row.address);
    }
  }
}

}  // namespace

void tensor_copy(const TensorDescriptor& descriptor, bool store, int line) {
  static constexpr Step step{"TDM operation", Step::issue, issue};
  require_target(on_gfx1250, "the tensor data mover");
  join(step, line, const_cast<TensorDescriptor*>(&descriptor), store ? 1 : 0);
}

}  // namespace cohort::emulator::detail
