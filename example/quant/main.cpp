// cohort_quant: quantizes random data or a file, checks the result and times it.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <limits>

#include "cohort/core/checks.hpp"
#include "quant/tensors.hpp"
#include "support/device.hpp"
#include "support/error.hpp"
#include "support/npy.hpp"
#include "support/options.hpp"
#include "support/program.hpp"

namespace cohort::quant {
namespace {

using support::ElementType;
using support::fail;
using support::Options;
using support::Shape;

constexpr std::int64_t max_int = std::numeric_limits<std::int32_t>::max();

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

float number(const Options& options, const std::string& key) {
  const std::string& word = options.string(key);
  float value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) {
    fail('-', key, '=', word, ": must be a number that fp32 can hold");
  }
  return value;
}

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
      .amax_floor = number(options, "amax_floor"),
      .largest_code = number(options, "largest_code"),
      .divide = options.flag("divide"),
      .truncate = options.flag("truncate")};
  if (options.given("amax_bound")) problem.amax_bound = number(options, "amax_bound");
}

std::filesystem::path input_file(const Options& options) {
  return std::filesystem::path(options.string("load")) / "x.npy";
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
  const auto take = [&](const char* key, std::int64_t& size, std::int64_t from_file) {
    if (options.given(key) && size != from_file) {
      fail('-', key, '=', size, ": ", file, " makes it ", from_file);
    }
    size = from_file;
  };
  take("experts", problem.experts, shape[0]);
  take("rows", problem.rows, shape[1]);
  take("cols", problem.cols, problem.gated_silu ? shape[2] / 2 : shape[2]);
}

Problem read_problem(const Options& options) {
  Problem problem{.rows = options.integer("rows", 0, detail::max_extent),
                  .cols = options.integer("cols", 0, detail::max_extent),
                  .experts = options.integer("experts", 1, 1 << 16),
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
  problem.live_counts.assign(counts.begin(), counts.end());
  return problem;
}

void dump(const Tensors& tensors, const std::filesystem::path& folder) {
  const Problem& problem = tensors.problem();
  const auto shape = [&](std::int64_t rows, std::int64_t cols) {
    return problem.experts == 1 ? Shape{rows, cols} : Shape{problem.experts, rows, cols};
  };
  std::vector<double> x;
  std::vector<std::uint8_t> q;
  for (std::int64_t row = 0; problem.cols != 0 && row < problem.experts * problem.rows; ++row) {
    std::ranges::copy(tensors.x_row(row), std::back_inserter(x));
    std::ranges::copy(tensors.q_row(row), std::back_inserter(q));
  }
  support::write_npy(folder / "x.npy", shape(problem.rows, problem.x_cols()), x);
  support::write_npy(folder / "q.npy", shape(problem.rows, problem.q_cols()), q);

  const reference::ScalePlacement map(problem);
  const bool by_columns =
      problem.layout == ScaleLayout::transposed || problem.layout == ScaleLayout::padded_columns;
  const Shape scale_shape = by_columns ? shape(map.padded_cols(), map.padded_rows())
                                       : shape(map.padded_rows(), map.padded_cols());
  const std::vector<std::uint32_t> stored = tensors.scales();
  if (problem.scale == ScaleKind::e8m0) {
    support::write_npy(folder / "scale.npy", scale_shape,
                       std::vector<std::uint8_t>(stored.begin(), stored.end()));
  } else {
    std::vector<double> values(stored.size());
    std::ranges::transform(stored, values.begin(), std::bit_cast<float, std::uint32_t>);
    support::write_npy(folder / "scale.npy", scale_shape, values);
  }
}

void report_speed(const Tensors& tensors, std::int64_t warmup, std::int64_t repeat) {
  if (support::is_emulator()) {
    std::puts(
        "Perf: not timed; the emulator says nothing of a GPU's speed, and has small defaults");
    return;
  }
  const support::DeviceStream stream;
  const auto launch = [&](std::int64_t times) {
    for (std::int64_t i = 0; i < times; ++i) tensors.quantize(stream.handle());
  };
  launch(warmup);
  const double us = stream.time_us([&] { launch(repeat); }) / static_cast<double>(repeat);
  std::printf("Perf: %.6f ms, %.1f GB/s, on one set of buffers\n", us / 1e3,
              tensors.problem().traffic() / us / 1e3);
}

bool validate(const Tensors& tensors) {
  const Problem& problem = tensors.problem();
  const std::string fault = tensors.check();
  const bool is_sampled = problem.experts * problem.rows * problem.cols > Tensors::default_budget;
  if (fault.empty()) {
    std::printf("Validation: pass (%s)\n", is_sampled ? "a sample of the rows" : "every element");
  } else {
    std::printf("Validation: fail: %s\n", fault.c_str());
  }
  return fault.empty();
}

bool run_command(const support::Arguments& arguments) {
  const Options options(known_options(), arguments);
  if (options.wants_help()) {
    std::fputs(options.help().c_str(), stdout);
    return true;
  }
  const bool validates = options.flag("validate");
  const std::int64_t warmup = options.integer("warmup", 0, max_int);
  const std::int64_t repeat = options.integer("repeat", 1, max_int);
  Tensors tensors(read_problem(options));
  if (options.given("load")) {
    tensors.upload(support::read_npy(input_file(options)).values);
  } else {
    tensors.fill_random(1);
  }

  std::printf("Device: %s\nProblem: %s\n", support::device_info().description.c_str(),
              tensors.problem().describe().c_str());
  tensors.quantize();
  support::synchronize();
  const bool passed = !validates || validate(tensors);
  if (options.given("dump")) dump(tensors, options.string("dump"));
  report_speed(tensors, warmup, repeat);
  return passed;
}

}  // namespace
}  // namespace cohort::quant

int main(int argc, char** argv) {
  return cohort::support::run_program(argc, argv, cohort::quant::run_command);
}
