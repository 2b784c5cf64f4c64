// cohort_bench: times cohort on a workloads file. run.py sets the peers beside it.
#include <benchmark/benchmark.h>

#include <iostream>
#include <regex>

#include "benchmark/case.hpp"
#include "benchmark/measure.hpp"
#include "benchmark/tune.hpp"
#include "benchmark/workloads.hpp"
#include "cohort/tuning.hpp"
#include "support/error.hpp"
#include "support/options.hpp"
#include "support/program.hpp"

namespace cohort::bench {
namespace {

const std::vector<support::Option> known_options{
    {"workloads", "benchmark/workloads.json", "The workloads file"},
    {"filter", "", "Only rows in whose name this regular expression is found"},
    {"config", "", "Also pin each configuration in whose name this is found, or all"},
    {"tuning", "", "A tuning file to load first"},
    {"tune", "0", "Time every kernel that fits each row, for tune.py"},
    {"floor", "0", "Also time the copy and the dense product that the floor rests on"},
    {"json", "0", "Also print a line of JSON as each case starts and ends"},
    {"skip", "0", "Leave out this many cases at the start, to go on after a crash"},
};

std::regex pattern_of(const std::string& key, const std::string& pattern) {
  try {
    return std::regex(pattern);
  } catch (const std::regex_error&) {
    support::fail('-', key, " = ", pattern, ": must be a regular expression");
  }
}

class Runner {
 public:
  explicit Runner(const support::Options& options)
      : prints_json_(options.flag("json")), to_skip_(options.integer("skip", 0, 1 << 30)) {}

  void add(const std::string& family, const Json& workload, const Case& benchmark) {
    const Json identity{{"family", family},
                        {"workload", workload["name"]},
                        {"row", benchmark.row},
                        {"pinned", benchmark.pinned}};
    const std::string suffix = benchmark.pinned.empty() ? "" : '/' + benchmark.pinned;
    add(benchmark.row + suffix, identity, [benchmark](benchmark::State& state) {
      const Measurement measured = measure(benchmark);
      state.SetIterationTime(measured.microseconds * 1e-6);
      state.SetLabel(measured.plan);
      state.counters["TFLOPs"] = benchmark.flop / measured.microseconds * 1e-6;
      state.counters["GBs"] = benchmark.bytes / measured.microseconds * 1e-3;
      return Json{{"us", measured.microseconds},
                  {"sets", measured.sets},
                  {"plan", measured.plan},
                  {"flop", benchmark.flop},
                  {"floor_dtype", benchmark.floor_dtype},
                  {"bytes", benchmark.bytes}};
    });
  }

  void add_floor() {
    add("floor.copy", {{"family", "floor"}, {"row", "floor.copy"}}, [](benchmark::State& state) {
      const double bandwidth = measure_copy_bandwidth();
      state.SetIterationTime(1e9 / bandwidth);
      state.SetLabel("for a gigabyte");
      return Json{{"bytes_per_second", bandwidth}};
    });
    const int size = support::is_emulator() ? 64 : 8192;
    for (const std::string dtype : {"bf16", "fp8"}) {
      const Json dense{{"name", "floor.dense_" + dtype},
                       {"dtype", dtype},
                       {"M", Json::array({size})},
                       {"N", size},
                       {"K", size}};
      add("floor", dense, cases_of("grouped_gemm", dense).front());
    }
  }

  void print(const Json& line) const {
    if (prints_json_) std::cout << line.dump() << '\n' << std::flush;
  }

  [[nodiscard]] bool passed() const { return passed_; }

 private:
  using Body = std::function<Json(benchmark::State&)>;

  void add(const std::string& name, const Json& identity, const Body& body) {
    if (to_skip_-- > 0) return;
    const auto timed = [this, identity, body](benchmark::State& state) {
      while (state.KeepRunning()) run_case(identity, body, state);
    };
    // One iteration is the median of the replays.
    benchmark::RegisterBenchmark(name.c_str(), timed)
        ->Iterations(1)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }

