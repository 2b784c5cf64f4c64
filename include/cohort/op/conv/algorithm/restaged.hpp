#pragma once

#include <cstddef>
#include <type_traits>

#include "cohort/op/conv/algorithm/restaged/launch.hpp"

namespace cohort::detail {

/// Runs the halo or depthwise kernels, or implicit GEMM's fast loaders, on aligned channels-last
/// copies of the tensors that are not. `Gradient` is the type of dw, or void in the other
/// directions.
template <class T, ImageLayout layout, class Gradient>
class RestagedAlgorithm {
 public:
  explicit RestagedAlgorithm(const ConvCall& call) : call_(call) {}

  /// A pinned merge factor asks for implicit GEMM on the caller's own tensors.
  [[nodiscard]] bool supports() const {
    const ConvGeometry& conv = call_.conv;
    const bool is_served = layout == ImageLayout::nhwgc &&
                           has_whole_chunks(conv.input, conv.groups, sizeof(T)) &&
                           has_whole_chunks(conv.output, conv.groups, sizeof(T));
    return call_.pinned_merge == 0 && conv.batch > 0 && !is_served;
  }

  double estimate() {
    for (const Padding padding :
         {Padding::groups, Padding::channels, Padding::fold, Padding::stride, Padding::pixels}) {
      // The copies hold values of type T, so an fp32 result must be written in place.
      const bool folds_result =
          padding == Padding::fold && call_.direction == ConvDirection::backward_data;
      if (!call_.has_float_result) resume({padding, Inner::halo});
      // For an odd number of 16-bit channels, and a filter that the halo kernels do not take.
      if (padding == Padding::groups && clocks_ == unfit && layout == ImageLayout::nhwgc &&
          sizeof(T) == 2 && !call_.has_float_result) {
        resume({padding, Inner::depthwise});
      }
      if (!call_.has_float_result || !folds_result) resume({padding, Inner::implicit_gemm});
    }
    return clocks_;
  }

  /// A tuning's kernel is one for the caller's own tensors.
  static bool adopt(const TunedChoice& /*tuned*/) { return false; }

  struct Choice {
    Padding padding;
    Inner inner;
  };

  [[nodiscard]] Choice choice() const { return {padding_, best_.algorithm}; }

  /// Takes it, unless a faster one has been taken.
  void resume(const Choice& choice) {
    if (choice.inner == Inner::halo) {
      weigh<HaloAlgorithm<T, ImageLayout::nhwgc, Gradient>>(choice);
    } else if (choice.inner == Inner::depthwise) {
      weigh<DepthwiseAlgorithm<T, ImageLayout::nhwgc, Gradient>>(choice);
    } else {
      weigh<ImplicitGemm<T, ImageLayout::nhwgc, Gradient>>(choice);
    }
  }

  Status plan(ConvPlan& plan) const {
    plan = best_.inner;
    // GNHWC may come here only to share NHWGC's kernels.
    constexpr const char* names[] = {"restaged halo", "restaged depthwise",
                                     "restaged implicit GEMM"};
    if (launches(best_.restaging) != 0) plan.algorithm = names[static_cast<int>(best_.algorithm)];
    if (best_.restaging.merges_pixels) plan.algorithm = "implicit GEMM on merged pixels";
    // The caller has none of the groups that were added.
    while (call_.conv.groups % plan.num_groups_to_merge != 0) --plan.num_groups_to_merge;
    plan.workspace_bytes = best_.pieces(weight_bytes).layout.bytes();
    if (excludes_functors(best_)) {
      ConvPlan other{};
      COHORT_DETAIL_TRY(with_stand_in([&](const auto& stand_in) { return stand_in.plan(other); }));
      plan.workspace_bytes = max(plan.workspace_bytes, other.workspace_bytes);
    }
    return {};
  }

  template <class Epilogue>
  Status launch(Workspace workspace, Stream stream, const Epilogue& epilogue) const {
    if constexpr (!copies_tiled_results && !std::is_same_v<Epilogue, PassThrough> &&
                  !std::is_same_v<Epilogue, WithFloatResult<PassThrough>>) {
      if (excludes_functors(best_)) {
        return with_stand_in(
            [&](const auto& stand_in) { return stand_in.launch(workspace, stream, epilogue); });
      }
    }
    [[maybe_unused]] const auto moved =
        placed(epilogue,
               ResultPlaces::of(call_.conv.groups, call_.result(), best_.restaging.call.result()));
    if constexpr (has_float_result<Epilogue>) {
      return launch_restaged<T, Gradient>(call_.conv, best_, workspace, stream, epilogue, epilogue);
    } else if constexpr (copies_tiled_results) {
      return launch_restaged<T, Gradient>(call_.conv, best_, workspace, stream, moved, moved);
    } else {
      return launch_restaged<T, Gradient>(call_.conv, best_, workspace, stream, moved, epilogue);
    }
  }

