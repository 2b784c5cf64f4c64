// The scales of a quantized tensor: which elements share one, and where it is stored.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/core/macros.hpp"
#include "cohort/core/math.hpp"
#include "cohort/core/small_float.hpp"
#include "cohort/core/status.hpp"

namespace cohort {

/// The elements that share a scale. The last group along an axis may be short.
enum class Grouping : std::uint8_t {
  per_32,     ///< 32 adjacent elements of a row.
  per_64,     ///< 64 of them.
  per_128,    ///< 128 of them.
  per_row,    ///< A whole row.
  per_block,  ///< 128 rows by 128 columns.
  per_matrix  ///< A whole matrix. A GEMM reads such scales; Quantize does not make them.
};

/// These are stored formats: an enumerator never changes its meaning.
enum class ScaleLayout : std::uint8_t {
  row_major,
  transposed,      ///< Column-major. The pitch is the number of live rows.
  padded_columns,  ///< Column-major. The pitch is the number of rows, rounded up to 4.
  /// Tiles of 32 rows by 8 scales, with each matrix of a stack padded. For e8m0 and per_32.
  mx_shuffled,
  mx_n32k4,  ///< Tiles of 32 rows by 4 scales. For e8m0 and per_32.
  /// As mx_shuffled, but as in AITER a stack is one tall matrix, which is padded once.
  aiter_mx_shuffled,
  column_major  ///< The pitch is the number of rows, live or not.
};

/// Device memory that holds scales of type float or e8m0, together with how to read it.
template <class T>
struct Scales {
  T* data = nullptr;
  Grouping grouping = Grouping::per_128;
  ScaleLayout layout = ScaleLayout::row_major;

  /// What one operator wrote can be handed to another as it is.
  template <class Const>
    requires(std::is_same_v<Const, const T> && !std::is_const_v<T>)
  constexpr operator Scales<Const>() const {
    return {data, grouping, layout};
  }
};

namespace detail {

inline constexpr int block_rows = 128;
inline constexpr ScaleLayout last_scale_layout = ScaleLayout::column_major;

COHORT_HOST_DEVICE constexpr bool is_mx_layout(ScaleLayout layout) {
  return layout >= ScaleLayout::mx_shuffled && layout <= ScaleLayout::aiter_mx_shuffled;
}

COHORT_HOST_DEVICE constexpr bool is_by_columns(ScaleLayout layout) {
  return layout != ScaleLayout::row_major && !is_mx_layout(layout);
}

inline const char* layout_name(ScaleLayout layout) {
  constexpr const char* names[] = {"row_major",   "transposed", "padded_columns",
                                   "mx_shuffled", "mx_n32k4",   "aiter_mx_shuffled",
                                   "column_major"};
  return layout <= last_scale_layout ? names[static_cast<int>(layout)] : "unknown";
}

/// The columns of a whole group, in a matrix of `cols` columns.
COHORT_HOST_DEVICE constexpr int group_cols(Grouping grouping, int cols) {
  if (grouping == Grouping::per_row || grouping == Grouping::per_matrix) return max(cols, 1);
  return grouping == Grouping::per_block ? 128 : 32 << static_cast<int>(grouping);
}

/// The rows of scales that `rows` rows of a matrix have.
COHORT_HOST_DEVICE constexpr int scale_rows(Grouping grouping, int rows) {
  if (grouping == Grouping::per_matrix) return 1;
  return grouping == Grouping::per_block ? (rows + block_rows - 1) / block_rows : rows;
}

}  // namespace detail

/// Where the scales of one [rows, cols] matrix lie, alone or in a stack.
class ScaleMap {
 public:
  /// Scale (r, j) of a matrix in a stack lies at `start` + offset(`row` + r, j).
  struct Origin {
    std::int64_t start;
    int row;
  };

  ScaleMap() = default;

  COHORT_HOST_DEVICE constexpr ScaleMap(Grouping grouping, ScaleLayout layout, std::int64_t rows,
                                        std::int64_t cols)
      : grouping_(grouping),
        layout_(layout),
        rows_(detail::scale_rows(grouping, static_cast<int>(rows))),
        cols_(static_cast<int>(detail::ceil_div<unsigned>(
            cols, detail::group_cols(grouping, static_cast<int>(cols))))),
        padded_rows_(detail::round_up(rows_, row_multiple(layout))),
        padded_cols_(detail::round_up(cols_, col_multiple(layout))) {}

  [[nodiscard]] COHORT_HOST_DEVICE constexpr Grouping grouping() const { return grouping_; }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr ScaleLayout layout() const { return layout_; }

