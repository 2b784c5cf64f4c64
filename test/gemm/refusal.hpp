#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "test/gemm/harness.hpp"
#include "test/support/leave_out.hpp"

namespace cohort::test {

template <class Arguments>
struct Refusal {
  /// How the message starts.
  std::string argument_and_value;
  /// A part of the rule.
  std::string rule;
  std::function<void(Arguments&)> spoil;
};

template <class Pointer>
void move_by_one_byte(Pointer*& pointer) {
  pointer = reinterpret_cast<Pointer*>(reinterpret_cast<std::uintptr_t>(pointer) + 1);
}

/// Spoils a valid problem in each way in turn.
template <class Arguments>
void expect_refused(const GemmProblem& valid, const std::vector<Refusal<Arguments>>& refusals) {
  GemmTrial trial(valid);
  harness::GemmCall& call = trial.operands.call;
  const Arguments original = std::get<Arguments>(call.arguments);
  for (const Refusal<Arguments>& refusal : refusals) {
    SCOPED_TRACE(refusal.argument_and_value);
    refusal.spoil(std::get<Arguments>(call.arguments));
    const Status status = trial.enqueue();
    EXPECT_EQ(status.code(), StatusCode::invalid_argument);
    EXPECT_THAT(status.message(), testing::StartsWith(refusal.argument_and_value));
    EXPECT_THAT(status.message(), testing::HasSubstr(refusal.rule));
    Plan plan{};
    EXPECT_STREQ(call.plan(plan).message(), status.message());
    EXPECT_EQ(call.workspace_bytes(), 0U);
    ASSERT_TRUE(trial.wrote_nothing());
    call.arguments = original;
  }
  EXPECT_TRUE(trial.runs_right());
}

}  // namespace cohort::test
