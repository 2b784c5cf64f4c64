#include "moe/layer_reference.hpp"

#include <algorithm>
#include <map>

#include "support/parallel.hpp"

namespace cohort::moe::reference {
namespace {

using support::in_parallel;
using Estimates = std::vector<Estimate>;

/// A token on its way through one expert.
struct Visit {
  std::int64_t expert;
  double weight;
  Estimates row;
};

/// Replaces each visit's row by its product with its expert's matrix.
void multiply(const Layer& layer, const Weights& weights, std::vector<Visit>& visits) {
  std::map<std::int64_t, std::vector<std::size_t>> by_expert;
  for (std::size_t i = 0; i < visits.size(); ++i) {
    if (visits[i].expert < 0) continue;
    by_expert[visits[i].expert].push_back(i);
    if (layer.plan.quantizes_activations) allow_quantization(visits[i].row);
    if (weights.precision != Precision::bf16) allow_rounded_weights(visits[i].row);
  }
  const std::vector<std::pair<std::int64_t, std::vector<std::size_t>>> groups(by_expert.begin(),
                                                                              by_expert.end());
  std::vector<Estimates> products(visits.size());
  for (const auto& group : groups) {
    for (const std::size_t i : group.second) products[i].resize(weights.rows);
  }
  constexpr std::int64_t band = 64;
  const std::int64_t bands = (weights.rows + band - 1) / band;
  const double multiply_adds = static_cast<double>(visits.size()) * weights.rows * weights.k;
  in_parallel(std::ssize(groups) * bands, multiply_adds, [&](std::int64_t task) {
    const auto& [expert, members] = groups[task / bands];
    const std::int64_t first = task % bands * band;
    std::vector<double> line(weights.k);
    for (std::int64_t row = first; row < std::min(first + band, weights.rows); ++row) {
      weights.read_row(expert, row, line);
      for (const std::size_t i : members) products[i][row] = dot(line, visits[i].row).rounded();
    }
  });
  for (std::size_t i = 0; i < visits.size(); ++i) visits[i].row = std::move(products[i]);
}

std::vector<Visit> visits_of(const Layer& layer, const std::vector<std::int64_t>& tokens) {
  const LayerShape& shape = layer.shape;
  const std::vector<std::int32_t> experts = slot_experts(shape, layer.choices);
  std::vector<Visit> visits;
  for (const std::int64_t token : tokens) {
    Estimates x(shape.hidden);
    for (std::int64_t i = 0; i < shape.hidden; ++i) {
      x[i].value = layer.x[(token * (shape.hidden + shape.x_gap)) + i];
    }
    for (std::int64_t i = 0; i < shape.slots_per_token(); ++i) {
      const std::int64_t slot = (token * shape.slots_per_token()) + i;
      visits.push_back({experts[slot], slot_weight(shape, layer.choices, slot), x});
    }
  }
  return visits;
}

/// Replaces the visit's products by their activations, and returns them with the gates first.
Estimates apply_gates(const Layer& layer, Visit& visit) {
  if (visit.expert < 0) return {};
  const LayerShape& shape = layer.shape;
  const auto input = [&](std::int64_t row) {
    return visit.row[row]
        .times(shape.weight_on_input ? visit.weight : 1)
        .plus(layer.up.bias_of(visit.expert, row));
  };
  Estimates products(shape.up_rows());
  Estimates activations(shape.intermediate);
  for (std::int64_t i = 0; i < shape.intermediate; ++i) {
    products[i] = visit.row[shape.gate_row(i)];
    const Estimate gate = input(shape.gate_row(i));
    if (shape.gates == Gates::none) {
      activations[i] = activate(shape.activation, gate).rounded();
      continue;
    }
    products[shape.intermediate + i] = visit.row[shape.value_row(i)];
    activations[i] = activate(shape.activation, gate, input(shape.value_row(i))).rounded();
  }
  visit.row = std::move(activations);
  return products;
}

Estimates combine(const Layer& layer, std::span<const Visit> visits) {
  Estimates y(layer.shape.hidden);
  std::vector<double> weights;
  Estimates terms;
  for (std::int64_t i = 0; i < layer.shape.hidden; ++i) {
    weights.clear();
    terms.clear();
    for (const Visit& visit : visits) {
      if (visit.expert < 0) continue;
      weights.push_back(layer.shape.weight_on_input ? 1 : visit.weight);
      terms.push_back(visit.row[i].plus(layer.down.bias_of(visit.expert, i)));
    }
    y[i] = dot(weights, terms).rounded();
  }
  return y;
}

}  // namespace

std::vector<TokenResult> run_layer(const Layer& layer, const std::vector<std::int64_t>& tokens) {
  const std::size_t per_token = layer.shape.slots_per_token();
  std::vector<TokenResult> results(tokens.size(), {.products = std::vector<Estimates>(per_token)});
  std::vector<Visit> visits = visits_of(layer, tokens);
  // An activation costs about as much as this many multiply-adds.
  const double gate_cost = 200.0 * layer.shape.intermediate * std::ssize(visits);
  multiply(layer, layer.up, visits);
  in_parallel(std::ssize(visits), gate_cost, [&](std::size_t i) {
    results[i / per_token].products[i % per_token] = apply_gates(layer, visits[i]);
  });
  multiply(layer, layer.down, visits);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i].y = combine(layer, std::span(visits).subspan(i * per_token, per_token));
  }
  return results;
}

}  // namespace cohort::moe::reference
