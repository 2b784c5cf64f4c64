// Cross-lane builtins.
#include <hip/emulator/lanes.hpp>

#include "block.hpp"

namespace cohort::emulator::detail {
namespace {

constexpr int no_lane = -1;
constexpr std::uint64_t undefined = ~std::uint64_t{0};

// A lane offers `value` and takes that of `source`; `result` stays if that lane is not active.
struct Exchange {
  std::uint64_t value;
  int source;
  std::uint64_t result;
};

void take_from_sources(Wave& wave, LaneMask active) {
  for_each_lane(active, [&](int lane) {
    auto& mine = wave.operands<Exchange>(lane);
    if (mine.source != no_lane && has_lane(active, mine.source))
      mine.result = wave.operands<Exchange>(mine.source).value;
  });
}

void take_from_first(Wave& wave, LaneMask active) {
  const std::uint64_t value = wave.operands<Exchange>(first_lane(active)).value;
  for_each_lane(active, [&](int lane) { wave.operands<Exchange>(lane).result = value; });
}

void take_from_one(Wave& wave, LaneMask active) {
  const int source = wave.operands<Exchange>(first_lane(active)).source;
  for_each_lane(active, [&](int lane) {
    if (wave.operands<Exchange>(lane).source != source) fail("readlane's index is not uniform");
  });
  take_from_sources(wave, active);
}

void give_to_sources(Wave& wave, LaneMask active) {
  for_each_lane(active, [&](int lane) {
    const auto& mine = wave.operands<Exchange>(lane);
    if (has_lane(active, mine.source)) wave.operands<Exchange>(mine.source).result = mine.value;
  });
}

void gather_votes(Wave& wave, LaneMask active) {
  LaneMask votes = 0;
  for_each_lane(active, [&](int lane) { votes |= wave.operands<Exchange>(lane).value << lane; });
  for_each_lane(active, [&](int lane) { wave.operands<Exchange>(lane).result = votes; });
}

std::uint64_t exchange(const Step& step, int line, Exchange mine, int variant = 0) {
  join(step, line, &mine, variant);
  return mine.result;
}

int wrap(int lane) { return lane & (chip.wave_size - 1); }

// On gfx1250, row_shr and row_ror rest on rocPRIM, which uses them on every gfx12 chip.
int dpp_source(int control, int lane) {
  const int row = lane & ~15;
  const int column = lane & 15;
  const int amount = control & 15;
  if (control >= 0 && control <= 0xff) return (lane & ~3) + (control >> 2 * (lane % 4) & 3);
  if (control == 0x140) return lane ^ 15;
  if (control == 0x141) return lane ^ 7;
  if (control > 0x110 && control < 0x120) return column >= amount ? lane - amount : no_lane;
  if (control > 0x120 && control < 0x130) return row + ((column - amount) & 15);
  if (is_gfx1250()) {
    if (control >> 4 == 0x16) return lane ^ amount;
  } else {
    if (control > 0x100 && control < 0x110) return column + amount < 16 ? lane + amount : no_lane;
    if (control >> 4 == 0x15) return row + amount;
    if (control == 0x130) return lane < 63 ? lane + 1 : no_lane;
    if (control == 0x138) return lane - 1;
    if (control == 0x142) return row - 1;
    if (control == 0x143) return lane >= 32 ? 31 : no_lane;
  }
  fail("DPP control 0x%x is absent or unverified on %s", control, chip.name);
}

}  // namespace

unsigned lane_id() { return this_block().lane; }

std::uint64_t ballot(bool predicate, int line) {
  static constexpr Step step{"ballot", Step::exchange, gather_votes};
  return exchange(step, line, {predicate ? 1U : 0U, no_lane, 0});
}

std::uint64_t pull(std::uint64_t value, int lane, int line) {
  static constexpr Step step{"shuffle", Step::exchange, take_from_sources};
  return exchange(step, line, {value, wrap(lane), 0});
}

std::uint64_t dpp(std::uint64_t old, std::uint64_t value, int control, int row_mask, int bank_mask,
                  bool bound_control, int line) {
  static constexpr Step step{"DPP", Step::exchange, take_from_sources};
  const int lane = this_block().lane;
  const int source = dpp_source(control, lane);
  const bool enabled = has_lane(row_mask, lane / 16) && has_lane(bank_mask, lane % 16 / 4);
  return exchange(step, line,
                  {value, enabled ? source : no_lane, enabled && bound_control ? 0 : old}, control);
}

Vec<unsigned, 2> swap_rows(unsigned a, unsigned b, int width, bool flags, int line) {
  static constexpr Step step{"permlane swap", Step::whole_wave, take_from_sources};
  if (is_gfx1250() && width == 16) fail("permlane16_swap is unverified on gfx1250");
  require_target(on_gfx950, width == 16 ? "permlane16_swap" : "permlane32_swap");
  if (flags) fail("a permlane swap with fi or bound_ctrl set is unverified");
  const int lane = this_block().lane;
  const bool upper = (lane & width) != 0;
  const auto got = static_cast<unsigned>(exchange(step, line, {upper ? a : b, lane ^ width, 0}));
  return upper ? Vec<unsigned, 2>{got, b} : Vec<unsigned, 2>{a, got};
}

}  // namespace cohort::emulator::detail

