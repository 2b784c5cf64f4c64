#pragma once

#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>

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
    join({Part(parts)...});
  }

  explicit operator bool() const { return code_ == StatusCode::ok; }
  [[nodiscard]] StatusCode code() const { return code_; }
  /// One line that names the argument, its value and the rule; empty on success.
  [[nodiscard]] const char* message() const { return text_; }

 private:
  static constexpr std::size_t capacity = 255;

  struct Part {
    explicit Part(std::string_view words) : text(words) {}

    template <std::integral T>
    explicit Part(T value) : magnitude(static_cast<std::uint64_t>(value)), is_number(true) {
      if constexpr (std::is_signed_v<T>) {
        if (value < 0) {
          text = "-";
          magnitude = 0 - magnitude;
        }
      }
    }

    std::string_view text;
    std::uint64_t magnitude = 0;
    bool is_number = false;
  };

  // Out of line, since copies of it at every check would slow down compiling.
  __attribute__((noinline, cold)) void join(std::initializer_list<Part> parts) {
    std::size_t length = 0;
    for (const Part& part : parts) {
      length += part.text.copy(text_ + length, capacity - length);
      if (!part.is_number) continue;
      char digits[24];
      const char* end = std::to_chars(digits, digits + sizeof digits, part.magnitude).ptr;
      length += std::string_view(digits, end).copy(text_ + length, capacity - length);
    }
    text_[length] = '\0';
  }

  StatusCode code_ = StatusCode::ok;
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
#define COHORT_DETAIL_TRY(...)                                            \
  do {                                                                    \
    if (::cohort::Status cohort_status = (__VA_ARGS__); !cohort_status) { \
      return cohort_status;                                               \
    }                                                                     \
  } while (false)
