#pragma once

#include <cstddef>
#include <cstdint>

#include "cohort/core/math.hpp"
#include "cohort/core/overlap.hpp"
#include "cohort/core/status.hpp"

namespace cohort {

/// Device memory that a call may overwrite. Its alignment and earlier contents do not matter.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

namespace detail {

/// Places aligned pieces in a workspace, so that sizing and using it cannot disagree.
class WorkspaceLayout {
 public:
  /// Returns the piece's offset, for `at`.
  std::size_t reserve(std::size_t bytes) {
    const std::size_t offset = end_;
    end_ += round_up(bytes, alignment);
    return offset;
  }

  [[nodiscard]] std::size_t bytes() const { return end_ == 0 ? 0 : end_ + alignment; }

  Status check(Workspace workspace) const {
    if (workspace.bytes < bytes()) {
      return invalid("workspace.bytes = ", workspace.bytes, ": this problem needs at least ",
                     bytes());
    }
    if (end_ != 0 && workspace.data == nullptr) {
      return invalid("workspace.data = null: this problem needs ", bytes(), " bytes");
    }
    return {};
  }

  /// The part of a checked workspace that the call may write.
  [[nodiscard]] Footprint footprint(Workspace workspace) const {
    return {workspace.data, static_cast<std::int64_t>(bytes())};
  }

  template <class T>
  static T* at(Workspace workspace, std::size_t offset) {
    if (workspace.data == nullptr) return nullptr;
    const auto address = reinterpret_cast<std::uintptr_t>(workspace.data);
    const std::size_t skip = round_up<std::uintptr_t>(address, alignment) - address;
    return reinterpret_cast<T*>(static_cast<std::byte*>(workspace.data) + skip + offset);
  }

 private:
  static constexpr std::size_t alignment = 256;
  std::size_t end_ = 0;
};

}  // namespace detail
}  // namespace cohort
