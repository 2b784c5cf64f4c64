// cohort_conv: runs, validates and times a convolution from another program's command line.
#include <iostream>
#include <string_view>

#include "command_line/conv/command.hpp"
#include "command_line/conv/files.hpp"
#include "conv/reference.hpp"
#include "instances/conv/bias.hpp"
#include "support/describe.hpp"
#include "support/device.hpp"
#include "support/error.hpp"

namespace cohort::harness {
namespace {

constexpr const char* help = R"(Runs, validates and times a grouped convolution. Paste one of:
  MIOpenDriver      convfp16 -n 2 -c 64 -k 64 -g 16 -H 28 -W 28 -y 3 -x 3 -p 1 -q 1 -F 0
  ckProfiler        grouped_conv_fwd 1 1 0 1 2 0 1  2 16 2 4 4  3 3 28 28  1 1 1 1  1 1 1 1
  ck_tile           tile_example_grouped_conv_bwd_weight -g=16 -n=2 -k=4 -c=4 -h=28 -w=28
  cutlass_profiler  --operation=conv2d --conv_kind=dgrad --n=2 --h=28 --w=28 --c=64 --k=64 --g=16
Add --help to such a line to see that program's flags too.
)";

/// Multiply-adds of the reference: a few seconds.
constexpr double validation_budget = 4e8;

Config find_config(const std::string& wanted, const ConvProblem& problem) {
  const Target target = support::device_info().target;
  std::string names;
  for (const Config& config : precompiled::configs(problem.call())) {
    if (config.target != target) continue;
    if (support::describe(config) == wanted) return config;
    names += support::text(names.empty() ? "" : ", ", support::describe(config));
  }
  support::fail("--config = ", wanted, ": for ", name(problem.direction), " it must be one of ",
                names);
}

/// One direction of a command.
class Pass {
 public:
  Pass(const ConvCommand& command, Direction direction)
      : command_(command),
        adds_bias_(command.adds_bias && direction == Direction::forward),
        problem_(problem_for(direction)),
        operands_(problem_) {
    support::check(precompiled::plan(operands_.call, plan_));
    workspace_ = support::DeviceBuffer(plan_.workspace_bytes);
    fill_inputs();
  }

  bool run() {
    std::cout << name(problem_.direction) << ":\n  Kernel: " << describe(plan_)
              << (adds_bias_ ? " with bias\n" : "\n");
    if (plan_.config.loader == Loader::element &&
        std::string_view(plan_.algorithm) == "implicit GEMM") {
      std::cout << "  Note: the slow element loader runs, as " << why_elements() << '\n';
    }
    enqueue();
    stream_.synchronize();
    const bool passed = !command_.validates || validate();
    if (!command_.dump.empty()) {
      constexpr ConvFile results[] = {ConvFile::y, ConvFile::dx, ConvFile::dw};
      dump(command_, results[static_cast<int>(problem_.direction)],
           operands_.result().download().values());
    }
    report_speed();
    return passed;
  }

 private:
  [[nodiscard]] ConvProblem problem_for(Direction direction) const {
    ConvProblem problem = command_.problem;
    problem.direction = direction;
    if (adds_bias_ && !command_.config.empty()) {
      support::fail("--config = ", command_.config, ": must be left out with -b 1");
    }
    // The instances with a bias take other layouts by their strides.
    if (adds_bias_ &&
        (problem.layout == ImageLayout::gnhwc || !precompiled::has_layout(problem.layout))) {
      problem.x_strides = image_strides(packed_strides(x_sizes(problem.shape), problem.layout));
      problem.y_strides = problem.y_strides.value_or(
          image_strides(packed_strides(y_sizes(problem.shape), problem.layout)));
      problem.layout = ImageLayout::nhwgc;
    }
    if (!command_.config.empty() && precompiled::has_layout(problem.layout)) {
      problem.config = find_config(command_.config, problem);
    }
    return problem;
  }