  void run_case(const Json& identity, const Body& body, benchmark::State& state) {
    // A kernel's fault outlasts its case. This throws then, which ends the program.
    support::synchronize();
    print({{"start", identity}});
    Json result;
    try {
      result = body(state);
    } catch (const Unsupported& reason) {
      result = {{"unsupported", reason.what()}};
      state.SkipWithError(support::text("left out: ", reason.what()).c_str());
    } catch (const std::exception& error) {
      result = {{"error", error.what()}};
      state.SkipWithError(error.what());
      passed_ = false;
    }
    result.update(identity);
    print(result);
  }

  bool prints_json_;
  std::int64_t to_skip_;
  bool passed_ = true;
};

void print_help() {
  std::cout << "Times cohort on each row of a workloads file, after checking its output.\n"
            << support::Options("cohort_bench", known_options, {}).help()
            << "Google Benchmark's --benchmark_ options work too.\n";
}

std::vector<Case> rows_to_tune(const Json& workloads, const std::regex& filter) {
  std::vector<Case> rows;
  for (const auto& [family, entries] : workloads.items()) {
    // It has one kernel for each problem.
    if (family == "quant") continue;
    for (const Json& workload : entries) {
      for (const Case& row : cases_of(family, workload)) {
        if (row.pinned.empty() && std::regex_search(row.row, filter)) rows.push_back(row);
      }
    }
  }
  if (rows.empty())
    support::fail("nothing to tune: no GEMM, layer or convolution passes the filter");
  return rows;
}

bool run_workloads(const support::Options& options) {
  const Json workloads = read_workloads(options.string("workloads"));
  const std::regex filter = pattern_of("filter", options.string("filter"));
  if (options.given("tuning")) support::check(load_tuning(options.string("tuning").c_str()));
  if (options.flag("tune")) {
    return tune(rows_to_tune(workloads, filter), options.integer("skip", 0, 1 << 30));
  }
  const std::string& config = options.string("config");
  const std::regex pins = pattern_of("config", config == "all" ? "" : config);
  const auto is_wanted = [&](const Case& benchmark) {
    return std::regex_search(benchmark.row, filter) &&
           (benchmark.pinned.empty() || benchmark.always_runs ||
            (!config.empty() && std::regex_search(benchmark.pinned, pins)));
  };

  Runner runner(options);
  const std::string device = support::device_info().description;
  runner.print({{"device", device}});
  benchmark::AddCustomContext("device", device);
  if (support::is_emulator()) std::cout << "These times are the CPU emulator's, not a GPU's.\n";
  int matched = 0;
  bool pins_any = false;
  for (const auto& [family, entries] : workloads.items()) {
    for (const Json& workload : entries) {
      for (const Case& benchmark : cases_of(family, workload)) {
        if (!is_wanted(benchmark)) continue;
        runner.add(family, workload, benchmark);
        ++matched;
        pins_any |= !benchmark.pinned.empty() && std::regex_search(benchmark.pinned, pins);
      }
    }
  }
  if (matched == 0) {
    support::fail("-filter = ", options.string("filter"), ": must match a row of ",
                  options.string("workloads"));
  }
  if (!config.empty() && config != "all" && !pins_any) {
    support::fail("-config = ", config, ": must be all, or match a configuration of these rows");
  }
  // Last: on an H100, short kernels take longer once their process has run the large copy.
  if (options.flag("floor")) runner.add_floor();
  benchmark::RunSpecifiedBenchmarks();
  runner.print({{"done", true}});
  return runner.passed();
}

bool run(const support::Arguments& arguments) {
  const support::Options options("cohort_bench", known_options, arguments);
  if (options.wants_help()) {
    print_help();
    return true;
  }
  const bool passed = run_workloads(options);
  support::print_notes(options.notes());
  return passed;
}

}  // namespace

}  // namespace cohort::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, cohort::bench::print_help);
  return cohort::support::run_program(argc, argv, cohort::bench::run);
}
