// CUTLASS names a kernel in one of two ways, and a pattern is pieces of a name with * between:
//   cutlass_tensorop_[OUTPUT_]<accumulator's letter>[SHAPE]fprop[3d]_optimized[_INPUT]_TILE_nhwc
//   cutlass3x_sm90_tensorop_fprop_<INPUT>nhwc_<INPUT>nhwc_ACCUMULATOR_...
// The first leaves out a type that equals the accumulator's.
#include "command_line/conv/cutlass_kernels.hpp"

#include <algorithm>
#include <sstream>

#include "support/error.hpp"
#include "support/pasted_line.hpp"

namespace cohort::harness {
namespace {

using support::ElementType;

bool contains(std::string_view text, std::string_view piece) {
  return text.find(piece) != std::string_view::npos;
}

std::vector<std::string> split(const std::string& text, char mark) {
  std::vector<std::string> pieces;
  std::istringstream stream(text);
  for (std::string piece; std::getline(stream, piece, mark);) pieces.push_back(piece);
  return pieces;
}

/// The first type that starts a field of `text`, or nothing.
std::string first_type(std::string text) {
  std::ranges::replace(text, '*', '_');
  for (const std::string& field : split(text, '_')) {
    for (const char* type : {"f16", "bf16", "f32", "tf32", "f64", "cf16", "cf32", "cf64", "e4m3",
                             "e5m2", "s4", "u4", "s32", "s8", "u8"}) {
      // s884 is an instruction's shape.
      const std::string_view name = type;
      if (field == name || (field.starts_with(name) && field[name.size()] > '9')) return type;
    }
  }
  return {};
}

/// The inputs' type, or nothing. `head` stands before the direction, and `tail` is the rest.
std::string input_type(const std::string& head, const std::string& tail) {
  for (const std::string& piece : {tail, head}) {
    if (std::string type = first_type(piece); !type.empty()) return type;
  }
  const std::string core = head.substr(head.find_last_of('_') + 1);
  const bool starts_with_accumulator =
      core.find_first_of("hsdczi") == 0 && (core.size() == 1 || core[1] <= '9');
  if (!starts_with_accumulator) return {};
  if (core[0] != 's') return core[0] == 'h' ? "f16" : core.substr(0, 1);
  // Tensor cores sum several types in fp32. The inputs are fp32 too if the shape is followed by a
  // type that they are rounded to, or the algorithm by the tile.
  const std::vector<std::string> fields = split(tail, '_');
  const bool is_f32 = core == "s" || contains(head, "simt") || core.ends_with("tf32") ||
                      core.ends_with("f16") ||
                      (fields.size() > 2 && fields[2].find_first_of("123456789") == 0);
  return is_f32 ? "f32" : "";
}

KernelPattern read_pattern(const std::string& label, const std::string& pattern) {
  const std::string name = support::lower_case(support::trimmed(pattern));
  KernelPattern found;
  std::string type = first_type(name);
  for (const auto& [word, direction] : {std::pair{"fprop", Direction::forward},
                                        {"dgrad", Direction::backward_data},
                                        {"wgrad", Direction::backward_weight}}) {
    const std::size_t place = name.find(word);
    if (place == std::string::npos) continue;
    if (found.direction) {
      support::fail(label, " = ", pattern, ": must name one direction; commas part patterns");
    }
    found.direction = direction;
    type = input_type(name.substr(0, place), name.substr(place));
  }
  if (contains(name, "3d") || contains(name, "ndhwc")) found.dimensions = 3;
  if (contains(name, "nhwc")) found.dimensions = 2;

  if (type == "f16") found.type = ElementType::f16;
  if (type == "bf16") found.type = ElementType::bf16;
  if (type == "f32" || type == "tf32") found.type = ElementType::f32;
  const bool is_other_operation = contains(name, "gemm") && !found.direction;
  if (is_other_operation || (!type.empty() && !found.type)) {
    support::fail(label, " = ", pattern,
                  ": is not supported; must name convolutions of f16, bf16 or f32");
  }
  return found;
}

}  // namespace

std::vector<KernelPattern> read_kernel_patterns(const std::string& label, const std::string& list) {
  std::vector<KernelPattern> patterns;
  for (const std::string& pattern : split(list, ',')) {
    patterns.push_back(read_pattern(label, pattern));
  }
  return patterns;
}

}  // namespace cohort::harness