  [[nodiscard]] const char* why_elements() const {
    if (problem_.config) return "it is pinned";
    if (problem_.num_groups_to_merge != 0) return "a pinned merge factor rules out restaging";
    return "restaging would cost more than it saves, or does not take these strides";
  }

  void fill_inputs() {
    if (adds_bias_) {
      bias_values_ = input_values(command_, ConvFile::bias);
      bias_ = support::DeviceBuffer(support::encode(problem_.type, bias_values_));
    }
    if (command_.load.empty() && command_.dump.empty()) {
      operands_.fill_random(1);
      return;
    }
    for (DeviceTensor* input : operands_.inputs()) {
      const ConvFile file = input == &operands_.x   ? ConvFile::x
                            : input == &operands_.w ? ConvFile::w
                                                    : ConvFile::dy;
      input->upload(input_values(command_, file));
    }
  }

  void enqueue() const {
    const Workspace workspace = workspace_.workspace();
    support::check(adds_bias_ ? precompiled::run_with_bias(operands_.call, bias_.data(), workspace,
                                                           stream_.handle())
                              : precompiled::run(operands_.call, workspace, stream_.handle()));
  }

  [[nodiscard]] bool validate() const {
    const auto add_bias = [&](support::ReferenceSum& sum, const Index& at) {
      if (adds_bias_) sum.add(bias_values_[(at[1] * problem_.shape.out_channels) + at[2]]);
    };
    const ConvVerification outcome = verify(operands_, validation_budget, add_bias);
    const bool stayed_inside =
        operands_.result().gaps_are_untouched() && workspace_.guards_intact();
    if (outcome.wrong != 0 || !stayed_inside) {
      std::cout << "  Validation: fail: "
                << (stayed_inside ? outcome.first_mismatch : "a write outside the result") << '\n';
      return false;
    }
    std::cout << "  Validation: pass (" << outcome.checked << " of " << outcome.elements
              << " elements)\n";
    return true;
  }

  void report_speed() const {
    if (command_.iterations == 0) return;
    if (support::is_emulator()) {
      std::cout << "  Perf: not timed; the emulator says nothing of a GPU's speed\n";
      return;
    }
    const auto enqueue_times = [&](std::int64_t times) {
      for (std::int64_t i = 0; i < times; ++i) enqueue();
    };
    enqueue_times(command_.warmup);
    const double us = stream_.time_us([&] { enqueue_times(command_.iterations); }) /
                      static_cast<double>(command_.iterations);
    std::cout << "  Perf: " << us / 1e3 << " ms, " << 2 * problem_.multiply_adds() / us / 1e6
              << " TFlops, " << problem_.element_bytes() / us / 1e3 << " GB/s\n";
  }

  const ConvCommand& command_;
  bool adds_bias_;
  ConvProblem problem_;
  ConvOperands operands_;
  ConvPlan plan_{};
  support::DeviceBuffer workspace_;
  std::vector<double> bias_values_;
  support::DeviceBuffer bias_;
  support::DeviceStream stream_;
};

void dump_inputs(const ConvCommand& command) {
  for (const ConvFile file : {ConvFile::x, ConvFile::w, ConvFile::dy, ConvFile::bias}) {
    if (file != ConvFile::bias || command.adds_bias)
      dump(command, file, input_values(command, file));
  }
}

bool run_command(const support::Arguments& arguments) {
  ConvCommand command = read_command(arguments);
  if (!command.help.empty()) {
    std::cout << help << command.help;
    return true;
  }
  if (command.load.empty()) {
    settle_shape(command);
  } else {
    settle_shape_from_files(command);
  }

  const std::string device = support::device_info().description;
  std::cout << "Device: " << device << "\nProblem: " << describe(command.problem) << '\n';
  bool passed = true;
  for (const Direction direction : command.directions) passed &= Pass(command, direction).run();
  if (!command.dump.empty()) dump_inputs(command);
  support::print_notes(command.notes);
  return passed;
}

}  // namespace
}  // namespace cohort::harness

int main(int argc, char** argv) {
  return cohort::support::run_program(argc, argv, cohort::harness::run_command);
}
