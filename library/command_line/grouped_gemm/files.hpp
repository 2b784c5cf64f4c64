// A folder of NumPy files: for each group i, a<i>.npy [M, K], b<i>.npy [K, N] and e<i>.npy [M, N].
// Multi-D adds d0_<i>.npy and d1_<i>.npy [M, N].
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "grouped_gemm/operands.hpp"

namespace cohort::harness {

/// The sizes of the first `count` groups, or of all. Throws Error if the files do not fit together.
std::vector<GroupShape> read_shapes(const std::filesystem::path& folder,
                                    std::optional<std::int64_t> count);

void load_inputs(const std::filesystem::path& folder, const GemmOperands& operands);
void dump_operands(const std::filesystem::path& folder, const GemmOperands& operands);

}  // namespace cohort::harness
