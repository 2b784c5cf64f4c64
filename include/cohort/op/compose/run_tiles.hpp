// Checks a caller's Problem, chooses its configuration, and launches it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cohort/kernel/compose/stack_problem.hpp"
#include "cohort/op/common/choose_config.hpp"
#include "cohort/op/common/formats.hpp"
#include "cohort/op/common/launch_tiled.hpp"
#include "cohort/op/common/tile_configs.hpp"
#include "cohort/op/compose/stacks.hpp"

namespace cohort::detail {

template <class Problem>
concept HasStacks = is_stack<typename Problem::A> || is_stack<typename Problem::B>;

template <class Problem, class Params>
constexpr bool is_any_problem() {
  if constexpr (HasStacks<Problem>) {
    return is_stack_problem<Problem, Params>();
  } else {
    return is_problem<Problem, Params>();
  }
}

template <class T>
constexpr const auto& dma_configs() {
  if constexpr (sizeof(T) == 1) {
    return expert_configs;
  } else {
    return gemm_configs;
  }
}

/// A Problem's parameters, and what the host knows of its operands.
template <class Problem>
class ViewLaunch {
 public:
  explicit ViewLaunch(const typename Problem::Params& params) : params_(params) {}

  static constexpr const auto& configs = vector_configs;
  static constexpr bool may_be_aligned =
      requires(const typename Problem::Params& params) { Problem::is_aligned(params); };

  static Status check() { return {}; }
  /// A guess, as only the device knows K. This many make a tile's main loop outweigh its store.
  [[nodiscard]] static double steps() { return 16; }

  [[nodiscard]] bool is_aligned() const {
    if constexpr (may_be_aligned) return Problem::is_aligned(params_);
    return false;
  }

  template <Config config, class Parts>
  Status launch(std::int64_t tiles, const Device& device, Stream stream) const {
    return launch_tiles<config, Problem, Parts>(params_, {tiles}, nullptr, device, stream);
  }

 private:
  const typename Problem::Params& params_;
};

template <class Problem>
class StackLaunch {
  using T = typename Problem::A::Element;

 public:
  explicit StackLaunch(const typename Problem::Params& params)
      : params_(params), a_(Problem::a_stack(params)), b_(Problem::b_stack(params)) {}

  static constexpr const auto& configs = dma_configs<T>();
  static constexpr bool may_be_aligned = true;

  Status check() {
    COHORT_DETAIL_TRY(resolve(a_, "a_stack"));
    COHORT_DETAIL_TRY(resolve(b_, "b_stack"));
    if (a_.depth == b_.depth) return {};
    return invalid("b_stack.depth = ", b_.depth, ": must be that of a_stack, ", a_.depth);
  }

  [[nodiscard]] double steps() const {
    return ceil_div(static_cast<int>(a_.depth), step_elements<T>);
  }
  [[nodiscard]] bool is_aligned() const { return misfit(a_) == nullptr && misfit(b_) == nullptr; }

  template <Config config, class Parts>
  Status launch(std::int64_t tiles, const Device& device, Stream stream) const {
    constexpr bool is_fast = config.loader != Loader::element;
    if (is_fast && !is_aligned()) {
      const bool is_a = misfit(a_) != nullptr;
      return invalid("config.loader = ", name(config.loader), ": for ",
                     is_a ? "a_stack" : "b_stack", " it needs ", is_a ? misfit(a_) : misfit(b_));
    }
    using Viewed = StackProblem<Problem, is_fast>;
    typename Viewed::Params params{.a = a_, .b = b_, .own = params_};
    if constexpr (uses_maps(config)) {
      COHORT_DETAIL_TRY(encode_stack_map(params.maps[0], a_, config.tile_m));
      COHORT_DETAIL_TRY(encode_stack_map(params.maps[1], b_, config.tile_n));
    }
    return launch_tiles<config, Viewed, Parts>(params, {tiles}, nullptr, device, stream);
  }

 private:
  const typename Problem::Params& params_;
  typename Problem::A a_;
  typename Problem::B b_;
};

template <class Parts, class Problem>
inline constexpr bool has_default_pipeline =
    std::is_same_v<typename Parts::template Pipeline<vector_configs[0], Problem>,
                   DefaultPipeline<vector_configs[0], Problem>>;

template <class Problem>
class TileRun {
  using Launch = std::conditional_t<HasStacks<Problem>, StackLaunch<Problem>, ViewLaunch<Problem>>;
  using T = typename Problem::A::Element;

 public:
  TileRun(const typename Problem::Params& params, Stream stream)
      : params_(params), launch_(params), stream_(stream) {}

  template <Config config, class Parts>
  Status pinned() {
    COHORT_DETAIL_TRY(check());
    return launch<config, Parts>();
  }

  /// With a fast loader where the host can tell that the operands allow one.
  template <class Parts>
  Status automatic() {
    COHORT_DETAIL_TRY(check());
    if constexpr (Launch::may_be_aligned && has_fast_loader<typename Problem::A> &&
                  has_fast_loader<typename Problem::B>) {
      if (launch_.is_aligned()) return launch_best<true, Parts>();
    }
    return launch_best<false, Parts>();
  }

  template <Loader loader, class Parts>
  Status with_loader() {
    COHORT_DETAIL_TRY(check());
    return launch_best<loader != Loader::element, Parts>();
  }

 private:
  Status check() {
    COHORT_DETAIL_TRY(launch_.check());
    COHORT_DETAIL_TRY(current_device(device_));
    return check_format<T>(device_.target, Scaling::after_sum, "A");
  }

  [[nodiscard]] std::int64_t tiles(Config config) const {
    return Problem::tiles(params_, TileShape{config.tile_m, config.tile_n});
  }

  template <Config config, class Parts>
  Status launch() const {
    const std::int64_t count = tiles(config);
    COHORT_DETAIL_TRY(check_extent(count, "tiles"));
    COHORT_DETAIL_TRY(check_target(config, device_));
    // A configuration that has no kernel has been refused by now.
    if constexpr (is_enabled(config.target) && has_format<T>(config.target, Scaling::after_sum)) {
      return launch_.template launch<config, Parts>(count, device_, stream_);
    } else {
      return {};
    }
  }

  template <bool is_fast, class Parts>
  Status launch_best() const {
    // A Pipeline of the caller's own could not drive TMA or TDM.
    if constexpr (has_default_pipeline<Parts, Problem>) {
      return launch_from<Launch::configs, is_fast, Parts>();
    } else {
      return launch_from<vector_configs, is_fast, Parts>();
    }
  }

  template <const auto& configs, bool is_fast, class Parts>
  Status launch_from() const {
    const std::size_t best = fastest(configs, device_, [&](std::size_t index) {
      const Config& config = configs[index];
      if ((config.loader != Loader::element) != is_fast) return unfit;
      return estimate_clocks(config, device_, static_cast<double>(tiles(config)), launch_.steps());
    });
    return with_index<configs>(best, [&](auto index) -> Status {
      constexpr Config config = configs[decltype(index)::value];
      if constexpr ((config.loader != Loader::element) == is_fast) return launch<config, Parts>();
      return Status(StatusCode::no_device, "no configuration was compiled for this device");
    });
  }

  const typename Problem::Params& params_;
  Launch launch_;
  Stream stream_;
  Device device_{};
};

}  // namespace cohort::detail
