#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "cohort/core/status.hpp"

namespace cohort::support {

/// Bad input or no usable device. The message names the argument, its value and the rule.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Joins anything that a stream can print.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw Error(text(parts...));
}

inline void check(const Status& status) {
  if (!status) throw Error(status.message());
}

}  // namespace cohort::support
