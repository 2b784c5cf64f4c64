#include "grouped_gemm/instances/instantiate.hpp"

namespace cohort::example {

const Registration f16_instance{instantiate<f16>()};

std::vector<Config> compiled_gemm_configs() {
  std::vector<Config> configs;
  for (const Config& config : gemm_configs) {
    if (detail::is_enabled(config.target)) configs.push_back(config);
  }
  return configs;
}

}  // namespace cohort::example
