// Direct-to-LDS loads, gfx1250's asynchronous copies, and transposing reads.
#include <algorithm>
#include <cstring>
#include <hip/emulator/memory.hpp>

#include "block.hpp"

namespace cohort::emulator::detail {
namespace {

struct DirectLoad {
  const std::byte* base;
  const std::uint64_t* records;  // Null without a descriptor.
  std::uint64_t voffset;
  std::uint32_t soffset;
  std::uint32_t destination;
};

void issue_direct_load(Wave& wave, LaneMask active) {
  Lds& lds = running->lds;
  const int bytes = wave.variant(active);
  const std::uint32_t pitch = bytes <= 4 ? 4 : 16;
  const int leader = first_lane(active);
  const std::uint32_t start = wave.operands<DirectLoad>(leader).destination;
  Copy& copy = wave.direct_loads.emplace_back();
  copy.pieces.reserve(max_wave_size);
  copy.loaded.reserve(max_wave_size * pitch);
  for_each_lane(active, [&](int lane) {
    const auto& load = wave.operands<DirectLoad>(lane);
    if (load.destination != start && load.destination != start + (lane - leader) * pitch)
      fail("a direct-to-LDS load has one destination for the wave: %u here, but %u in lane %d",
           load.destination, start, leader);
    const std::uint64_t offset = std::uint64_t{start} + lane * pitch;
    lds.check_range(offset, bytes, pitch);
    std::byte* data = lds.begin_load(wave, copy, offset, std::max(bytes, 4));
    copy.reaches_memory |= load.records == nullptr || load.voffset < *load.records;
    if (load.records != nullptr) {
      read_buffer(data, load.base, *load.records, load.voffset, load.soffset, bytes);
    } else {
      touch_global(Access::read, load.base, bytes, natural_alignment(bytes));
      copy_access(data, load.base, bytes);
    }
  });
}

void direct_load(DirectLoad load, unsigned bytes, int line) {
  static constexpr Step step{"direct-to-LDS load", Step::issue, issue_direct_load};
  require_target(on_cdna, "a direct-to-LDS load");
  const bool wide = chip.target == Target::gfx950 && (bytes == 12 || bytes == 16);
  if (bytes != 1 && bytes != 2 && bytes != 4 && !wide)
    fail("a direct-to-LDS load of %u bytes does not exist on %s", bytes, chip.name);
  join(step, line, &load, static_cast<int>(bytes));
}

// Only a wait for all of them is accepted, so a wave's outstanding copies are kept as one.
Copy& async_copy(Access access, const std::byte* global, std::uint32_t offset, int bytes) {
  require_target(on_gfx1250, "an asynchronous copy");
  if (bytes == 1) fail("how many bytes an 8-bit asynchronous copy writes is disputed");
  touch_global(access, global, bytes, bytes);
  running->lds.check_range(offset, bytes, bytes);
  std::deque<Copy>& copies = running->wave->async_copies;
  return copies.empty() ? copies.emplace_back() : copies.back();
}

struct TransposingRead {
  void* to;
  std::uint32_t offset;
};

struct Source {
  int lane;
  int element;
};

Source transposed_source(int bits, int lane, int element) {
  if (!is_gfx1250()) {
    const int per_lane = 64 / bits;
    const int position = 16 * element + lane % 16;
    return {(lane & 48) + position / per_lane, position % per_lane};
  }
  if (bits == 16) return {(lane & 24) + element, lane & 7};
  if (bits == 8)
    return {(lane & 16) + 4 * (lane >> 3 & 1) + (element & 3) + 8 * (element >> 2), lane & 7};
  return {(element & 7) + 8 * (lane >> 4) + 16 * (element >> 3), lane & 15};
}

template <int bits>
void transpose(Wave& wave, LaneMask active) {
  Block& block = *running;
  const int bytes = is_gfx1250() && bits == 16 ? 16 : 8;
  std::uint8_t fetched[max_wave_size][16];
  for_each_lane(active, [&](int lane) {
    const std::uint32_t offset = wave.operands<TransposingRead>(lane).offset;
    block.lds.read(wave, lane, fetched[lane], offset, bytes);
    if (block.tally != nullptr) block.tally->log(lane, {offset, bytes, LdsUse::transposing_read});
  });
  for_each_lane(active, [&](int lane) {
    auto* result = static_cast<std::uint8_t*>(wave.operands<TransposingRead>(lane).to);
    for (int element = 0; element < bytes * 8 / bits; ++element) {
      const Source source = transposed_source(bits, lane, element);
      const std::uint8_t* from = &fetched[source.lane][source.element * bits / 8];
      if constexpr (bits == 4) {
        const int nibble = *from >> source.element % 2 * 4 & 15;
        result[element / 2] = element % 2 == 0 ? nibble : result[element / 2] | nibble << 4;
      } else {
        std::memcpy(result + element * bits / 8, from, bits / 8);
      }
    }
  });
}

// The lanes have met before any of them reads, so the read sees what the wave wrote before it.
template <int bits>
constexpr Step transposing_step{"transposing read", Step::whole_wave,
                                [](Wave& wave, LaneMask active) {
                                  ++wave.clock;
                                  transpose<bits>(wave, active);
                                }};

}  // namespace

void async_load(const void* global, const void* lds, int offset, int bytes) {
  Block& block = this_block();
  const std::byte* from = static_cast<const std::byte*>(global) + offset;
  const std::uint32_t to = block.lds.offset_of(lds) + offset;
  Copy& copy = async_copy(Access::read, from, to, bytes);
  copy_access(block.lds.begin_load(*block.wave, copy, to, bytes), from, bytes);
}

void async_store(void* global, const void* lds, int offset, int bytes) {
  Block& block = this_block();
  std::byte* to = static_cast<std::byte*>(global) + offset;
  const std::uint32_t from = block.lds.offset_of(lds) + offset;
  block.lds.begin_store(*block.wave, async_copy(Access::write, to, from, bytes), from, bytes, to);
}

void transposing_read(void* to, const void* lds, unsigned targets, int element_bits, int line) {
  require_target(targets, targets == on_gfx950 ? "ds_read_tr" : "ds_load_tr");
  TransposingRead read{to, this_block().lds.offset_of(lds)};
  const Step& step = element_bits == 16  ? transposing_step<16>
                     : element_bits == 8 ? transposing_step<8>
                                         : transposing_step<4>;
  join(step, line, &read);
}

}  // namespace cohort::emulator::detail

namespace emu = cohort::emulator::detail;

void __builtin_amdgcn_raw_ptr_buffer_load_lds(__amdgpu_buffer_rsrc_t buffer, emu::LdsPointer to,
                                              unsigned bytes, int voffset, int soffset, int offset,
                                              int /*cache*/, int line) {
  emu::direct_load(
      {buffer.base, &buffer.records, std::uint64_t{static_cast<std::uint32_t>(voffset)} + offset,
       static_cast<std::uint32_t>(soffset),
       emu::this_block().lds.offset_of(emu::generic(to)) + offset},
      bytes, line);
}

void __builtin_amdgcn_global_load_lds(emu::GlobalPointer from, emu::LdsPointer to, unsigned bytes,
                                      int offset, int /*cache*/, int line) {
  emu::direct_load({static_cast<const std::byte*>(emu::generic(from)) + offset, nullptr, 0, 0,
                    emu::this_block().lds.offset_of(emu::generic(to)) + offset},
                   bytes, line);
}
