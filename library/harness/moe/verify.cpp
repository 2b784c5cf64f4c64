#include <algorithm>
#include <map>

#include "moe/layer.hpp"
#include "moe/reference.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::moe {
namespace {

using Indices = std::vector<std::int64_t>;
using Row = std::vector<double>;
constexpr auto bf16_type = support::ElementType::bf16;

/// All indices below `extent`, or one at random from each of `most` parts, and the last.
Indices sample(std::int64_t extent, std::int64_t most, support::Random& random) {
  const std::int64_t parts = std::min(extent, most);
  Indices indices;
  for (std::int64_t i = 0; i < parts; ++i) {
    indices.push_back(random.between(i * extent / parts, ((i + 1) * extent / parts) - 1));
  }
  if (parts != 0 && indices.back() != extent - 1) indices.push_back(extent - 1);
  return indices;
}

class Verifier {
 public:
  Verifier(const Layer& layer, std::uint64_t seed)
      : layer_(layer),
        shape_(layer.shape),
        ids_(layer.expert_ids.download<std::int32_t>()),
        weights_(layer.weights.download<float>()),
        routes_(reference::route(ids_, shape_.top_k, shape_.experts)) {
    constexpr double affordable_multiply_adds = 2e8;
    found_.is_sample = shape_.expert_weights() * shape_.slots() > affordable_multiply_adds;
    support::Random random(seed);
    tokens_ = sample(shape_.tokens, found_.is_sample ? 16 : shape_.tokens, random);
    const auto columns = [&](std::int64_t all) {
      return sample(all, found_.is_sample ? 32 : all, random);
    };
    inner_columns_ = columns(shape_.intermediate);
    outer_columns_ = columns(shape_.hidden);
  }

  Verification run() {
    check_routes();
    std::map<std::int32_t, Indices> rows_of_expert;
    for (const std::int64_t token : tokens_) {
      if (shape_.is_fp8) check_quantized_x(token);
      for (std::int64_t slot = token * shape_.top_k; slot < (token + 1) * shape_.top_k; ++slot) {
        const std::int32_t row = routes_.slot_rows[slot];
        if (row >= 0) rows_of_expert[ids_[slot]].push_back(row);
      }
    }
    for (const auto& [expert, rows] : rows_of_expert) check_activations(expert, rows);
    for (const auto& [expert, rows] : rows_of_expert) check_expert_rows(expert, rows);
    for (const std::int64_t token : tokens_) check_y(token);
    for (const Tensor* written :
         {&layer_.quantized_x, &layer_.activations, &layer_.expert_rows, &layer_.y}) {
      if (!written->surroundings_intact()) report("a step wrote outside its result");
    }
    if (!layer_.workspace.guards_intact()) report("a step wrote outside the workspace");
    return found_;
  }

 private:
  template <class... Parts>
  void report(const Parts&... parts) {
    if (found_.first_mismatch.empty()) found_.first_mismatch = support::text(parts...);
  }

  void compare(const char* name, std::int64_t row, std::int64_t column, double result,
               reference::Bounded expected) {
    ++found_.checked;
    if (expected.admits(result)) return;
    report(name, '[', row, ", ", column, "] = ", result, ": must be ", expected.value, " within ",
           expected.error);
  }

  void check_routes() {
    const auto check = [&](const char* name, const support::DeviceBuffer& buffer,
                           const std::vector<std::int32_t>& expected) {
      const auto result = buffer.download<std::int32_t>();
      const auto [want, got] = std::ranges::mismatch(expected, result);
      if (want == expected.end()) return;
      report(name, '[', want - expected.begin(), "] = ", *got, ": must be ", *want);
    };
    check("row_ends", layer_.row_ends, routes_.row_ends);
    check("a_rows", layer_.a_rows, routes_.a_rows);
    check("slot_rows", layer_.slot_rows, routes_.slot_rows);
  }

