#pragma once

#include <cstddef>
#include <iterator>
#include <type_traits>

#include "cohort/op/common/ask_tuning.hpp"
#include "cohort/op/conv/algorithm/implicit_data.hpp"
#include "cohort/op/conv/algorithm/implicit_weight.hpp"

namespace cohort::detail {

/// Takes every valid problem. `Gradient` is the type of dw, or void in the other directions.
template <class T, ImageLayout layout, class Gradient>
class ImplicitGemm {
  using Direction = std::conditional_t<std::is_void_v<Gradient>, ImplicitData<T, layout>,
                                       ImplicitWeight<T, layout, Gradient>>;

 public:
  explicit ImplicitGemm(const ConvCall& call)
      : direction_(call), input_(call.conv.input), device_(call.device) {}

  [[nodiscard]] static bool supports() { return true; }

  double estimate() {
    MergeChoice merges[std::size(Direction::configs)];
    const std::size_t index = fastest(Direction::configs, device_, [&](std::size_t i) {
      merges[i] = direction_.choose(Direction::configs[i]);
      return merges[i].clocks;
    });
    config_ = Direction::configs[index];
    merge_ = merges[index].merge;
    // The model leaves out the element kernel's narrow stores, and the latency of its few stages.
    // Only sm_90's factor was measured.
    const double element_overhead = device_.target == Target::sm_90 ? 2.6 : 2;
    if (config_.loader == Loader::element) {
      // Its rival, the halo kernel on copies, leaves out the packing too.
      const double packing = direction_.packs_filter(config_, merge_) ? clocks_to_pack : 0;
      return (merges[index].clocks - packing) * element_overhead;
    }
    // It also leaves out that the chunks of merged groups may lie in different lines of memory.
    constexpr double scattered_overhead = 2;
    return merges[index].clocks * (input_.is_fused(merge_) ? 1 : scattered_overhead);
  }

  bool adopt(const TunedChoice& tuned) {
    config_ = tuned.config;
    merge_ = tuned.merge;
    ConvPlan unused{};
    return index_in(Direction::configs, tuned) < std::size(Direction::configs) &&
           direction_.merges().allow(merge_) && plan(unused);
  }

  struct Choice {
    Config config;
    int merge;
  };

  [[nodiscard]] Choice choice() const { return {config_, merge_}; }

  void resume(const Choice& choice) {
    config_ = choice.config;
    merge_ = choice.merge;
  }

  /// Takes the place of `estimate`, for any configuration. Launch it with launch_pinned.
  void pin(Config config) {
    config_ = config;
    merge_ = direction_.choose(config).merge;
  }

  Status plan(ConvPlan& plan) const { return direction_.plan(config_, merge_, plan); }

  /// Without `may_load_elements`, the element loader must not have been chosen, and is not
  /// compiled.
  template <bool may_load_elements = true, class Epilogue>
  Status launch(Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    return with_index<Direction::configs>(
        index_in(Direction::configs, {.config = config_}), [&](auto index) {
          constexpr Config config = Direction::configs[decltype(index)::value];
          if constexpr (may_load_elements || config.loader != Loader::element) {
            return launch_pinned<config>(workspace, stream, epilogue);
          } else {
            return Status(StatusCode::runtime_error, "the element loader was not compiled");
          }
        });
  }

  template <Config config, class Epilogue>
  Status launch_pinned([[maybe_unused]] Workspace workspace, [[maybe_unused]] Stream stream,
                       [[maybe_unused]] const Epilogue& epilogue) const {
    if constexpr (is_enabled(config.target) && has_kernel<T, layout>(config)) {
      return direction_.template run<config>(merge_, workspace, stream, epilogue);
    } else {
      ConvPlan refused{};
      return plan(refused);
    }
  }

 private:
  Direction direction_;
  const ImageGeometry& input_;
  Device device_;
  Config config_{};
  int merge_ = 1;
};

}  // namespace cohort::detail
