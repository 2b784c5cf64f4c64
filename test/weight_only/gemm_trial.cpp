#include "test/weight_only/gemm_trial.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "instances/call.hpp"
#include "support/describe.hpp"
#include "support/device.hpp"
#include "support/device_buffer.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"
#include "support/tolerance.hpp"

namespace cohort::test {
namespace {

/// E starts as these bytes, a huge number, since the usual poison would pass for an expected NaN.
constexpr std::uint8_t unwritten = 0x7b;
constexpr std::int64_t spare_rows = 3;
constexpr std::int64_t element_size = 2;

Weights random_weights(const WeightOnlyCase& problem) {
  support::Random random(problem.seed);
  Weights weights({problem.code, problem.signature().weight_scale, problem.grouping,
                   std::ssize(problem.rows), problem.n, problem.k},
                  problem.has_zeros, random);
  if (!problem.has_scales) std::ranges::fill(weights.scales, 1);
  return weights;
}

/// Without guards, so that the emulator catches a stray read.
support::DeviceBuffer input(const Bytes& bytes, std::size_t misalignment) {
  return support::DeviceBuffer(bytes, {.misalignment = misalignment, .guarded = false});
}

MaskedGemm<void> as_masked(const GroupedGemm<void>& gemm) {
  return {.a = gemm.a,
          .b = gemm.b,
          .e = gemm.e,
          .row_counts = gemm.row_ends,
          .groups = gemm.groups,
          .max_rows = gemm.max_rows,
          .n = gemm.n,
          .k = gemm.k,
          .a_stride = gemm.a_stride,
          .b_stride = gemm.b_stride,
          .e_stride = gemm.e_stride,
          .b_group_stride = gemm.b_group_stride,
          .kbatch = gemm.kbatch,
          .persistent = gemm.persistent,
          .a_scales = gemm.a_scales,
          .b_scales = gemm.b_scales,
          .b_zeros = gemm.b_zeros,
          .max_compute_units = gemm.max_compute_units};
}

Status run_to_end(const precompiled::Call& call) {
  Plan plan{};
  // `run` must find by itself what is wrong.
  static_cast<void>(call.plan(plan));
  const support::DeviceBuffer workspace(plan.workspace_bytes, {.misalignment = 1});
  const Status status = call.run(workspace.workspace(), nullptr);
  support::synchronize();
  if (!workspace.guards_intact()) support::fail("a guard of the workspace is overwritten");
  return status;
}

/// Reverses the rows of `a`, which is packed, so that gathering has something to undo.
Status run_gated(GroupedGemm<void> gemm, const WeightOnlyCase& problem, const Bytes& a) {
  const std::int64_t row_bytes = gemm.k * element_size;
  Bytes reversed(a.size());
  std::vector<std::int32_t> rows(gemm.max_rows);
  for (std::int64_t row = 0; row < gemm.max_rows; ++row) {
    rows[row] = gemm.max_rows - 1 - row;
    std::copy_n(&a[row * row_bytes], row_bytes, &reversed[rows[row] * row_bytes]);
  }
  const support::DeviceBuffer device_a = input(reversed, 0);
  const support::DeviceBuffer a_rows(rows);
  const support::DeviceBuffer activated(gemm.max_rows * gemm.n / 2 * element_size);
  const Gating<void> gating{.gates = *problem.gates, .products = gemm.e};
  gemm.a = device_a.data();
  gemm.e = activated.data();
  gemm.n /= 2;
  const Gated<Gathered<GroupedGemm<void>>> gated{{gemm, a_rows.data<std::int32_t>(), gemm.max_rows},
                                                 gating};
  return run_to_end({problem.signature(), &gated, problem.config});
}

}  // namespace

precompiled::Signature WeightOnlyCase::signature() const {
  using precompiled::signature_of;
  precompiled::Signature signature = signature_of(GroupedGemm<WeightOnly<bf16, int4x2>, bf16>{});
  if (code == Scalar::fp4) signature = signature_of(GroupedGemm<WeightOnly<bf16, fp4x2>, bf16>{});
  if (code == Scalar::fp8)
    signature = signature_of(GroupedGemm<WeightOnly<bf16, fp8_e4m3>, bf16>{});
  if (code == Scalar::int8)
    signature = signature_of(GroupedGemm<WeightOnly<f16, std::int8_t>, f16>{});
  if (masked) signature.op = precompiled::Operator::masked;
  signature.gathered = signature.gated = gates.has_value();
  return signature;
}

std::string WeightOnlyCase::describe() const {
  constexpr const char* groupings[] = {"32", "64", "128", "row", "block", "matrix"};
  const char* eight_bits = code == Scalar::fp8 ? "fp8" : "int8";
  const char* other = code == Scalar::fp4 ? "fp4" : eight_bits;
  std::string line =
      support::text(code == Scalar::int4 ? "int4" : other, masked ? " masked" : "", ", rows");
  for (const std::int32_t count : rows) line += support::text(' ', count);
  line += support::text(", n ", n, ", k ", k, ", per ", groupings[static_cast<int>(grouping)], ' ',
                        detail::layout_name(layout), has_scales ? "" : ", no scales",
                        has_zeros ? ", zeros" : "", ", kbatch ", kbatch, ", persistent ",
                        persistent, ", units ", max_compute_units, ", gaps ", a_gap, ' ', b_gap,
                        ' ', e_gap, ' ', group_gap, ", offsets ", a_offset, ' ', b_offset, ' ',
                        e_offset, ' ', scale_offset, ", seed ", seed);
  if (gates) line += gates == Gates::halves ? ", gates in halves" : ", gates interleaved";
  return config ? line + ", " + support::describe(*config) : line;
}

std::vector<Config> device_configs(const WeightOnlyCase& problem) {
  std::vector<Config> configs;
  for (const Config& config : precompiled::configs(problem.signature())) {
    if (config.target == support::device_info().target) configs.push_back(config);
  }
  if (configs.empty()) support::fail("no configuration is compiled for ", problem.describe());
  return configs;
}

WeightOnlyTrial::WeightOnlyTrial(WeightOnlyCase problem)
    : weights(random_weights(problem)),
      problem_(std::move(problem)),
      type_(problem_.code == Scalar::int8 ? support::ElementType::f16
                                          : support::ElementType::bf16) {
  const std::int64_t room = std::ranges::max(problem_.rows) + spare_rows;
  std::int64_t live = 0;
  for (const std::int32_t count : problem_.rows) {
    starts_.push_back(std::ssize(live_rows_));
    for (int i = 0; i < count; ++i) live_rows_.push_back(live++);
    if (problem_.masked) live_rows_.resize(starts_.back() + room, -1);
  }
  if (!problem_.masked) live_rows_.resize(live + spare_rows, -1);
  max_rows_ = problem_.masked ? room : std::ssize(live_rows_);
  a = support::random_values(type_, live * problem_.k, problem_.seed + 1);
}

Status WeightOnlyTrial::run(const std::function<void(Arguments&)>& edit) {
  const WeightOnlyCase& p = problem_;
  const std::int64_t rows = std::ssize(live_rows_);
  const std::int64_t a_stride = p.k + p.a_gap;
  const std::int64_t b_stride = weights.row_bytes() + p.b_gap;
  const std::int64_t group_stride = (p.n * b_stride) + p.group_gap;

  Bytes a_bytes(((rows * a_stride) - p.a_gap) * element_size, support::poison_byte);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t i = 0; live_rows_[row] >= 0 && i < p.k; ++i) {
      support::store(type_, a[live_rows_[row] * p.k + i],
                     reinterpret_cast<std::byte*>(&a_bytes[(row * a_stride + i) * element_size]));
    }
  }
  std::vector<std::int32_t> sizes = p.rows;
  if (!p.masked) std::partial_sum(sizes.begin(), sizes.end(), sizes.begin());
  const support::DeviceBuffer device_sizes(sizes, {.guarded = false});
  const auto device_a = input(a_bytes, p.a_offset * element_size);
  const auto codes = input(weights.plain_codes(b_stride, group_stride), p.b_offset);
  const auto scales =
      input(weights.plain_scales(p.layout), p.scale_offset * scale_size(weights.scale));
  const auto zeros = input(weights.plain_zeros(p.layout), p.scale_offset);
  support::DeviceBuffer e(rows * (p.n + p.e_gap) * element_size,
                          {.misalignment = static_cast<std::size_t>(p.e_offset * element_size)});
  e.fill(unwritten);

  Arguments gemm{.a = device_a.data(),
                 .b = codes.data(),
                 .e = e.data(),
                 .row_ends = device_sizes.data<std::int32_t>(),
                 .groups = weights.experts,
                 .max_rows = max_rows_,
                 .n = p.n,
                 .k = p.k,
                 .a_stride = p.a_gap == 0 ? 0 : a_stride,
                 .b_stride = p.b_gap == 0 ? 0 : b_stride,
                 .e_stride = p.e_gap == 0 ? 0 : p.n + p.e_gap,
                 .b_group_stride = p.group_gap == 0 ? 0 : group_stride,
                 .kbatch = p.kbatch,
                 .persistent = p.persistent,
                 .b_scales = {p.has_scales ? scales.data<float>() : nullptr, p.grouping, p.layout},
                 .b_zeros = p.has_zeros ? zeros.data<std::uint8_t>() : nullptr,
                 .max_compute_units = p.max_compute_units};
  if (edit) edit(gemm);
  const MaskedGemm<void> masked = as_masked(gemm);
  const Status status =
      p.gates ? run_gated(gemm, p, a_bytes)
              : run_to_end({p.signature(), p.masked ? static_cast<const void*>(&masked) : &gemm,
                            p.config});
  if (!e.guards_intact()) support::fail("a guard of E is overwritten");
  e_ = e.download<std::uint8_t>();
  return status;
}

