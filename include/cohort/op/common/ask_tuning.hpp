// How an operator asks for its tuned kernel.
#pragma once

#include <cstddef>
#include <span>

#include "cohort/core/tuning.hpp"
#include "cohort/runtime/device.hpp"

namespace cohort::detail {

inline Status query_tuned_device(TunedDevice& tuned) {
  Device device{};
  COHORT_DETAIL_TRY(current_device(device));
  tuned = TunedDevice{device.target, device.compute_units};
  return {};
}

inline const bool offers_device_query = (tuned_device_query.store(query_tuned_device), true);

/// Whether the device's tuning has a choice for `key_of()`, and `accept(choice)` took it.
template <class KeyOf, class Accept>
bool ask_tuning(const Device& device, const KeyOf& key_of, const Accept& accept) {
  const Tuning* tuning = Tuning::of({device.target, device.compute_units});
  return tuning != nullptr && tuning->choose(key_of().text(), ChoiceTest(&accept));
}

/// The place of a tiled choice in `table`, or the table's size.
inline std::size_t index_in(std::span<const Config> table, const TunedChoice& choice) {
  std::size_t index = choice.is_halo ? table.size() : 0;
  while (index < table.size() && table[index] != choice.config) ++index;
  return index;
}

}  // namespace cohort::detail
