#include "lds.hpp"

#include <algorithm>
#include <cstring>
#include <hip/emulator/memory.hpp>

#include "block.hpp"

namespace cohort::emulator {
namespace detail {
namespace {

constexpr const char* verbs[] = {"reads", "writes"};
constexpr const char* past_verbs[] = {"read", "wrote"};

unsigned first_byte(std::uint32_t cell, unsigned bytes) {
  return cell * 16 + std::countr_zero(bytes);
}

}  // namespace

Lds::Lds() : pages_(chip.lds_bytes) {
  if (!pages_) fail("no memory for LDS");
}

Lds::~Lds() { allow_under_asan(pages_.begin(), pages_.size()); }

void Lds::reset(std::size_t bytes, int waves) {
  if (base_ == nullptr || bytes != size_) {
    size_ = bytes;
    base_ = pages_.end() - round_up(bytes, 128);
    forbid_under_asan(pages_.begin(), pages_.size());
    allow_under_asan(base_, size_);
  }
  std::memset(base_, poison, size_);
  cells_.assign(round_up(size_, cell_bytes) / cell_bytes, Cell{});
  records_.resize(std::max(records_.size(), cells_.size() * 2 * waves));
}

bool Lds::is_near(const void* pointer) const {
  return pointer >= pages_.begin() - Pages::guard_bytes &&
         pointer < pages_.end() + Pages::guard_bytes;
}

std::uint32_t Lds::offset_of(const void* pointer) const {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(pointer) - reinterpret_cast<std::uintptr_t>(base_);
  if (offset > UINT32_MAX) fail("LDS access out of bounds: %p is not in dynamic LDS", pointer);
  return offset;
}

void Lds::check_range(std::uint64_t offset, std::uint64_t bytes, std::uint32_t alignment) const {
  if (offset > size_ || bytes > size_ - offset)
    fail("LDS access out of bounds: %zu bytes at offset %zu of %zu", bytes, offset, size_);
  if ((offset & (alignment - 1)) != 0)
    fail("misaligned LDS access: offset %zu is not a multiple of %u", offset, alignment);
}

template <class Visit>
[[gnu::always_inline]] inline void Lds::for_each_cell(std::uint32_t offset, std::uint32_t bytes,
                                                      Visit visit) {
  while (bytes != 0) {
    const std::uint32_t skip = offset % cell_bytes;
    const std::uint32_t count = std::min(bytes, cell_bytes - skip);
    visit(offset / cell_bytes, static_cast<ByteMask>(((1U << count) - 1) << skip));
    offset += count;
    bytes -= count;
  }
}

inline void Lds::check_copies(Side access, Side earlier, std::uint32_t cell, ByteMask bytes) const {
  if (const unsigned overlap = cells_[cell].in_flight[earlier] & bytes)
    fail("LDS race: this lane %s offset %u while an asynchronous copy that %s it is in flight",
         verbs[access], first_byte(cell, overlap), verbs[earlier]);
}

inline void Lds::check_waves(const Wave& wave, Side access, Side earlier, std::uint32_t cell,
                             ByteMask bytes) {
  std::uint32_t& waves = cells_[cell].waves[earlier];
  for (std::uint32_t others = waves & ~(1U << wave.index); others != 0; others &= others - 1) {
    const int other = std::countr_zero(others);
    const Record& theirs = record(other, earlier, cell);
    if (theirs.settled(wave.seen[other])) {
      waves &= ~(1U << other);
    } else if (const unsigned overlap = theirs.bytes & bytes) {
      fail(
          "LDS race: this lane %s offset %u, which wave %d %s; that wave must wait for its "
          "access and then both must pass a barrier",
          verbs[access], first_byte(cell, overlap), other, past_verbs[earlier]);
    }
  }
}

inline void Lds::check_lanes(const Wave& wave, int lane, Side access, std::uint32_t cell,
                             ByteMask bytes) {
  const Side earlier = access == reads ? writes : reads;
  if (!has_lane(cells_[cell].waves[earlier], wave.index)) return;
  const Record& ours = record(wave.index, earlier, cell);
  if (ours.clock == wave.clock && ours.lane != lane && (ours.recent & bytes) != 0)
    fail(
        "LDS race: this lane %s offset %u, which another lane of its wave %s, with no "
        "wave_barrier or wait between",
        verbs[access], first_byte(cell, ours.recent & bytes), past_verbs[earlier]);
}

// gfx1250's copies are not ordered against the issuing wave's own LDS instructions.
inline void Lds::check_retired(const Wave& wave, Side earlier, std::uint32_t cell, ByteMask bytes) {
  if (!is_gfx1250() || !has_lane(cells_[cell].waves[earlier], wave.index)) return;
  const Record& ours = record(wave.index, earlier, cell);
  if (!ours.copied && ours.clock > wave.lds_retired && (ours.bytes & bytes) != 0)
    fail("LDS race: an asynchronous copy uses offset %u, which this wave %s, before s_wait_dscnt",
         first_byte(cell, ours.bytes & bytes), past_verbs[earlier]);
}

inline void Lds::note(const Wave& wave, int lane, Side side, std::uint32_t cell, ByteMask bytes,
                      bool copied) {
  std::uint32_t& waves = cells_[cell].waves[side];
  Record& ours = record(wave.index, side, cell);
  ByteMask all = bytes;
  ByteMask recent = copied ? 0 : bytes;
  if (has_lane(waves, wave.index) && !ours.settled(wave.seen[wave.index])) {
    all |= ours.bytes;
    if (ours.clock == wave.clock) recent |= ours.recent;
  }
  waves |= 1U << wave.index;
  ours = {wave.clock, all, recent, static_cast<std::uint8_t>(lane), copied};
}

void Lds::read(const Wave& wave, int lane, void* to, std::uint32_t offset, int bytes) {
  check_range(offset, bytes, natural_alignment(bytes));
  for_each_cell(offset, bytes, [&](std::uint32_t cell, ByteMask mask) {
    check_copies(reads, writes, cell, mask);
    check_waves(wave, reads, writes, cell, mask);
    check_lanes(wave, lane, reads, cell, mask);
    note(wave, lane, reads, cell, mask, false);
  });
  copy_access(to, base_ + offset, bytes);
}

void Lds::write(const Wave& wave, int lane, std::uint32_t offset, const void* from, int bytes) {
  check_range(offset, bytes, natural_alignment(bytes));
  for_each_cell(offset, bytes, [&](std::uint32_t cell, ByteMask mask) {
    check_copies(writes, reads, cell, mask);
    check_copies(writes, writes, cell, mask);
    // Many lanes may store one value to one place.
    const bool repeats = (cells_[cell].waves[reads] | cells_[cell].waves[writes]) != 0 &&
                         base_[offset] == *static_cast<const std::byte*>(from) &&
                         std::memcmp(base_ + offset, from, bytes) == 0;
    if (!repeats) {
      check_waves(wave, writes, reads, cell, mask);
      check_waves(wave, writes, writes, cell, mask);
      check_lanes(wave, lane, writes, cell, mask);
    }
    note(wave, lane, writes, cell, mask, false);
  });
  copy_access(base_ + offset, from, bytes);
}

std::byte* Lds::begin_load(const Wave& wave, Copy& copy, std::uint64_t offset,
                           std::uint32_t bytes) {
  check_range(offset, bytes, 1);
  for_each_cell(offset, bytes, [&](std::uint32_t cell, ByteMask mask) {
    for (const Side earlier : {reads, writes}) {
      check_copies(writes, earlier, cell, mask);
      check_waves(wave, writes, earlier, cell, mask);
      check_retired(wave, earlier, cell, mask);
    }
    cells_[cell].in_flight[writes] |= mask;
  });
  std::memset(base_ + offset, poison, bytes);
  copy.pieces.push_back({static_cast<std::uint32_t>(offset), bytes, nullptr});
  copy.loaded.resize(copy.loaded.size() + bytes);
  return copy.loaded.data() + copy.loaded.size() - bytes;
}

void Lds::begin_store(const Wave& wave, Copy& copy, std::uint64_t offset, std::uint32_t bytes,
                      std::byte* destination) {
  check_range(offset, bytes, 1);
  for_each_cell(offset, bytes, [&](std::uint32_t cell, ByteMask mask) {
    check_copies(reads, writes, cell, mask);
    check_waves(wave, reads, writes, cell, mask);
    check_retired(wave, writes, cell, mask);
    cells_[cell].in_flight[reads] |= mask;
  });
  std::memset(destination, poison, bytes);
  copy.pieces.push_back({static_cast<std::uint32_t>(offset), bytes, destination});
}

void Lds::complete(const Wave& wave, std::deque<Copy>& queue, std::size_t left) {
  for (; queue.size() > left; queue.pop_front()) {
    const std::byte* loaded = queue.front().loaded.data();
    for (const Copy::Piece& piece : queue.front().pieces) {
      const Side side = piece.destination != nullptr ? reads : writes;
      if (side == reads) {
        std::memcpy(piece.destination, base_ + piece.offset, piece.bytes);
      } else {
        std::memcpy(base_ + piece.offset, loaded, piece.bytes);
        loaded += piece.bytes;
      }
      for_each_cell(piece.offset, piece.bytes, [&](std::uint32_t cell, ByteMask mask) {
        cells_[cell].in_flight[side] &= ~mask;
        note(wave, 0, side, cell, mask, true);
      });
    }
  }
}

}  // namespace detail

std::byte* lds_base() { return detail::this_block().lds.base(); }

void lds_read(void* to, std::uint32_t offset, int bytes) {
  detail::Block& block = detail::this_block();
  block.lds.read(*block.wave, block.lane, to, offset, bytes);
  if (block.tally != nullptr) block.tally->log(block.lane, {offset, bytes, detail::LdsUse::read});
}

void lds_write(std::uint32_t offset, const void* from, int bytes) {
  detail::Block& block = detail::this_block();
  block.lds.write(*block.wave, block.lane, offset, from, bytes);
  if (block.tally != nullptr) block.tally->log(block.lane, {offset, bytes, detail::LdsUse::write});
}

}  // namespace cohort::emulator
