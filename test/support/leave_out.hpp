#pragma once

namespace cohort::test {

/// Gives a function that sets a member back to its default, as if the caller had left it out.
template <class Args, class T>
auto leave_out(T Args::* member) {
  return [member](Args& args) { args.*member = Args{}.*member; };
}

}  // namespace cohort::test
