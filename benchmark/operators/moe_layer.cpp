// Entries have dtype (bf16 or fp8), tokens, hidden, intermediate, experts and top_k.
#include <algorithm>
#include <set>
#include <span>

#include "benchmark/case.hpp"
#include "cohort/op/gemm/configs.hpp"
#include "moe/layer.hpp"
#include "moe/steps.hpp"

namespace cohort::bench {
namespace {

/// Every set has the same routing, so that the same experts' weights are read.
constexpr std::uint64_t routing_seed = 1;

class LayerSet : public DataSet {
 public:
  LayerSet(const moe::LayerShape& shape, std::uint64_t seed) : layer_(shape, seed) {
    layer_.choose(random_choices(shape, routing_seed));
  }

  void enqueue(const support::DeviceStream& stream) const override { layer_.enqueue(stream); }
  [[nodiscard]] std::string check() const override { return verify(layer_, 1).first_mismatch; }
  [[nodiscard]] std::string describe_plan() const override { return layer_.kernels; }

 private:
  moe::Layer layer_;
};

template <class... Gemms>
std::vector<detail::TunedChoice> candidates_for() {
  std::vector<detail::TunedChoice> candidates;
  for (const auto table : {std::span<const Config>(gemm_configs_for<Gemms>)...}) {
    for (const Config& config : table) {
      if (std::ranges::count(candidates, config, &detail::TunedChoice::config) == 0) {
        candidates.push_back({.config = config});
      }
    }
  }
  return candidates;
}

std::vector<Case> cases_of(const Json& workload) {
  const std::string dtype = text_field(workload, "dtype");
  if (dtype != "bf16" && dtype != "fp8") throw Unsupported("the layer has no form in " + dtype);
  const auto size = [&](const char* key) { return integer_field(workload, key); };
  const moe::LayerShape shape{size("tokens"),  size("hidden"), size("intermediate"),
                              size("experts"), size("top_k"),  dtype == "fp8"};
  shape.check();

  const std::vector<std::int32_t> ids = random_choices(shape, routing_seed).expert_ids;
  const std::size_t live_experts = std::set(ids.begin(), ids.end()).size();
  const double weight_bytes = live_experts * shape.expert_weights() * (shape.is_fp8 ? 1 : 2);
  const double x_and_y_bytes = 4.0 * shape.tokens * shape.hidden;
  return {
      {.row = workload.at("name").get<std::string>(),
       .flop = 2 * shape.expert_weights() * shape.slots(),
       .bytes = weight_bytes + x_and_y_bytes,
       .make_set = [shape](std::uint64_t seed) { return std::make_unique<LayerSet>(shape, seed); },
       .floor_dtype = dtype,
       .candidates = candidates_for<moe::Bf16Up, moe::Bf16Gemm, moe::Fp8Up<fp8_e4m3>,
                                    moe::Fp8Gemm<fp8_e4m3>>()}};
}

const Operator moe_layer("moe_layer", cases_of);

}  // namespace
}  // namespace cohort::bench
