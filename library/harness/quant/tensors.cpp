#include "quant/tensors.hpp"

#include <algorithm>
#include <cmath>

#include "support/device.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::quant {

using support::DeviceBuffer;
using support::text;

/// The rows of a buffer, in bytes.
struct Rows {
  std::int64_t count;
  std::int64_t length;
  std::int64_t pitch;

  [[nodiscard]] std::size_t span() const {
    return count == 0 || length == 0 ? 0 : ((count - 1) * pitch) + length;
  }
};

/// Reads the rows of a buffer. A small one comes to the host in one copy, since copies are slow.
class RowReader {
 public:
  RowReader(const DeviceBuffer& buffer, Rows rows) : buffer_(buffer), rows_(rows) {
    if (buffer.bytes() <= std::size_t{1} << 24) whole_ = buffer.download();
  }

  [[nodiscard]] std::vector<std::byte> row(std::int64_t row) const {
    return read(row * rows_.pitch, rows_.length);
  }

  /// Whether a row is still poison from byte `from` on, with the start of the gap after it.
  [[nodiscard]] bool is_untouched(std::int64_t row, std::int64_t from) const {
    const std::int64_t end =
        row + 1 == rows_.count ? rows_.length : std::min(rows_.pitch, rows_.length + 256);
    return support::is_poison(read((row * rows_.pitch) + from, end - from));
  }

 private:
  [[nodiscard]] std::vector<std::byte> read(std::int64_t offset, std::int64_t count) const {
    if (!whole_.empty()) return {whole_.begin() + offset, whole_.begin() + offset + count};
    std::vector<std::byte> bytes(count);
    if (count != 0) buffer_.read(offset, bytes);
    return bytes;
  }

  const DeviceBuffer& buffer_;
  Rows rows_;
  std::vector<std::byte> whole_;
};

namespace {

Rows x_rows(const Problem& problem) {
  const auto bytes = static_cast<std::int64_t>(support::size_of(problem.type));
  return {problem.experts * problem.rows, problem.x_cols() * bytes, problem.x_pitch() * bytes};
}

Rows q_rows(const Problem& problem) {
  return {problem.experts * problem.rows, problem.q_cols(), problem.q_pitch()};
}

/// With no experts there is nothing to launch, but the library still checks the rest.
Problem accepted(const Problem& problem) {
  Problem empty = problem;
  empty.experts = 0;
  support::check(quantize(empty, {}));
  return problem;
}

unsigned code_at(const Problem& problem, const std::vector<std::byte>& row, std::int64_t col) {
  if (problem.code != CodeType::fp4) return std::to_integer<unsigned>(row[col]);
  return std::to_integer<unsigned>(row[col / 2] >> (col % 2 * 4)) & 15U;
}

bool is_right_code(const Problem& problem, unsigned code, reference::Bracket x,
                   std::uint32_t scale) {
  const unsigned inner = reference::code_for(problem, x.inner, scale);
  if (code == inner) return true;
  const unsigned outer = reference::code_for(problem, x.outer, scale);
  const double value = reference::code_value(problem.code, code);
  const double a = reference::code_value(problem.code, inner);
  const double b = reference::code_value(problem.code, outer);
  if (std::isnan(a)) return std::isnan(value);
  return code == outer || (std::min(a, b) < value && value < std::max(a, b));
}

/// Calls `check(expert, band)` until it returns a fault: for evenly spread bands that hold about
/// `budget` elements, and for those on both sides of each expert's last live row.
template <class Check>
std::string first_fault(const Problem& problem, std::int64_t budget, Check check) {
  if (problem.cols == 0) return {};
  const reference::ScalePlacement placement(problem);
  const std::int64_t step = ((problem.experts * problem.rows * problem.cols - 1) / budget + 1) | 1;
  for (std::int64_t expert = 0; expert < problem.experts; ++expert) {
    const std::int64_t live = placement.bands(problem.live_rows(expert));
    for (std::int64_t band = 0; band < placement.rows(); ++band) {
      if (band % step != 0 && band != live - 1 && band != live) continue;
      if (const std::string fault = check(expert, band); !fault.empty()) {
        return problem.experts == 1 ? fault : text("expert ", expert, ", ", fault);
      }
    }
  }
  return {};
}

}  // namespace

struct Tensors::Results {
  RowReader values;
  RowReader codes;
  std::vector<std::uint32_t> scales;
};

