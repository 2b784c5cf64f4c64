#include "command_line/quant/command_line.hpp"

#include <limits>

#include "cohort/core/checks.hpp"
#include "support/data_folders.hpp"
#include "support/device.hpp"
#include "support/error.hpp"
#include "support/npy.hpp"

namespace cohort::quant {
namespace {

using support::ElementType;
using support::fail;
using support::Options;
using support::Shape;

constexpr std::int64_t max_int = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t max_experts = 1 << 16;

void read_formats(const Options& options, Problem& problem) {
  problem.type = options.choice<ElementType>(
      "prec",
      {{"bf16", ElementType::bf16}, {"fp16", ElementType::f16}, {"fp32", ElementType::f32}});
  problem.code = options.choice<CodeType>("out", {{"fp8", CodeType::fp8},
                                                  {"bf8", CodeType::bf8},
                                                  {"fp8_fnuz", CodeType::fp8_fnuz},
                                                  {"bf8_fnuz", CodeType::bf8_fnuz},
                                                  {"int8", CodeType::int8},
                                                  {"fp4", CodeType::fp4}});
  problem.scale =
      options.choice<ScaleKind>("scale", {{"fp32", ScaleKind::fp32}, {"e8m0", ScaleKind::e8m0}});
  if (problem.code == CodeType::fp4 && !options.given("scale")) problem.scale = ScaleKind::e8m0;
  problem.grouping = options.choice<Grouping>("group", {{"32", Grouping::per_32},
                                                        {"64", Grouping::per_64},
                                                        {"128", Grouping::per_128},
                                                        {"row", Grouping::per_row},
                                                        {"block", Grouping::per_block}});
  problem.layout =
      options.choice<ScaleLayout>("scale_layout", {{"row", ScaleLayout::row_major},
                                                   {"transposed", ScaleLayout::transposed},
                                                   {"padded", ScaleLayout::padded_columns},
                                                   {"mx_shuffled", ScaleLayout::mx_shuffled},
                                                   {"mx_n32k4", ScaleLayout::mx_n32k4}});
  problem.recipe = {
      .rounding = options.choice<ScaleRounding>("round", {{"up", ScaleRounding::up},
                                                          {"down", ScaleRounding::down},
                                                          {"even", ScaleRounding::even},
                                                          {"ceil", ScaleRounding::ceil}}),
      .amax_floor = options.number("amax_floor"),
      .largest_code = options.number("largest_code"),
      .divide = options.flag("divide"),
      .truncate = options.flag("truncate")};
  if (options.given("amax_bound")) problem.amax_bound = options.number("amax_bound");
}

void take_shape_from_file(const Options& options, Problem& problem) {
  const std::string file = input_file(options).string();
  Shape shape = support::read_npy_shape(file);
  if (shape.size() != 2 && shape.size() != 3) {
    fail(file, " has ", shape.size(), " axes: it must be [rows, cols] or [experts, rows, cols]");
  }
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (problem.gated_silu && shape[2] % 2 != 0) {
    fail(file, " has ", shape[2], " columns: -silu=1 needs an even number");
  }
  const auto take = [&](const char* key, std::int64_t& size, std::int64_t from_file,
                        std::int64_t least, std::int64_t most) {
    if (from_file < least || from_file > most) {
      fail(file, " has ", from_file, ' ', key, ": must have from ", least, " to ", most);
    }
    if (options.given(key) && size != from_file) {
      fail('-', key, '=', size, ": ", file, " makes it ", from_file);
    }
    size = from_file;
  };
  take("experts", problem.experts, shape[0], 1, max_experts);
  take("rows", problem.rows, shape[1], 0, detail::max_extent);
  take("cols", problem.cols, problem.gated_silu ? shape[2] / 2 : shape[2], 0, detail::max_extent);
}

}  // namespace

std::vector<support::Option> known_options() {
  const bool small = support::is_emulator();
  return {
      {"rows", small ? "128" : "16384", "rows of each expert's matrix"},
      {"cols", small ? "1024" : "7168", "columns of q"},
      {"experts", "1", "matrices in the stack"},
      {"group", "128", "what shares a scale: 32, 64, 128, row or block (128x128)"},
      {"prec", "bf16", "type of x: bf16, fp16 or fp32"},
      {"out", "fp8", "fp8 (e4m3), bf8 (e5m2), fp8_fnuz, bf8_fnuz, int8 or fp4"},
      {"scale", "fp32", "fp32 or e8m0; for fp4 the default is e8m0"},
      {"round", "up", "rounding of e8m0 scales: up, down, even or ceil"},
      {"scale_layout", "row", "row, transposed, padded, mx_shuffled or mx_n32k4"},
      {"x_stride", "0", "elements from one row of x to the next; 0 means packed"},
      {"q_stride", "0", "bytes from one row of q to the next; 0 means packed"},
      {"live_rows", "", "a row count for each expert, passed in device memory"},
      {"live_factor", "1", "multiplies -live_rows"},
      {"silu", "0", "x has 2 * cols columns; quantize silu(first half) * second half"},
      {"amax_floor", "1e-10", "least value of a group's largest magnitude"},
      {"amax_bound", "", "greatest value of it"},
      {"largest_code", "0", "what it maps to, such as 224; 0 means the format's largest"},
      {"divide", "0", "divide as vLLM does, and not multiply by reciprocals"},
      {"truncate", "0", "round int8 toward zero as AITER does"},
      {"validate", "1", "compare with the CPU reference"},
      {"warmup", small ? "0" : "10", "launches before timing"},
      {"repeat", small ? "1" : "100", "timed launches"},
      {"load", "", "folder with x.npy, which also gives the shape"},
      {"dump", "", "folder to write x.npy, q.npy and scale.npy to"},
  };
}

std::filesystem::path input_file(const Options& options) {
  return support::read_data_folders(options).load / "x.npy";
}

Problem read_problem(const Options& options) {
  Problem problem{.rows = options.integer("rows", 0, detail::max_extent),
                  .cols = options.integer("cols", 0, detail::max_extent),
                  .experts = options.integer("experts", 1, max_experts),
                  .x_stride = options.integer("x_stride", 0, detail::max_span),
                  .q_stride = options.integer("q_stride", 0, detail::max_span),
                  .live_factor = static_cast<int>(options.integer("live_factor", 1, max_int)),
                  .gated_silu = options.flag("silu")};
  read_formats(options, problem);
  if (options.given("load")) take_shape_from_file(options, problem);
  const std::vector<std::int64_t> counts = options.integers("live_rows", 0, max_int);
  if (!counts.empty() && std::ssize(counts) != problem.experts) {
    fail("-live_rows has ", counts.size(), " entries: it needs one for each of the ",
         problem.experts, " experts");
  }
  if (counts.empty()) options.ignore("live_factor");
  problem.live_counts.assign(counts.begin(), counts.end());
  return problem;
}

}  // namespace cohort::quant
