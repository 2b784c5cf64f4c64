// --load and --dump. The files are in PyTorch's order, whatever the layout in memory.
#pragma once

#include <cstdint>
#include <vector>

#include "command_line/conv/command.hpp"

namespace cohort::harness {

enum class ConvFile : std::uint8_t { x, w, dy, bias, y, dx, dw };

/// Replaces the line's sizes by those of the files in `command.load`, then settles the shape.
void settle_shape_from_files(ConvCommand& command);

/// From the file if it is there, else random. Rounded to the problem's type, in the order of
/// `for_each_index`.
std::vector<double> input_values(const ConvCommand& command, ConvFile file);

void dump(const ConvCommand& command, ConvFile file, std::vector<double> values);

}  // namespace cohort::harness