 private:
  static constexpr std::size_t weight_bytes = sizeof(WeightOf<T, Gradient>);
  /// Under NHWGC, that would compile implicit GEMM a second time for each functor.
  static constexpr bool copies_tiled_results = layout != ImageLayout::nhwgc;

  /// For that reason, a functor cannot follow implicit GEMM there into a folded dx or merged
  /// pixels.
  [[nodiscard]] bool excludes_functors(const RestagedPlan& plan) const {
    if (copies_tiled_results || plan.algorithm != Inner::implicit_gemm || !std::is_void_v<Gradient>)
      return false;
    return plan.restaging.merges_pixels ||
           (plan.restaging.folds && call_.direction == ConvDirection::backward_data);
  }

  /// Calls `action` with the fastest algorithm that a functor can follow.
  template <class Action>
  Status with_stand_in(const Action& action) const {
    RestagedAlgorithm restaged(call_);
    restaged.serves_functors_ = true;
    ImplicitGemm<T, layout, Gradient> in_place(call_);
    return restaged.estimate() < in_place.estimate() ? action(restaged) : action(in_place);
  }

  template <class Algorithm>
  void weigh(const Choice& choice) {
    const bool may_copy_result = copies_tiled_results && !call_.has_float_result;
    RestagedPlan plan{{call_, sizeof(T), choice.padding, choice.inner, may_copy_result},
                      choice.inner};
    Restaging& restaging = plan.restaging;
    if (!restaging.is_possible || (serves_functors_ && excludes_functors(plan))) return;
    if (restaging.merges_pixels) {
      if (layout != ImageLayout::nhwgc) return;
    } else if (layout == ImageLayout::nhwgc && launches(restaging) == 0) {
      return;  // With nothing to copy, this is what NHWGC's other algorithms do.
    }
    const double copying = copy_clocks(restaging);
    const double least = restaging.call.memory_clocks();
    if (copying + least >= clocks_) return;
    // Backward-weight's partials may take the room that the copies need, and then it splits less.
    for (int& splits = restaging.call.pinned_splits;; splits = plan.inner.splits / 2) {
      Algorithm inner(restaging.call);
      if (!inner.supports()) return;
      const double clocks = copying + max(inner.estimate(), least);
      if (clocks >= clocks_ || !inner.plan(plan.inner)) return;
      if (plan.inner.config.loader == Loader::element) return;
      if (is_modest(plan)) {
        best_ = plan;
        padding_ = choice.padding;
        clocks_ = clocks;
        return;
      }
      if (plan.inner.splits <= 1) return;
    }
  }

  static int launches(const Restaging& restaging) {
    return int{restaging.copies_input} + int{restaging.copies_output} +
           int{restaging.copies_filter};
  }

  [[nodiscard]] double copy_clocks(const Restaging& restaging) const {
    constexpr double clocks_per_launch = 3000;
    const ConvGeometry& given = call_.conv;
    const ConvGeometry& copy = restaging.call.conv;
    double values = 0;
    if (restaging.copies_input) values += given.values(given.input) + copy.values(copy.input);
    if (restaging.copies_output) values += given.values(given.output) + copy.values(copy.output);
    if (restaging.copies_filter) values += given.weights() + copy.weights();
    return call_.clocks_to_move(values * sizeof(T) / 2) + (launches(restaging) * clocks_per_launch);
  }

  /// Whether the workspace stays within 64 MiB and twice the tensors' bytes.
  [[nodiscard]] bool is_modest(const RestagedPlan& plan) const {
    constexpr double allowance = 64 << 20;
    const ConvGeometry& conv = call_.conv;
    const double tensors = ((conv.values(conv.input) + conv.values(conv.output)) * sizeof(T)) +
                           (conv.weights() * weight_bytes);
    return static_cast<double>(plan.pieces(weight_bytes).layout.bytes()) <=
           allowance + (2 * tensors);
  }

  const ConvCall& call_;
  RestagedPlan best_;
  Padding padding_{};
  double clocks_ = unfit;
  bool serves_functors_ = false;
};

}  // namespace cohort::detail
