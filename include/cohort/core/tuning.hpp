// The interface between tunings and operators. Every program compiles it, so it holds no table.
#pragma once

#include <array>
#include <atomic>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "cohort/core/config.hpp"
#include "cohort/core/status.hpp"

namespace cohort::detail {

/// A problem, spelt as a tuning file spells it. Stored files depend on every character.
class TuningKey {
 public:
  TuningKey& word(std::string_view text) {
    if (length_ != 0) append(" ");
    append(text);
    return *this;
  }

  /// Such as "h=56,3,1".
  __attribute__((noinline)) TuningKey& field(std::string_view name,
                                             std::initializer_list<std::int64_t> values) {
    word(name);
    std::string_view separator = "=";
    for (const std::int64_t value : values) {
      char digits[24];
      append(separator);
      append({digits, std::to_chars(digits, digits + sizeof digits, value).ptr});
      separator = ",";
    }
    return *this;
  }

  [[nodiscard]] std::string_view text() const { return {text_, length_}; }

 private:
  __attribute__((noinline)) void append(std::string_view text) {
    length_ += text.copy(text_ + length_, sizeof text_ - length_);
  }

  char text_[512];
  std::size_t length_ = 0;
};

/// A kernel by value, so that it keeps its meaning when the tables of configurations change.
struct TunedChoice {
  bool is_halo = false;

  Config config{};
  int merge = 1;

  std::array<int, 4> halo_extents{};
  int halo_waves = 0;
  int halo_stages = 0;
  Loader halo_loader = Loader::vector;
};

/// An operator's callback: whether this build has the chosen kernel, and it takes the call.
class ChoiceTest {
 public:
  template <class Fits>
  explicit ChoiceTest(const Fits* fits)
      : context_(fits), test_([](const void* context, const TunedChoice& choice) -> bool {
          return (*static_cast<const Fits*>(context))(choice);
        }) {}

  bool operator()(const TunedChoice& choice) const { return test_(context_, choice); }

 private:
  const void* context_;
  bool (*test_)(const void*, const TunedChoice&);
};

/// Devices that agree in these share a tuning.
struct TunedDevice {
  Target target;
  int compute_units;

  friend bool operator==(const TunedDevice&, const TunedDevice&) = default;
};

/// A loaded tuning file, or the candidate that the tuner is timing.
class Tuning {
 public:
  explicit Tuning(const TunedDevice& device) : device_(device) {}
  Tuning(const Tuning&) = delete;
  Tuning& operator=(const Tuning&) = delete;
  virtual ~Tuning() = default;

  [[nodiscard]] const TunedDevice& device() const { return device_; }

  /// Offers choices to `accept`. The call runs the one that it accepted last, if this returns true.
  [[nodiscard]] virtual bool choose(std::string_view key, const ChoiceTest& accept) const = 0;

  /// Takes the place of the device's earlier tuning. A call on another thread may still be reading
  /// that one, so an installed tuning must live as long as the process.
  void install() {
    older_ = newest.load();
    while (!newest.compare_exchange_weak(older_, this)) {
    }
  }

  /// Null if none is installed.
  static const Tuning* of(const TunedDevice& device) {
    const Tuning* tuning = newest.load(std::memory_order_acquire);
    while (tuning != nullptr && tuning->device_ != device) tuning = tuning->older_;
    return tuning;
  }

 private:
  static inline std::atomic<const Tuning*> newest{nullptr};

  TunedDevice device_;
  const Tuning* older_ = nullptr;
};

/// Set at start-up by the operators' headers, so that loading a file needs no GPU compiler.
inline std::atomic<Status (*)(TunedDevice&)> tuned_device_query{nullptr};

}  // namespace cohort::detail