  /// A scale that is too large would widen the tolerance of its own group.
  void check_scales(const char* name, const Tensor& tensor, std::int64_t row) {
    const Row values = tensor.row(row);
    const Row scales = tensor.row_scales(row);
    const double largest = native_fp8() == quant::CodeType::fp8 ? 448 : 240;
    for (std::size_t first = 0; first < values.size(); first += 128) {
      double amax = 1e-10;
      for (std::size_t i = first; i < std::min(first + 128, values.size()); ++i) {
        amax = std::max(amax, std::abs(values[i]));
      }
      compare(name, row, first / 128, scales[first], {amax / largest, 0x1p-20 * amax / largest});
    }
  }

  void check_quantized_x(std::int64_t token) {
    const Row x = layer_.x.row(token);
    const Row result = layer_.quantized_x.row(token);
    const Row scales = layer_.quantized_x.row_scales(token);
    for (std::size_t i = 0; i < x.size(); ++i) {
      compare("quantized x", token, i, result[i], reference::quantized({x[i]}, scales[i]));
    }
    check_scales("scales of x", layer_.quantized_x, token);
  }

  void check_activations(std::int64_t expert, const Indices& rows) {
    const Tensor& x = shape_.is_fp8 ? layer_.quantized_x : layer_.x;
    std::vector<Row> inputs;
    std::vector<Row> results;
    std::vector<Row> scales;
    for (const std::int64_t row : rows) {
      inputs.push_back(x.row(routes_.a_rows[row]));
      results.push_back(layer_.activations.row(row));
      if (!shape_.is_fp8) continue;
      scales.push_back(layer_.activations.row_scales(row));
      check_scales("scales of activations", layer_.activations, row);
    }
    for (const std::int64_t column : inner_columns_) {
      const Row gate = layer_.gate_up.row((2 * expert * shape_.intermediate) + column);
      const Row up = layer_.gate_up.row((((2 * expert) + 1) * shape_.intermediate) + column);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        auto expected = reference::gated(dot(inputs[i], gate), dot(inputs[i], up), bf16_type);
        if (shape_.is_fp8) expected = reference::quantized(expected, scales[i][column]);
        compare("activations", rows[i], column, results[i][column], expected);
      }
    }
  }

  void check_expert_rows(std::int64_t expert, const Indices& rows) {
    std::vector<Row> inputs;
    std::vector<Row> results;
    for (const std::int64_t row : rows) {
      inputs.push_back(layer_.activations.row(row));
      results.push_back(layer_.expert_rows.row(row));
    }
    for (const std::int64_t column : outer_columns_) {
      const Row down = layer_.down.row((expert * shape_.hidden) + column);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        compare("expert rows", rows[i], column, results[i][column], dot(inputs[i], down));
      }
    }
  }

  void check_y(std::int64_t token) {
    Row weights;
    std::vector<Row> terms(shape_.hidden);
    for (std::int64_t slot = token * shape_.top_k; slot < (token + 1) * shape_.top_k; ++slot) {
      if (routes_.slot_rows[slot] < 0) continue;
      weights.push_back(weights_[slot]);
      const Row row = layer_.expert_rows.row(routes_.slot_rows[slot]);
      for (std::size_t i = 0; i < row.size(); ++i) terms[i].push_back(row[i]);
    }
    const Row result = layer_.y.row(token);
    for (std::size_t i = 0; i < result.size(); ++i) {
      compare("y", token, i, result[i], reference::dot(weights, terms[i], bf16_type));
    }
  }

  [[nodiscard]] reference::Bounded dot(const Row& a, const Row& b) const {
    return reference::dot(a, b, bf16_type, shape_.is_fp8);
  }

  const Layer& layer_;
  const LayerShape& shape_;
  std::vector<std::int32_t> ids_;
  std::vector<float> weights_;
  reference::Routes routes_;
  Indices tokens_;
  Indices inner_columns_;
  Indices outer_columns_;
  Verification found_;
};

}  // namespace

Verification verify(const Layer& layer, std::uint64_t seed) { return Verifier(layer, seed).run(); }

}  // namespace cohort::moe