Tensors::Tensors(const Problem& problem, Placements placements)
    : problem_(accepted(problem)), placements_(placements), placement_(problem) {
  if (!placements.x.sparse) {
    const auto row_bytes = static_cast<double>(x_rows(problem).pitch + problem.q_pitch());
    const auto scale_bytes = static_cast<double>(placement_.size() * problem.scale_bytes());
    support::require_device_memory(
        static_cast<double>(problem.experts) *
            ((static_cast<double>(problem.rows) * row_bytes) + scale_bytes),
        text("-rows=", problem.rows, " -cols=", problem.cols));
  }
  x_ = DeviceBuffer(x_rows(problem).span(), placements.x);
  q_ = DeviceBuffer(q_rows(problem).span(), placements.q);
  scales_ = DeviceBuffer(placement_.size(problem.experts) * problem.scale_bytes(),
                         {.guarded = placements.q.guarded});
  if (!problem.live_counts.empty()) live_counts_ = DeviceBuffer(problem.live_counts);
  if (problem.amax_bound) amax_bound_ = DeviceBuffer(std::vector{*problem.amax_bound});
}

Pointers Tensors::pointers() const {
  return {.values = x_.data(),
          .q = q_.data(),
          .scales = scales_.data(),
          .live_counts = problem_.live_counts.empty() ? nullptr : live_counts_.data<std::int32_t>(),
          .amax_bound = problem_.amax_bound ? amax_bound_.data<float>() : nullptr};
}

void Tensors::fill_random(std::uint64_t seed) {
  support::fill_random(x_.data(), problem_.type, x_.bytes() / support::size_of(problem_.type),
                       seed);
}

void Tensors::upload(std::span<const double> x) {
  const Rows rows = x_rows(problem_);
  if (rows.span() == 0) return;
  support::copy_lines_to_device(
      x_.data(), support::encode(problem_.type, x).data(),
      {static_cast<std::size_t>(rows.count), static_cast<std::size_t>(rows.length),
       static_cast<std::size_t>(rows.pitch)});
}

void Tensors::set_live_counts(const std::vector<std::int32_t>& counts) {
  live_counts_.upload(counts);
  problem_.live_counts = counts;
}

void Tensors::poison_results() {
  q_.poison();
  scales_.poison();
}

void Tensors::quantize(void* stream) const {
  support::check(quant::quantize(problem_, pointers(), stream));
}

std::vector<double> Tensors::x_row(std::int64_t row) const {
  const Rows rows = x_rows(problem_);
  std::vector<std::byte> bytes(rows.length);
  if (!bytes.empty()) x_.read(row * rows.pitch, bytes);
  return support::decode(problem_.type, bytes);
}

std::vector<std::uint8_t> Tensors::q_row(std::int64_t row) const {
  std::vector<std::uint8_t> codes(problem_.q_cols());
  if (!codes.empty()) q_.read(row * problem_.q_pitch(), std::as_writable_bytes(std::span(codes)));
  return codes;
}

std::vector<std::uint32_t> Tensors::scales() const {
  if (problem_.scale == ScaleKind::fp32) return scales_.download<std::uint32_t>();
  const std::vector<std::uint8_t> bytes = scales_.download<std::uint8_t>();
  return {bytes.begin(), bytes.end()};
}

std::int64_t Tensors::scale_index(std::int64_t expert, std::int64_t band,
                                  std::int64_t group) const {
  return placement_.offset(expert, band, group, problem_.live_rows(expert));
}

std::string Tensors::check(std::int64_t budget) const {
  support::synchronize();
  if (!q_.guards_intact()) return "bytes beside q were written";
  if (!scales_.guards_intact()) return "bytes beside the scales were written";
  const Results results{{x_, x_rows(problem_)}, {q_, q_rows(problem_)}, scales()};
  const std::string fault = first_fault(
      problem_, budget,
      [&](std::int64_t expert, std::int64_t band) { return check_band(expert, band, results); });
  return fault.empty() ? check_padding(results.scales) : fault;
}

/// Once the live scales and the padding are struck out, nothing but poison may be left.
std::string Tensors::check_padding(std::vector<std::uint32_t> stored) const {
  const bool is_fp32 = problem_.scale == ScaleKind::fp32;
  const std::uint32_t poison = is_fp32 ? 0xffffffffU : 0xffU;
  for (std::int64_t expert = 0; expert < problem_.experts; ++expert) {
    const std::int64_t live = placement_.bands(problem_.live_rows(expert));
    for (std::int64_t r = 0; r < placement_.padded_rows(expert, problem_.experts); ++r) {
      for (std::int64_t j = 0; j < placement_.padded_cols(); ++j) {
        const bool is_padding = r >= placement_.rows() || j >= placement_.cols();
        if (!is_padding && r >= live) continue;
        std::uint32_t& scale = stored[scale_index(expert, r, j)];
        if (is_padding && reference::scale_value(problem_.scale, scale) != 1) {
          return text("the padding at scale (", r, ", ", j, ") is ", scale);
        }
        scale = poison;
      }
    }
  }
  const auto stray = std::ranges::find_if(stored, [&](std::uint32_t s) { return s != poison; });
  if (stray == stored.end()) return {};
  return text("scale ", stray - stored.begin(), " belongs to no live row but was written");
}

