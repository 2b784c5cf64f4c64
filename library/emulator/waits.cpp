// Barriers, counters and fences.
#include <algorithm>
#include <cstring>
#include <functional>
#include <hip/emulator/lanes.hpp>

#include "block.hpp"

namespace cohort::emulator::detail {
namespace {

void signal_barrier(Wave& wave, LaneMask /*active*/) {
  Block& block = *running;
  if (wave.signalled) fail("the wave signals the barrier twice without waiting");
  wave.signalled = true;
  block.at_barrier[wave.barriers_passed % 2][wave.index] = {wave.clock, wave.lds_retired};
  if (++block.waves_signalled == block.wave_count) {
    block.waves_signalled = 0;
    ++block.barriers_completed;
  }
}

void await_barrier(Wave& wave, LaneMask /*active*/) {
  if (!wave.signalled) fail("the wave waits at a barrier that it has not signalled");
  wave.blocked = wave.yielding = true;
}

void pass_barrier(Wave& wave, LaneMask active) {
  signal_barrier(wave, active);
  await_barrier(wave, active);
}

void retire_lds(Wave& wave, LaneMask /*active*/) { wave.lds_retired = wave.clock; }

// A release drains direct-to-LDS loads, but none of gfx1250's copies.
void release(Wave& wave, LaneMask active) {
  retire_lds(wave, active);
  running->lds.complete(wave, wave.direct_loads, 0);
}

void wait_for_counts(Wave& wave, LaneMask active) {
  const int counts = wave.variant(active);
  const int vector_memory = (counts & 15) | (counts >> 14 & 3) << 4;
  // Scalar loads share lgkmcnt and return in any order, so only zero proves anything.
  if ((counts >> 8 & 15) == 0) retire_lds(wave, active);
  if (vector_memory == 63) return;
  std::deque<Copy>& loads = wave.direct_loads;
  if (std::ssize(loads) > vector_memory &&
      !std::all_of(loads.end() - vector_memory, loads.end(), std::mem_fn(&Copy::reaches_memory)))
    fail("vmcnt(%d): that a wholly masked direct-to-LDS load completes in order is disputed",
         vector_memory);
  running->lds.complete(wave, loads, vector_memory);
}

void wait_for_tensors(Wave& wave, LaneMask active) {
  running->lds.complete(wave, wave.tensor_copies, wave.variant(active));
}

void wait_for_async_copies(Wave& wave, LaneMask active) {
  const int count = wave.variant(active);
  if (count != 0 && !wave.async_copies.empty())
    fail("s_wait_asynccnt %d: that asynchronous copies complete in order is unverified", count);
  running->lds.complete(wave, wave.async_copies, 0);
}

void require_block_barrier(const char* instruction, int id) {
  require_target(on_gfx1250, instruction);
  if (id != -1) fail("%s %d: named and cluster barriers are unverified", instruction, id);
}

}  // namespace

bool try_pass_barrier(Block& block, Wave& wave) {
  if (block.barriers_completed == wave.barriers_passed) return false;
  wave.seen = block.at_barrier[wave.barriers_passed++ % 2];
  wave.signalled = wave.blocked = false;
  return true;
}

}  // namespace cohort::emulator::detail

namespace emu = cohort::emulator::detail;
using emu::Step;

void cohort::emulator::wait_dscnt(int line) {
  static constexpr Step step{"s_wait_dscnt", Step::wait, emu::retire_lds};
  emu::require_target(emu::on_gfx1250, step.name);
  emu::join(step, line);
}

void __syncthreads(int line) {
  static constexpr Step step{"barrier", Step::barrier, [](emu::Wave& wave, emu::LaneMask active) {
                               emu::release(wave, active);
                               emu::pass_barrier(wave, active);
                             }};
  emu::join(step, line);
}

void __builtin_amdgcn_s_barrier(int line) {
  static constexpr Step step{"barrier", Step::barrier, emu::pass_barrier};
  emu::join(step, line);
}

void __builtin_amdgcn_s_barrier_signal(int id, int line) {
  static constexpr Step step{"s_barrier_signal", Step::barrier, emu::signal_barrier};
  emu::require_block_barrier(step.name, id);
  emu::join(step, line);
}

void __builtin_amdgcn_s_barrier_wait(short id, int line) {
  static constexpr Step step{"s_barrier_wait", Step::barrier, emu::await_barrier};
  emu::require_block_barrier(step.name, id);
  emu::join(step, line);
}

void __builtin_amdgcn_wave_barrier(int line) {
  static constexpr Step step{"wave_barrier", Step::wait, [](emu::Wave&, emu::LaneMask) {}};
  emu::join(step, line);
}

void __builtin_amdgcn_s_sleep(int /*duration*/, int line) {
  static constexpr Step step{"s_sleep", Step::aside,
                             [](emu::Wave& wave, emu::LaneMask) { wave.yielding = true; }};
  emu::join(step, line);
}

void __builtin_amdgcn_s_waitcnt(int counts, int line) {
  static constexpr Step step{"s_waitcnt", Step::wait, emu::wait_for_counts};
  emu::require_target(emu::on_cdna, step.name);
  emu::join(step, line, nullptr, counts);
}

void __builtin_amdgcn_s_wait_tensorcnt(unsigned short count, int line) {
  static constexpr Step step{"s_wait_tensorcnt", Step::wait, emu::wait_for_tensors};
  emu::require_target(emu::on_gfx1250, step.name);
  emu::join(step, line, nullptr, count);
}

void __builtin_amdgcn_s_wait_asynccnt(unsigned short count, int line) {
  static constexpr Step step{"s_wait_asynccnt", Step::wait, emu::wait_for_async_copies};
  emu::require_target(emu::on_gfx1250, step.name);
  emu::join(step, line, nullptr, count);
}

void __builtin_amdgcn_fence(int order, const char* scope, const char* /*address_space*/, int line) {
  static constexpr Step step{"fence", Step::aside, emu::release};
  const bool within_wave =
      std::strcmp(scope, "wavefront") == 0 || std::strcmp(scope, "singlethread") == 0;
  if (order != __ATOMIC_ACQUIRE && !within_wave) emu::join(step, line);
}