namespace emu = cohort::emulator::detail;
using emu::Step;

unsigned __builtin_amdgcn_ballot_w32(bool predicate, int line) {
  emu::require_target(emu::on_gfx1250, "ballot_w32");
  return emu::ballot(predicate, line);
}

std::uint64_t __builtin_amdgcn_ballot_w64(bool predicate, int line) {
  return emu::ballot(predicate, line);
}

unsigned __builtin_amdgcn_mbcnt_lo(unsigned mask, unsigned base) {
  return base + std::popcount(mask & ((std::uint64_t{1} << emu::lane_id()) - 1));
}

unsigned __builtin_amdgcn_mbcnt_hi(unsigned mask, unsigned base) {
  return base + std::popcount(mask & ((std::uint64_t{1} << emu::lane_id()) - 1) >> 32);
}

int __builtin_amdgcn_readfirstlane(int value, int line) {
  static constexpr Step step{"readfirstlane", Step::exchange, emu::take_from_first};
  return static_cast<int>(emu::exchange(step, line, {emu::to_bits(value), emu::no_lane, 0}));
}

int __builtin_amdgcn_readlane(int value, int lane, int line) {
  static constexpr Step step{"readlane", Step::exchange, emu::take_from_one};
  return static_cast<int>(
      emu::exchange(step, line, {emu::to_bits(value), emu::wrap(lane), emu::undefined}));
}

int __builtin_amdgcn_ds_bpermute(int address, int value, int line) {
  return static_cast<int>(emu::pull(emu::to_bits(value), address >> 2, line));
}

int __builtin_amdgcn_ds_permute(int address, int value, int line) {
  static constexpr Step step{"ds_permute", Step::exchange, emu::give_to_sources};
  return static_cast<int>(
      emu::exchange(step, line, {emu::to_bits(value), emu::wrap(address >> 2), 0}));
}

int __builtin_amdgcn_ds_swizzle(int value, int pattern, int line) {
  if (pattern >> 15 != 0) emu::fail("ds_swizzle 0x%x: only bit masks are emulated", pattern);
  const int lane = emu::this_block().lane;
  const int source = ((lane & pattern) | pattern >> 5) ^ pattern >> 10;
  return static_cast<int>(emu::pull(emu::to_bits(value), (lane & 32) | (source & 31), line));
}

unsigned __builtin_amdgcn_permlane16(unsigned /*old*/, unsigned /*value*/, unsigned /*low*/,
                                     unsigned /*high*/, bool /*fetch_inactive*/,
                                     bool /*bound_control*/, int /*line*/) {
  emu::require_target(emu::on_gfx1250, "permlane16");
  emu::fail("permlane16 is unverified");
}

unsigned __builtin_amdgcn_permlanex16(unsigned /*old*/, unsigned value, unsigned low, unsigned high,
                                      bool /*fetch_inactive*/, bool /*bound_control*/, int line) {
  static constexpr Step step{"permlanex16", Step::whole_wave, emu::take_from_sources};
  emu::require_target(emu::on_gfx1250, step.name);
  if (low != 0x76543210 || high != 0xfedcba98)
    emu::fail("permlanex16 is unverified except with the identity selectors");
  return emu::exchange(step, line, {value, emu::this_block().lane ^ 16, 0});
}