std::string Tensors::check_band(std::int64_t expert, std::int64_t band,
                                const Results& results) const {
  const std::int64_t first_row = band * placement_.band_rows();
  const std::int64_t cols = problem_.cols;
  std::vector<std::vector<reference::Bracket>> x;
  std::vector<std::vector<std::byte>> q;
  for (std::int64_t row = first_row;
       row < std::min(first_row + placement_.band_rows(), problem_.rows); ++row) {
    const std::int64_t stacked = (expert * problem_.rows) + row;
    const bool is_live = row < problem_.live_rows(expert);
    if (!placements_.q.sparse &&
        !results.codes.is_untouched(stacked, is_live ? problem_.q_cols() : 0)) {
      return text("row ", row, is_live ? ": the gap after it" : " is not live but", " was written");
    }
    if (!is_live) continue;
    const std::vector<double> values = support::decode(problem_.type, results.values.row(stacked));
    std::vector<reference::Bracket>& brackets = x.emplace_back(cols);
    for (std::int64_t col = 0; col < cols; ++col) {
      brackets[col] = problem_.gated_silu
                          ? reference::gated_silu(problem_.type, values[col], values[cols + col])
                          : reference::Bracket{values[col], values[col]};
    }
    q.push_back(results.codes.row(stacked));
    if (problem_.code == CodeType::fp4 && cols % 2 == 1 && code_at(problem_, q.back(), cols) != 0) {
      return text("row ", row, ": the unused last nibble is not zero");
    }
  }

  for (std::int64_t group = 0; !x.empty() && group < placement_.cols(); ++group) {
    const std::int64_t first = group * placement_.group_cols();
    const std::int64_t end = std::min(first + placement_.group_cols(), cols);
    reference::Bracket amax{};
    for (const auto& row : x) {
      for (std::int64_t col = first; col < end; ++col) {
        amax.inner = reference::fold_amax(problem_, amax.inner, row[col].inner);
        amax.outer = reference::fold_amax(problem_, amax.outer, row[col].outer);
      }
    }
    const std::uint32_t scale = results.scales[scale_index(expert, band, group)];
    const std::uint32_t least = reference::scale_for(problem_, amax.inner);
    if (scale < least || scale > reference::scale_for(problem_, amax.outer)) {
      return text("scale (", band, ", ", group, ") for amax ", amax.inner, " is 0x", std::hex,
                  scale, " and should be 0x", least);
    }
    for (std::size_t i = 0; i < x.size(); ++i) {
      for (std::int64_t col = first; col < end; ++col) {
        const unsigned code = code_at(problem_, q[i], col);
        if (is_right_code(problem_, code, x[i][col], scale)) continue;
        return text("code (", first_row + i, ", ", col, ") for ", x[i][col].inner, " is 0x",
                    std::hex, code, " and should be 0x",
                    reference::code_for(problem_, x[i][col].inner, scale));
      }
    }
  }
  return {};
}

std::string Tensors::check_dequantize(std::int64_t budget) const {
  const Rows rows = x_rows(problem_);
  const DeviceBuffer y(rows.span(), placements_.x);
  Pointers to_y = pointers();
  to_y.values = y.data();
  support::check(dequantize(problem_, to_y));
  support::synchronize();
  if (!y.guards_intact()) return "bytes beside y were written";

  const Results results{{y, rows}, {q_, q_rows(problem_)}, scales()};
  const auto row_bytes = static_cast<std::int64_t>(problem_.cols * support::size_of(problem_.type));
  return first_fault(problem_, budget, [&](std::int64_t expert, std::int64_t band) -> std::string {
    const std::int64_t end = std::min((band + 1) * placement_.band_rows(), problem_.rows);
    for (std::int64_t row = band * placement_.band_rows(); row < end; ++row) {
      const std::int64_t stacked = (expert * problem_.rows) + row;
      const bool is_live = row < problem_.live_rows(expert);
      if (!placements_.x.sparse && !results.values.is_untouched(stacked, is_live ? row_bytes : 0)) {
        return text("row ", row, " of y: bytes that hold no live value were written");
      }
      if (!is_live) continue;
      const std::vector<double> values =
          support::decode(problem_.type, results.values.row(stacked));
      const std::vector<std::byte> codes = results.codes.row(stacked);
      for (std::int64_t col = 0; col < problem_.cols; ++col) {
        const std::uint32_t scale =
            results.scales[scale_index(expert, band, col / placement_.group_cols())];
        const double product = reference::code_value(problem_.code, code_at(problem_, codes, col)) *
                               reference::scale_value(problem_.scale, scale);
        const double wanted = support::round_to(problem_.type, static_cast<float>(product));
        if (values[col] == wanted || (std::isnan(values[col]) && std::isnan(wanted))) continue;
        return text("y (", row, ", ", col, ") is ", values[col], " and should be ", wanted);
      }
    }
    return {};
  });
}

}  // namespace cohort::quant
