// Gives the operators a file that `./dev tune` wrote. Plain C++: it needs no GPU compiler.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "cohort/core/status.hpp"
#include "cohort/op/common/tuning_file.hpp"

namespace cohort {

/// From now on, unpinned calls on devices like the current one run what the file chose for their
/// problem, where it fits the call. The file replaces an earlier one for such devices. If it is
/// refused, the status says why and nothing changes.
///
/// Any thread may call it. A tuned kernel may need a larger workspace, so load before sizing one.
inline Status load_tuning(const char* path) {
  if (path == nullptr) return detail::invalid("path = null: must name a tuning file");
  const auto query = detail::tuned_device_query.load();
  if (query == nullptr) {
    return Status(StatusCode::no_device, "this program has no grouped GEMM or convolution to tune");
  }
  detail::TunedDevice device{};
  COHORT_DETAIL_TRY(query(device));

  std::string text;
  auto file = std::make_unique<detail::TuningFile>(device);
  Status status = detail::read_tuning_text(path, text);
  if (status) status = file->parse(std::move(text));
  if (!status) {
    // A status is short, and the reason matters most.
    constexpr std::size_t shown = 80;
    const std::string_view whole = path;
    const std::size_t cut = whole.size() > shown ? whole.size() - shown : 0;
    return detail::invalid("path = ", cut == 0 ? "" : "...", whole.substr(cut), ": ",
                           status.message());
  }
  file.release()->install();
  return {};
}

}  // namespace cohort
