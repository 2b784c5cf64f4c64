// Entries have dtype (bf16 or fp8), tokens, hidden, intermediate, experts and top_k.
#include <set>

#include "benchmark/case.hpp"
#include "moe/layer.hpp"
#include "support/error.hpp"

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

std::vector<Case> cases_of(const Json& workload) {
  const auto dtype = workload.at("dtype").get<std::string>();
  if (dtype != "bf16" && dtype != "fp8") throw Unsupported("the layer has no form in " + dtype);
  const auto size = [&](const char* key) {
    const Json& value = workload.at(key);
    if (!value.is_number_integer()) support::fail(key, " = ", value, ": must be an integer");
    return value.get<std::int64_t>();
  };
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
       .floor_dtype = dtype}};
}

const Operator moe_layer("moe_layer", cases_of);

}  // namespace
}  // namespace cohort::bench
