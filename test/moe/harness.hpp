// Runs an operator of the instance library to its end.
#pragma once

#include <gmock/gmock.h>

#include <string>

#include "instances/call.hpp"
#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "test/support/device_test.hpp"
#include "test/support/leave_out.hpp"

namespace cohort::test {

/// With a poisoned, misaligned workspace of just the size that was asked for.
inline Status try_run(const precompiled::Call& call) {
  Plan plan{};
  // `run` must find by itself what is wrong.
  static_cast<void>(call.plan(plan));
  const support::DeviceBuffer workspace(plan.workspace_bytes, {.misalignment = 1});
  const support::DeviceStream stream;
  const Status status = call.run(workspace.workspace(), stream.handle());
  stream.synchronize();
  EXPECT_TRUE(workspace.guards_intact());
  return status;
}

template <class Args>
Status try_run(const Args& args) {
  return try_run(precompiled::call_of(args));
}

template <class Args>
void must_run(const Args& args) {
  support::check(try_run(args));
}

/// Applies `spoil` to valid arguments, and expects a refusal that holds `words`.
template <class Args, class Spoil>
void expect_refusal(Args args, const std::string& words, Spoil spoil) {
  spoil(args);
  const Status status = try_run(args);
  EXPECT_EQ(status.code(), StatusCode::invalid_argument) << words;
  EXPECT_THAT(status.message(), testing::HasSubstr(words));
}

}  // namespace cohort::test
