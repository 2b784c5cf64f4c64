#include "command_line/grouped_gemm/dialects.hpp"

#include "support/error.hpp"
#include "support/program_name.hpp"

namespace cohort::harness {
namespace {

using support::Options;

/// A program whose lines `runner` takes, with the defaults that its name implies.
struct Source {
  std::string_view name;
  GemmProgram runner;
  std::vector<std::pair<const char*, const char*>> defaults;
};

const Source sources[] = {
    {"cohort_grouped_gemm", GemmProgram::plain},
    {"tile_example_grouped_gemm", GemmProgram::plain},
    {"ckProfiler", GemmProgram::plain},
    {"cohort_grouped_gemm_preshuffle", GemmProgram::preshuffle},
    {"tile_example_grouped_gemm_preshuffle", GemmProgram::preshuffle},
    {"cohort_grouped_gemm_multi_d", GemmProgram::multi_d},
    {"tile_example_grouped_gemm_multi_d", GemmProgram::multi_d, {{"prec", "bf16"}}},
    {"cohort_quant_grouped_gemm", GemmProgram::quant},
    {"tile_example_quant_grouped_gemm", GemmProgram::quant, {{"quant_mode", "bquant"}}},
    {"tile_example_abquant_grouped_gemm",
     GemmProgram::quant,
     {{"quant_mode", "abquant"}, {"bquant_group_size", "1x1x128"}}},
};

void take_defaults(std::string_view name, GemmProgram program, Options& options) {
  std::string expected;
  for (const Source& source : sources) {
    if (source.runner != program) continue;
    if (source.name == name) {
      for (const auto& [key, value] : source.defaults) options.set_default(key, value);
      return;
    }
    expected += support::text(expected.empty() ? "" : " or ", source.name);
  }
  support::refuse_program(name, expected);
}

/// grouped_gemm TYPE LAYOUT VERIFY INIT LOG TIME Ms Ns Ks StrideAs StrideBs StrideCs [KBATCH
/// [WARMUP REPEAT]]
void take_ck_profiler_line(Options& options) {
  options.add_positional("operation");
  if (options.string("operation") != "grouped_gemm") {
    support::fail(options.label("operation"), " = ", options.string("operation"),
                  ": is not supported; must be grouped_gemm");
  }
  options.add_positional("data type");
  const std::int64_t type = options.integer("data type", 0);
  if (type != 1 && type != 2) {
    support::fail(options.label("data type"), " = ", type,
                  ": is not supported; must be 1 (fp16) or 2 (bf16)");
  }
  options.set_default("prec", type == 1 ? "fp16" : "bf16");
  if (options.given("prec")) options.ignore("data type");

  options.add_positional("layout");
  const std::int64_t layout = options.integer("layout", 0, 3);
  options.set_default("a_layout", layout < 2 ? "R" : "C");
  options.set_default("b_layout", layout % 2 == 0 ? "R" : "C");
  if (options.given("a_layout") || options.given("b_layout")) options.ignore("layout");

  options.add_positional("validate");
  for (const char* key : {"init", "log", "time"}) {
    options.add_positional(key);
    static_cast<void>(options.integer(key, 0));
    options.ignore(key);
  }
  for (const char* key : {"Ms", "Ns", "Ks", "stride_As", "stride_Bs", "stride_Cs"}) {
    options.add_positional(key);
  }
  for (const char* key : {"kbatch", "warmup", "repeat"}) {
    if (!options.rest().empty()) options.add_positional(key);
  }
}

}  // namespace

Options read_options(GemmProgram program, const support::Arguments& arguments) {
  Options options(gemm_options(program), arguments);
  if (options.wants_help()) return options;
  const bool is_ck_profiler =
      options.program() == "ckProfiler" ||
      (!options.rest().empty() && options.rest()[0].starts_with("grouped_"));
  if (!options.program().empty()) take_defaults(options.program(), program, options);
  if (is_ck_profiler) {
    take_defaults("ckProfiler", program, options);
    take_ck_profiler_line(options);
  }
  options.finish();
  return options;
}

}  // namespace cohort::harness
