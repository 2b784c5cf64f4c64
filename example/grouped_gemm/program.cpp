#include "program.hpp"

#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <limits>
#include <nlohmann/json.hpp>

#include "command_line/grouped_gemm/command_line.hpp"
#include "command_line/grouped_gemm/dialects.hpp"
#include "command_line/grouped_gemm/files.hpp"
#include "grouped_gemm/reference.hpp"
#include "support/data_folders.hpp"
#include "support/describe.hpp"
#include "support/error.hpp"
#include "support/program.hpp"

namespace cohort::harness {
namespace {

using Json = nlohmann::ordered_json;
using std::filesystem::path;

/// All but the problem, read before any work so that a mistake costs no time.
struct Settings {
  Settings(const support::Options& options, GemmProgram program)
      : validates(options.flag("validate")),
        warmup(options.integer("warmup", 0, std::numeric_limits<int>::max())),
        repeat(options.integer("repeat", 1, std::numeric_limits<int>::max())),
        writes_json(options.flag("json")),
        json_file(options.string("jsonfile")),
        folders(support::read_data_folders(options)),
        fills_ones(program == GemmProgram::quant &&
                   options.choice<bool>("init", {{"0", false}, {"2", true}})) {
    if (writes_json && (json_file.empty() || is_directory(json_file) ||
                        !is_directory(absolute(json_file).parent_path()))) {
      support::fail("-jsonfile = ", json_file.string(),
                    ": must name a file in a folder that exists");
    }
    if (!writes_json) options.ignore("jsonfile");
    if (!folders.load.empty()) options.ignore("init");
  }

