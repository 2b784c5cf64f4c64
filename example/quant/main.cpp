// cohort_quant: quantizes random data or a file, checks the result and times it.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <filesystem>
#include <limits>

#include "command_line/quant/command_line.hpp"
#include "quant/tensors.hpp"
#include "support/data_folders.hpp"
#include "support/device.hpp"
#include "support/npy.hpp"
#include "support/options.hpp"
#include "support/program.hpp"

namespace cohort::quant {
namespace {

using support::Options;
using support::Shape;

constexpr std::int64_t max_int = std::numeric_limits<std::int32_t>::max();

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
  const Options options("cohort_quant", known_options(), arguments);
  if (options.wants_help()) {
    std::fputs(options.help().c_str(), stdout);
    return true;
  }
  const bool validates = options.flag("validate");
  const std::int64_t warmup = options.integer("warmup", 0, max_int);
  const std::int64_t repeat = options.integer("repeat", 1, max_int);
  const support::DataFolders folders = support::read_data_folders(options);
  Tensors tensors(read_problem(options));
  if (!folders.load.empty()) {
    tensors.upload(support::read_npy_values(input_file(options), tensors.problem().type));
  } else {
    tensors.fill_random(1);
  }

  std::printf("Device: %s\nProblem: %s\n", support::device_info().description.c_str(),
              tensors.problem().describe().c_str());
  tensors.quantize();
  support::synchronize();
  const bool passed = !validates || validate(tensors);
  if (!folders.dump.empty()) dump(tensors, folders.dump);
  report_speed(tensors, warmup, repeat);
  support::print_notes(options.notes());
  return passed;
}

}  // namespace
}  // namespace cohort::quant

int main(int argc, char** argv) {
  return cohort::support::run_program(argc, argv, cohort::quant::run_command);
}