  /// The extents of the matrix of scales, without and with padding.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int rows() const { return rows_; }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int cols() const { return cols_; }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int padded_rows() const { return padded_rows_; }
  [[nodiscard]] COHORT_HOST_DEVICE constexpr int padded_cols() const { return padded_cols_; }

  /// The scales to allocate for one matrix.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr std::int64_t size() const {
    return std::int64_t{padded_rows_} * padded_cols_;
  }

  /// The same for a stack.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr std::int64_t size(std::int64_t matrices) const {
    if (layout_ != ScaleLayout::aiter_mx_shuffled) return matrices * size();
    return detail::round_up<std::int64_t>(matrices * rows_, row_multiple(layout_)) * padded_cols_;
  }

  [[nodiscard]] COHORT_HOST_DEVICE constexpr Origin origin(int matrix) const {
    const bool shares_tiles = layout_ == ScaleLayout::aiter_mx_shuffled;
    const std::int64_t first = std::int64_t{matrix} * (shares_tiles ? rows_ : padded_rows_);
    const int row = shares_tiles ? static_cast<int>(first & 31) : 0;
    return {(first - row) * padded_cols_, row};
  }

  /// The position of the scale in row `row` and column `col` of the matrix of scales.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr std::int64_t offset(int row, int col) const {
    return offset(row, col, rows_);
  }

  /// The same when only the first `live_rows` rows of scales were written.
  [[nodiscard]] COHORT_HOST_DEVICE constexpr std::int64_t offset(int row, int col,
                                                                 int live_rows) const {
    if (!detail::is_mx_layout(layout_)) {
      const bool by_rows = layout_ == ScaleLayout::row_major;
      const int column_pitch = layout_ == ScaleLayout::transposed ? live_rows : padded_rows_;
      return (std::int64_t{by_rows ? row : col} * (by_rows ? cols_ : column_pitch)) +
             (by_rows ? col : row);
    }
    const std::int64_t band = std::int64_t{row & ~31} * padded_cols_;
    if (layout_ == ScaleLayout::mx_n32k4) {
      return band + (((col & ~3) * 32) + ((row & 31) * 4) + (col & 3));
    }
    return band + (((col & ~7) * 32) + ((col & 3) * 64) + ((row & 15) * 4) + ((col & 4) >> 1) +
                   ((row & 16) >> 4));
  }

 private:
  COHORT_HOST_DEVICE static constexpr int row_multiple(ScaleLayout layout) {
    if (detail::is_mx_layout(layout)) return layout == ScaleLayout::mx_n32k4 ? 32 : 256;
    return layout == ScaleLayout::padded_columns ? 4 : 1;
  }

  COHORT_HOST_DEVICE static constexpr int col_multiple(ScaleLayout layout) {
    if (!detail::is_mx_layout(layout)) return 1;
    return layout == ScaleLayout::mx_n32k4 ? 4 : 8;
  }

  Grouping grouping_ = Grouping::per_128;
  ScaleLayout layout_ = ScaleLayout::row_major;
  int rows_ = 0;
  int cols_ = 0;
  int padded_rows_ = 0;
  int padded_cols_ = 0;
};

namespace detail {

template <class T>
concept ScaleType =
    std::is_same_v<std::remove_const_t<T>, float> || std::is_same_v<std::remove_const_t<T>, e8m0>;

constexpr bool takes_scales(CodeFormat format, bool is_e8m0) {
  return format != (is_e8m0 ? CodeFormat::int8 : CodeFormat::e2m1);
}

/// Whether elements of `format` can have such scales. `name` is the Scales argument's.
inline Status check_scales(CodeFormat format, bool is_e8m0, Grouping grouping, ScaleLayout layout,
                           const char* name) {
  if (grouping == Grouping::per_matrix)
    return invalid(name, ".grouping = per_matrix: only a GEMM takes it");
  if (grouping > Grouping::per_matrix) {
    return invalid(name, ".grouping = ", static_cast<int>(grouping), ": must be a Grouping");
  }
  if (layout > last_scale_layout) {
    return invalid(name, ".layout = ", static_cast<int>(layout), ": must be a ScaleLayout");
  }
  if (!takes_scales(format, is_e8m0)) {
    return invalid(name, is_e8m0 ? " = e8m0: int8 takes fp32 scales"
                                 : " = fp32: fp4 takes e8m0 scales, as the MX formats define");
  }
  if (is_mx_layout(layout) && !(is_e8m0 && grouping == Grouping::per_32)) {
    return invalid(name, ".layout = ", layout_name(layout),
                   ": the MX layouts hold e8m0 scales of groups of 32");
  }
  return {};
}

}  // namespace detail
}  // namespace cohort
