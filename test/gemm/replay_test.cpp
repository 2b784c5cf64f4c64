// Split K under graph replay, where state left in the workspace would show.
#include "test/gemm/harness.hpp"

namespace cohort::test {
namespace {

using GemmReplay = DeviceTest;

/// Two graphs take turns, and the workspace is dirtied before each replay.
void expect_replays_equal_the_direct_call(GemmMode mode, GroupShape shape, int replays) {
  GemmTrial trial({.mode = mode, .groups = groups_of({2, 5}, shape), .kbatch = 6});
  const std::array graphs{trial.capture(), trial.capture()};
  ASSERT_TRUE(trial.wrote_nothing()) << "capturing must run nothing";
  ASSERT_TRUE(trial.runs_right());
  const std::vector<std::byte> direct = trial.result_bits();

  for (int replay = 0; replay < replays; ++replay) {
    trial.workspace.fill(static_cast<std::uint8_t>(replay * 85));
    trial.operands.e.buffer.poison();
    graphs.at(replay % 2).replay(trial.stream);
    ASSERT_TRUE(trial.result_bits() == direct) << name(mode) << ", replay " << replay;
  }
}

TEST_F(GemmReplay, EqualsTheDirectCallWhateverTheWorkspaceHolds) {
  for (const GemmMode mode : both_modes) {
    expect_replays_equal_the_direct_call(mode, {.n = 40, .k = 384}, 40);
    expect_replays_equal_the_direct_call(mode, {.n = 320, .k = 6144},
                                         support::is_emulator() ? 2 : 40);
  }
}

}  // namespace
}  // namespace cohort::test
