// The device memory of one problem, and the check of its results against the reference.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "quant/problem.hpp"
#include "quant/reference.hpp"
#include "support/device_buffer.hpp"

namespace cohort::quant {

struct Placements {
  support::Placement x;
  support::Placement q;
};

/// Everything starts out poisoned. Rows are numbered through all experts.
class Tensors {
 public:
  /// A check of more elements than this takes a sample of the rows.
  static constexpr std::int64_t default_budget = std::int64_t{1} << 24;

  /// Throws, before it allocates, for a problem that the library or the device cannot take.
  explicit Tensors(const Problem& problem, Placements placements = {});

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] Pointers pointers() const;

  void fill_random(std::uint64_t seed);
  /// All of x, row by row, without the gaps.
  void upload(std::span<const double> x);
  void set_live_counts(const std::vector<std::int32_t>& counts);
  void poison_results();

  void quantize(void* stream = nullptr) const;

  [[nodiscard]] std::vector<double> x_row(std::int64_t row) const;
  [[nodiscard]] std::vector<std::uint8_t> q_row(std::int64_t row) const;
  /// In memory order, each as it is stored.
  [[nodiscard]] std::vector<std::uint32_t> scales() const;

  /// The first thing that is wrong with codes, scales, padding or bytes that must stay untouched;
  /// empty if nothing is. Any NaN code stands for any other.
  [[nodiscard]] std::string check(std::int64_t budget = default_budget) const;
  /// Dequantizes the results into memory of its own, and checks that in the same way.
  [[nodiscard]] std::string check_dequantize(std::int64_t budget = default_budget) const;

 private:
  struct Results;

  [[nodiscard]] std::string check_padding(std::vector<std::uint32_t> stored) const;
  [[nodiscard]] std::string check_band(std::int64_t expert, std::int64_t band,
                                       const Results& results) const;
  [[nodiscard]] std::int64_t scale_index(std::int64_t expert, std::int64_t band,
                                         std::int64_t group) const;

  Problem problem_;
  Placements placements_;
  reference::ScalePlacement placement_;
  support::DeviceBuffer x_;
  support::DeviceBuffer q_;
  support::DeviceBuffer scales_;
  support::DeviceBuffer live_counts_;
  support::DeviceBuffer amax_bound_;
};

}  // namespace cohort::quant