  bool validates;
  std::int64_t warmup;
  std::int64_t repeat;
  bool writes_json;
  path json_file;
  support::DataFolders folders;
  bool fills_ones;
};

std::string op_name(const GemmProblem& problem) {
  return support::text("cohort_grouped_gemm_", name(problem.mode), '_', describe(problem.kind));
}

const char* why_elements(const GemmProblem& problem) {
  if (problem.config) return "it is pinned";
  return "aligned copies would cost more than they save, or no other takes these layouts";
}

void print_problem(const GemmProblem& problem, const Plan& plan, bool has_default_sizes) {
  constexpr std::size_t most_groups_shown = 16;
  std::cout << "Device: " << support::device_info().description << '\n';
  if (support::is_emulator() && has_default_sizes) {
    std::cout << "The emulator defaults to small shapes: an eighth of a GPU's on each axis.\n";
  }
  if (support::is_emulator() && problem.multiply_adds() > 5e10) {
    std::cout << "This problem is large for the emulator: expect a minute or more.\n";
  }
  std::cout << "Problem: " << op_name(problem) << ", group_count " << problem.groups.size()
            << ", kbatch " << problem.kbatch << '\n';
  for (std::size_t i = 0; i < problem.groups.size() && i < most_groups_shown; ++i) {
    const GroupShape& group = problem.groups[i];
    std::cout << "  group " << i << ": M " << group.m << ", N " << group.n << ", K " << group.k
              << '\n';
  }
  if (problem.groups.size() > most_groups_shown) std::cout << "  ...\n";
  if (problem.a_scales) std::cout << "Scales of A: " << describe(*problem.a_scales) << '\n';
  if (problem.b_scales) std::cout << "Scales of B: " << describe(*problem.b_scales) << '\n';
  std::cout << "Kernel: " << support::describe(plan.config) << ", with a workspace of "
            << plan.workspace_bytes << " bytes\n";
  if (plan.config.loader == Loader::element)
    std::cout << "Note: the slow element loader runs, as " << why_elements(problem) << '\n';
  std::cout << std::flush;
}

bool validate(const GemmProblem& problem, const GemmOperands& operands) {
  const std::int64_t spacing = affordable_spacing(problem);
  const Verification found = verify(operands, spacing);
  const std::string scope = spacing == 1 ? support::text("all ", found.checked, " elements")
                                         : support::text("a sample of ", found.checked,
                                                         " elements, at least one in each ",
                                                         spacing, 'x', spacing, " block");
  if (found.wrong == 0) {
    std::cout << "Validation: pass (" << scope << ")\n";
  } else {
    std::cout << "Validation: fail (" << found.wrong << " wrong in " << scope
              << "): " << found.first_mismatch << '\n';
  }
  return found.wrong == 0;
}

/// Prints the speed and returns it as ck_tile's JSON has it.
Json measure(const GemmProblem& problem, const Settings& settings,
             const support::DeviceStream& stream, const std::function<void()>& launch) {
  if (support::is_emulator()) {
    std::cout << "Perf: not timed; the emulator says nothing of a GPU's speed\n";
    return {{"time", nullptr}, {"tflops", nullptr}, {"gbytes", nullptr}};
  }
  const auto launch_times = [&](std::int64_t times) {
    for (std::int64_t i = 0; i < times; ++i) launch();
  };
  launch_times(settings.warmup);
  const double ms = stream.time_us([&] { launch_times(settings.repeat); }) / 1e3 /
                    static_cast<double>(settings.repeat);
  const double tflops = 2 * problem.multiply_adds() / ms / 1e9;
  const double gbytes = problem.element_bytes() / ms / 1e6;
  std::cout << "Perf: " << ms << " ms, " << tflops << " TFlops, " << gbytes << " GB/s, "
            << op_name(problem) << '\n';
  return {{"time", ms}, {"tflops", tflops}, {"gbytes", gbytes}};
}

void write_json(const path& file, const GemmProblem& problem, const char* verification,
                const Json& speed) {
  const auto layout = [](Layout of) {
    return of == Layout::row_major ? "RowMajor" : "ColumnMajor";
  };
  const Json outcome{{"name", "grouped_gemm"},
                     {"op_name", op_name(problem)},
                     {"device", support::device_info().description},
                     {"group_count", problem.groups.size()},
                     {"A_layout", layout(problem.kind.a_layout)},
                     {"B_layout", layout(problem.kind.b_layout)},
                     {"C_layout", layout(problem.e_layout)},
                     {"verification", verification},
                     {"perf", Json::array({speed})}};
  std::ofstream out(file);
  out << outcome.dump(2) << '\n' << std::flush;
  if (!out) support::fail("-jsonfile = ", file.string(), ": must be a file that can be written");
}

void fill_inputs(const Settings& settings, GemmOperands& operands) {
  if (!settings.folders.load.empty()) {
    load_inputs(settings.folders.load, operands);
  } else if (settings.fills_ones) {
    for (const auto* inputs : {&operands.a_inputs, &operands.b_inputs}) {
      for (const GemmInput& input : *inputs)
        input.upload(std::vector(input.lines * input.depth, 1.0));
    }
  } else {
    operands.fill_random(1);
  }
}

const char* summary(GemmProgram program) {
  constexpr std::array summaries{"E = A x B", "E = A x B with a preshuffled B",
                                 "E = (A x B) * D0 * D1", "E = A x B from quantized A and B"};
  return summaries.at(static_cast<std::size_t>(program));
}

bool run_command(GemmProgram program, const support::Arguments& arguments) {
  const support::Options options = read_options(program, arguments);
  if (options.wants_help()) {
    std::cout << "Computes " << summary(program) << " for each group, in one launch.\n"
              << options.help();
    return true;
  }
  const Settings settings(options, program);
  const GemmProblem problem = read_problem(options, program);
  GemmOperands operands(problem);
  Plan plan{};
  support::check(operands.call.plan(plan));
  support::require_device_memory(static_cast<double>(plan.workspace_bytes),
                                 support::text("the workspace for -kbatch = ", problem.kbatch));
  const support::DeviceBuffer workspace(plan.workspace_bytes);
  fill_inputs(settings, operands);

  print_problem(problem, plan, has_default_sizes(options));
  const support::DeviceStream stream;
  const auto launch = [&] { support::check(operands.call.run(workspace.workspace(), stream)); };
  launch();
  stream.synchronize();
  const Json speed = measure(problem, settings, stream, launch);
  const bool passed = !settings.validates || validate(problem, operands);
  if (!settings.folders.dump.empty()) dump_operands(settings.folders.dump, operands);
  if (settings.writes_json) {
    const char* verdict = passed ? "pass" : "fail";
    write_json(settings.json_file, problem, settings.validates ? verdict : "skipped", speed);
  }
  support::print_notes(options.notes());
  return passed;
}

}  // namespace

int run_gemm_program(GemmProgram program, int argc, char** argv) {
  return support::run_program(argc, argv, [program](const support::Arguments& arguments) {
    return run_command(program, arguments);
  });
}

}  // namespace cohort::harness
