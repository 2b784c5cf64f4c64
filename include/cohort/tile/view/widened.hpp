#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/buffer.hpp"
#include "cohort/arch/widen.hpp"
#include "cohort/tile/view/scales.hpp"

namespace cohort::detail {

/// An operand that is stored as codes and multiplied as T. Its depth is counted in values, and that
/// of `codes` in bytes.
template <class T, class CodeView, class ScalesView, bool may_have_mx_layouts = false>
struct WidenedView {
  using Element = T;
  using Codes = CodeView;
  using Scale = typename ScalesView::Element;
  static constexpr Major major = Codes::major;
  static constexpr bool has_tiled_scales = may_have_mx_layouts;

  Codes codes;
  ScalesView scales;
  const std::uint8_t* zeros;  ///< They lie as the scales do. Null for 8.
};

template <class T, class Codes, class Scales, bool is_mx>
struct ViewTraits<WidenedView<T, Codes, Scales, is_mx>> : ViewTraits<void> {
  static constexpr bool is_widened = true;
};

/// Fetches the scales and zero points of a WidenedView's groups.
template <class View>
class GroupScales {
  using Scale = typename View::Scale;
  using Code = typename View::Codes::Element;
  static constexpr bool has_zeros = std::is_same_v<Code, int4x2>;

  using Widen = Widener<typename View::Element, Code, Scale>;

 public:
  /// As they were loaded, so that nothing waits for them before `widener`.
  struct Fetched {
    std::uint32_t scale;
    std::uint32_t zero;
  };

  GroupScales() = default;

  /// The whole wave calls it.
  COHORT_DEVICE explicit GroupScales(const View& view)
      : data_(wave_uniform(view.scales.data)),
        zeros_(wave_uniform(view.zeros)),
        absent_scale_(kept(data_ == nullptr ? one() : 0)),
        absent_zero_(kept(zeros_ == nullptr ? 8 : 0)) {
    const ScaleMap& map = view.scales.map;
    shift_ = kept(map.cols() > 1 ? 5 + min(static_cast<int>(map.grouping()), 2) : 31);
    COHORT_UNROLL
    for (int i = 0; i < (View::has_tiled_scales ? 3 : 1); ++i)
      strides_[i] =
          kept(static_cast<int>(map.offset(0, i == 0 ? 1 : 2 << i, view.scales.live_rows)));
  }

  /// What depth k adds to the place of a row's scales.
  COHORT_DEVICE int column(int k) const {
    const int j = k >> shift_;
    if (!View::has_tiled_scales) return j * strides_[0];
    // A fused multiply-add has 64 bits on AMD, and would wait for a load into its unused half.
    return in_each_lane((j & 3) * strides_[0]) + ((j >> 2 & 1) * strides_[1]) +
           in_each_lane((j >> 3) * strides_[2]);
  }

  /// `row` comes from the view's scales; with `is_clamped` it has been raised to 0. Codes that do
  /// not exist get a finite scale.
  template <bool is_clamped = false>
  COHORT_DEVICE Fetched fetch(int row, int column, bool exists) const {
    const auto load = [&]<class T>(const T* data, int guard) {
      return Buffer(data).template load_bits<sizeof(T)>(
          Buffer::guarded((row + column) * int{sizeof(T)}, guard), exists && Buffer::passes(guard));
    };
    Fetched fetched{load(data_, is_clamped ? -absent_scale_ : row), 0};
    if constexpr (has_zeros)
      fetched.zero = load(zeros_, is_clamped ? -absent_zero_ : row | -absent_zero_);
    return fetched;
  }

  /// With the values that null tensors stand for.
  COHORT_DEVICE Fetched or_absent(const Fetched& fetched) const {
    return {fetched.scale | absent_scale_, fetched.zero | absent_zero_};
  }

  template <bool are_small>
  COHORT_DEVICE auto widener(const Fetched& fetched) const {
    using Chosen = std::conditional_t<are_small, typename SmallScales<Widen>::Type, Widen>;
    return Chosen(or_absent(fetched).scale, or_absent(fetched).zero);
  }

  /// Calls use(are_small) with a std::bool_constant for `widener`. The whole wave calls it.
  template <int count, class Use>
  COHORT_DEVICE static void with_range([[maybe_unused]] const Fetched (&fetched)[count],
                                       const Use& use) {
    if constexpr (requires { SmallScales<Widen>::most_bits; }) {
      constexpr std::uint32_t least = SmallScales<Widen>::least_bits;
      std::uint32_t largest = 0;
      COHORT_UNROLL
      for (const Fetched& each : fetched) largest = max(largest, each.scale - least);
      if (!any_lane(largest > SmallScales<Widen>::most_bits - least)) return use(std::true_type{});
    }
    use(std::false_type{});
  }

 private:
  /// Where registers are less scarce: CDNA's vector ones, and elsewhere the uniform ones. On
  /// gfx1250 in_each_lane reaches only the first 256.
  COHORT_DEVICE static int kept(int value) {
    constexpr bool is_cdna = is_compiling(Target::gfx942) || is_compiling(Target::gfx950);
    return is_cdna ? in_each_lane(value) : wave_uniform(value);
  }

  COHORT_DEVICE static constexpr int one() {
    if (std::is_same_v<Scale, e8m0>) return 127;
    if (std::is_same_v<Scale, float>) return 0x3f800000;
    return std::is_same_v<Scale, f16> ? 0x3c00 : 0x3f80;
  }

  const Scale* data_ = nullptr;
  const std::uint8_t* zeros_ = nullptr;
  /// What stands for a tensor that is null, and otherwise 0.
  int absent_scale_ = 0;
  int absent_zero_ = 0;
  int shift_ = 0;
  /// To the next scale, the fourth and the eighth.
  int strides_[3]{};
};

}  // namespace cohort::detail