std::string WeightOnlyTrial::check(std::int64_t col_step) const { return compare(col_step, false); }

bool WeightOnlyTrial::is_untouched() const {
  return std::ranges::count(e_, unwritten) == std::ssize(e_);
}

std::string WeightOnlyTrial::compare(std::int64_t col_step, bool exactly) const {
  const WeightOnlyCase& p = problem_;
  const std::int64_t pitch = (p.n + p.e_gap) * element_size;
  for (std::int64_t row = 0; row < std::ssize(live_rows_); ++row) {
    for (std::int64_t i = live_rows_[row] < 0 ? 0 : p.n * element_size; i < pitch; ++i) {
      if (e_[row * pitch + i] != unwritten) return support::text("row ", row, " has a stray write");
    }
  }
  const std::int64_t columns = (p.n + col_step - 1) / col_step;
  const auto mismatch = [&](std::int64_t item) -> std::string {
    const std::int64_t group = item / columns;
    const std::int64_t col = item % columns * col_step;
    if (p.rows[group] == 0) return {};
    const std::int64_t half = p.n / 2;
    const std::int64_t b_row = p.gates == Gates::interleaved ? col % half * 2 + col / half : col;
    std::vector<double> line(p.k);
    for (std::int64_t i = 0; i < p.k; ++i) {
      line[i] = support::round_to(type_, weights.value(group, b_row, i));
    }
    for (std::int64_t row = starts_[group]; row < starts_[group] + p.rows[group]; ++row) {
      support::ReferenceSum sum;
      for (std::int64_t i = 0; i < p.k; ++i) sum.add(a[live_rows_[row] * p.k + i] * line[i]);
      const double result = support::load(
          type_, reinterpret_cast<const std::byte*>(&e_[row * pitch + col * element_size]));
      if (exactly ? result == sum.value : support::agrees(result, type_, sum)) continue;
      return support::text("group ", group, ", row ", row - starts_[group], ", column ", col,
                           " is ", result, ", not ", sum.value);
    }
    return {};
  };
  // Decoding a weight takes about as long as this many multiply-adds.
  constexpr double decoding = 20;
  const double cost = (std::ssize(live_rows_) + (decoding * weights.experts)) * columns * p.k;
  return support::find_mismatches(weights.experts * columns, cost, mismatch).first;
}

}  // namespace cohort::test
