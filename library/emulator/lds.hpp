// A block's LDS, with a record of who touched which bytes when.
//
// Every access takes effect at once. That is sound because any access whose result would depend on
// timing ends the run: another wave's access counts as done only after that wave's wait and a
// barrier, and another lane's only after a step of the wave.
#pragma once

#include <vector>

#include "pages.hpp"
#include "wave.hpp"

namespace cohort::emulator::detail {

class Lds {
 public:
  Lds();
  ~Lds();

  // Poisons the memory and forgets its history.
  void reset(std::size_t bytes, int waves);

  std::byte* base() const { return base_; }
  bool is_near(const void* pointer) const;
  std::uint32_t offset_of(const void* pointer) const;
  void check_range(std::uint64_t offset, std::uint64_t bytes, std::uint32_t alignment) const;

  void read(const Wave& wave, int lane, void* to, std::uint32_t offset, int bytes);
  void write(const Wave& wave, int lane, std::uint32_t offset, const void* from, int bytes);

  // Adds a piece to a copy and poisons its target. The caller fills in the zeroed bytes returned.
  std::byte* begin_load(const Wave& wave, Copy& copy, std::uint64_t offset, std::uint32_t bytes);
  void begin_store(const Wave& wave, Copy& copy, std::uint64_t offset, std::uint32_t bytes,
                   std::byte* destination);

  // Completes the oldest copies until at most `left` remain.
  void complete(const Wave& wave, std::deque<Copy>& queue, std::size_t left);

 private:
  static constexpr std::uint32_t cell_bytes = 16;
  enum Side : std::uint8_t { reads, writes };
  using ByteMask = std::uint16_t;

  struct Cell {
    std::uint32_t waves[2];  // By Side: the waves that have a Record of this cell.
    ByteMask in_flight[2];   // By Side: bytes that an asynchronous copy is using.
  };

  // A wave's accesses of one cell since they were last settled by a barrier.
  struct Record {
    std::uint32_t clock;
    ByteMask bytes;
    ByteMask recent;  // Accessed by lanes at `clock` itself.
    std::uint8_t lane;
    bool copied;  // By a copy whose wait has passed, so that it needs only the barrier.

    bool settled(const Progress& seen) const {
      return clock <= (copied ? seen.clock : seen.lds_retired);
    }
  };

  template <class Visit>
  static void for_each_cell(std::uint32_t offset, std::uint32_t bytes, Visit visit);

  Record& record(int wave, Side side, std::uint32_t cell) {
    return records_[(wave * 2 + side) * cells_.size() + cell];
  }
  void check_copies(Side access, Side earlier, std::uint32_t cell, ByteMask bytes) const;
  void check_waves(const Wave& wave, Side access, Side earlier, std::uint32_t cell, ByteMask bytes);
  void check_lanes(const Wave& wave, int lane, Side access, std::uint32_t cell, ByteMask bytes);
  void check_retired(const Wave& wave, Side earlier, std::uint32_t cell, ByteMask bytes);
  void note(const Wave& wave, int lane, Side side, std::uint32_t cell, ByteMask bytes, bool copied);

  Pages pages_;
  std::byte* base_ = nullptr;
  std::size_t size_ = 0;
  std::vector<Cell> cells_;
  std::vector<Record> records_;
};

// One instruction's worth of bytes. A constant size makes the copy a single move.
[[gnu::always_inline]] inline void copy_access(void* to, const void* from, int bytes) {
  switch (bytes) {
    case 2:
      __builtin_memcpy(to, from, 2);
      break;
    case 4:
      __builtin_memcpy(to, from, 4);
      break;
    case 8:
      __builtin_memcpy(to, from, 8);
      break;
    case 16:
      __builtin_memcpy(to, from, 16);
      break;
    default:
      __builtin_memcpy(to, from, bytes);
  }
}

// The largest power of two that divides the size, up to the widest instruction's 16.
inline std::uint32_t natural_alignment(int bytes) { return (bytes | 16) & -(bytes | 16); }

}  // namespace cohort::emulator::detail
