// What lets a call take up an earlier one's plan.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "cohort/op/conv/algorithm/algorithm.hpp"
#include "cohort/op/conv/arguments.hpp"

namespace cohort::detail {

/// A hash of all that a choice depends on. `kind` stands for the call's template arguments.
inline std::uint64_t fingerprint(const ConvCall& call, int kind) {
  std::uint64_t hash = 0;
  const auto add = [&](std::initializer_list<std::int64_t> values) {
    for (const std::int64_t value : values) {
      hash = (hash + static_cast<std::uint64_t>(value) + 1) * 0x9e3779b97f4a7c15U;
      hash ^= hash >> 29U;
    }
  };
  const auto alignment = [](const void* data) {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(data) % chunk_bytes);
  };
  const ConvGeometry& conv = call.conv;
  add({kind, static_cast<int>(call.direction), call.pinned_merge, call.pinned_splits,
       call.allows_tf32, static_cast<int>(call.device.target), call.device.compute_units,
       call.device.xcds, conv.batch, conv.groups, alignment(conv.filter),
       conv.filter_group_stride});
  for (int i = 0; i < spatial_axes; ++i) {
    const SlidingAxis& axis = conv.axes[i];
    add({axis.filter, axis.stride, axis.dilation, axis.pad, conv.filter_strides[i]});
  }
  for (const ImageGeometry* image : {&conv.input, &conv.output}) {
    const ImageStrides& strides = image->strides;
    add({alignment(image->data), image->channels, image->sizes[0], image->sizes[1], image->sizes[2],
         strides.batch, strides.group, strides.channel, strides.depth, strides.height,
         strides.width, image->filter_stride});
  }
  return hash | 1U;  // 0 marks a plan that cannot be reused.
}

template <class Algorithm>
void keep_choice([[maybe_unused]] const Algorithm& algorithm, [[maybe_unused]] ConvChoice& kept) {
  if constexpr (requires { algorithm.choice(); }) {
    const auto choice = algorithm.choice();
    static_assert(std::is_trivially_copyable_v<decltype(choice)> &&
                  sizeof choice <= sizeof kept.kernel);
    std::memcpy(kept.kernel, &choice, sizeof choice);
  }
}

template <class Algorithm>
void resume_choice([[maybe_unused]] Algorithm& algorithm, [[maybe_unused]] const ConvChoice& kept) {
  if constexpr (requires { algorithm.choice(); }) {
    decltype(algorithm.choice()) choice;
    std::memcpy(static_cast<void*>(&choice), kept.kernel, sizeof choice);
    algorithm.resume(choice);
  }
}

}  // namespace cohort::detail
