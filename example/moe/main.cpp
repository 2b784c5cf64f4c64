// cohort_moe_layer: captures an expert layer in one graph, and replays it with changing routing.
#include <iostream>
#include <limits>

#include "moe/layer.hpp"
#include "support/error.hpp"
#include "support/options.hpp"
#include "support/program.hpp"

namespace cohort::moe {
namespace {

constexpr std::int64_t most = std::numeric_limits<int>::max();

std::vector<support::Option> layer_options() {
  const bool is_small = support::is_emulator();
  return {{"tokens", is_small ? "40" : "4096", "rows of the input and of the result"},
          {"hidden", is_small ? "256" : "2048", "their columns"},
          {"intermediate", is_small ? "128" : "768", "columns between an expert's two products"},
          {"experts", is_small ? "6" : "128", "experts in all"},
          {"top_k", is_small ? "2" : "8", "experts that each token chooses"},
          {"prec", "both", "bf16, fp8 (block-scaled) or both"},
          {"replays", "3", "replays that are checked, each with other routing"},
          {"validate", "1", "0 skips the checks"},
          {"warmup", "10", "replays before timing"},
          {"repeat", "100", "replays that are timed"}};
}

struct Settings {
  explicit Settings(const support::Options& options)
      : replays(options.integer("replays", 1, most)),
        validates(options.flag("validate")),
        warmup(options.integer("warmup", 0, most)),
        repeat(options.integer("repeat", 1, most)) {}

  std::int64_t replays;
  bool validates;
  std::int64_t warmup;
  std::int64_t repeat;
};

bool validate(const Layer& layer, std::int64_t replay) {
  const Verification found = verify(layer, replay);
  const bool passed = found.first_mismatch.empty();
  std::cout << "Validation: " << (passed ? "pass" : "fail") << " (replay " << replay << ", "
            << (found.is_sample ? "a sample of " : "all ") << found.checked << " values)"
            << (passed ? "" : ": ") << found.first_mismatch << '\n';
  return passed;
}

void measure(Layer& layer, const Settings& settings, const support::Graph& graph,
             const support::DeviceStream& stream) {
  if (support::is_emulator()) {
    std::cout << "Perf: not timed; the emulator says nothing of a GPU's speed\n";
    return;
  }
  layer.choose(random_choices(layer.shape, 0));
  const auto replay_times = [&](std::int64_t times) {
    for (std::int64_t i = 0; i < times; ++i) graph.replay(stream);
  };
  replay_times(settings.warmup);
  const double ms = stream.time_us([&] { replay_times(settings.repeat); }) / 1e3 / settings.repeat;
  const double flop = 2 * layer.shape.expert_weights() * layer.shape.slots();
  std::cout << "Perf: " << ms << " ms, " << flop / ms / 1e9 << " TFlops\n";
}

bool run_layer(const LayerShape& shape, const Settings& settings) {
  Layer layer(shape, 1);
  std::cout << "Layer: " << (shape.is_fp8 ? "fp8" : "bf16") << ", tokens " << shape.tokens
            << ", hidden " << shape.hidden << ", intermediate " << shape.intermediate
            << ", experts " << shape.experts << ", top_k " << shape.top_k << '\n'
            << "Kernels: " << layer.kernels << '\n'
            << std::flush;
  const support::DeviceStream stream;
  const support::Graph graph(stream, [&] { layer.enqueue(stream); });
  bool passed = true;
  for (std::int64_t replay = 0; replay < settings.replays; ++replay) {
    layer.choose(random_choices(shape, replay, replay % 2 == 1));
    graph.replay(stream);
    stream.synchronize();
    if (settings.validates && !validate(layer, replay)) passed = false;
  }
  measure(layer, settings, graph, stream);
  return passed;
}

bool run_command(const support::Arguments& arguments) {
  const support::Options options("cohort_moe_layer", layer_options(), arguments);
  if (options.wants_help()) {
    std::cout << "Runs a mixture-of-experts layer from one graph.\n" << options.help();
    return true;
  }
  const Settings settings(options);
  LayerShape shape{.tokens = options.integer("tokens", 0, most),
                   .hidden = options.integer("hidden", 1, most),
                   .intermediate = options.integer("intermediate", 1, most),
                   .experts = options.integer("experts", 1, most)};
  shape.top_k = options.integer("top_k", 1, shape.experts);
  const auto precisions = options.choice<std::vector<bool>>(
      "prec", {{"bf16", {false}}, {"fp8", {true}}, {"both", {false, true}}});
  const support::DeviceInfo device = support::device_info();
  std::cout << "Device: " << device.description << '\n';
  bool passed = true;
  for (const bool is_fp8 : precisions) {
    shape.is_fp8 = is_fp8;
    if (!run_layer(shape, settings)) passed = false;
  }
  support::print_notes(options.notes());
  return passed;
}

}  // namespace
}  // namespace cohort::moe

int main(int argc, char** argv) {
  return cohort::support::run_program(argc, argv, cohort::moe::run_command);
}
