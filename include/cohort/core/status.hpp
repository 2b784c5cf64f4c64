#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cohort {

enum class StatusCode : std::uint8_t {
  ok,
  invalid_argument,  ///< The problem or the workspace breaks a rule. Nothing was launched.
  no_device,         ///< There is no GPU, or none that this program was compiled for.
  runtime_error,     ///< The HIP or CUDA runtime refused a call.
};

/// The outcome of a call. It holds its message in place, since a launch never allocates.
class [[nodiscard]] Status {
 public:
  Status() { text_[0] = '\0'; }

  /// Joins texts and integers into the message.
  template <class... Parts>
  explicit Status(StatusCode code, const Parts&... parts) : code_(code) {
    (append(parts), ...);
    text_[length_] = '\0';
  }

  explicit operator bool() const { return code_ == StatusCode::ok; }
  [[nodiscard]] StatusCode code() const { return code_; }
  /// One line that names the argument, its value and the rule; empty on success.
  [[nodiscard]] const char* message() const { return text_; }

 private:
  static constexpr std::size_t capacity = 255;

  void append(std::string_view text) { length_ += text.copy(text_ + length_, capacity - length_); }

  template <std::integral T>
  void append(T value) {
    char digits[24];
    const char* end = std::to_chars(digits, digits + sizeof digits, value).ptr;
    append(std::string_view(digits, static_cast<std::size_t>(end - digits)));
  }

  StatusCode code_ = StatusCode::ok;
  std::size_t length_ = 0;
  char text_[capacity + 1];
};

namespace detail {

template <class... Parts>
Status invalid(const Parts&... parts) {
  return Status(StatusCode::invalid_argument, parts...);
}

}  // namespace detail
}  // namespace cohort

/// Returns from the calling function if the expression's Status is a failure.
#define COHORT_DETAIL_TRY(...)                                             \
  do {                                                                     \
    if (::cohort::Status cohort_status = (__VA_ARGS__); !cohort_status) { \
      return cohort_status;                                                \
    }                                                                      \
  } while (false)
