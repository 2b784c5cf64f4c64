#include "command_line/grouped_gemm/format_options.hpp"

#include <set>
#include <string>
#include <utility>

#include "support/error.hpp"

namespace cohort::harness {
namespace {

using support::ElementType;
using support::fail;
using support::Options;

enum class QuantMode : std::uint8_t { tensor, rowcol, aquant, bquant, abquant, mx };

QuantMode read_quant_mode(const Options& options) {
  return options.choice<QuantMode>("quant_mode", {{"tensor", QuantMode::tensor},
                                                  {"rowcol", QuantMode::rowcol},
                                                  {"aquant", QuantMode::aquant},
                                                  {"bquant", QuantMode::bquant},
                                                  {"abquant", QuantMode::abquant},
                                                  {"mx", QuantMode::mx}});
}

Layout read_layout(const Options& options, const char* key, Layout otherwise) {
  if (!has(options, key)) return otherwise;
  return options.choice<Layout>(key, {{"R", Layout::row_major},
                                      {"C", Layout::column_major},
                                      {"Row", Layout::row_major},
                                      {"Col", Layout::column_major}});
}

GemmKind kind_of(CodeType a, CodeType b, Scaling scaling) {
  // Sums of int8 products soon pass fp16's range.
  return native_kind({a, b, scaling}, a == CodeType::int8 ? ElementType::f32 : ElementType::f16);
}

GemmKind read_prec(const Options& options, GemmProgram program) {
  Scaling scaling = Scaling::after_sum;
  const auto both = [&](CodeType type) { return kind_of(type, type, scaling); };
  if (program != GemmProgram::quant) {
    return options.choice<GemmKind>("prec", {{"fp16", {ElementType::f16}},
                                             {"bf16", {ElementType::bf16}},
                                             {"fp8", both(CodeType::fp8)},
                                             {"bf8", both(CodeType::bf8)},
                                             {"int8", both(CodeType::int8)}});
  }
  const QuantMode mode = read_quant_mode(options);
  if (mode == QuantMode::mx) {
    scaling = Scaling::mx;
    return options.choice<GemmKind>("prec",
                                    {{"fp8", both(CodeType::fp8)},
                                     {"fp4", both(CodeType::fp4)},
                                     {"fp8_fp4", kind_of(CodeType::fp8, CodeType::fp4, scaling)}});
  }
  if (mode != QuantMode::tensor && mode != QuantMode::rowcol) scaling = Scaling::block;
  return options.choice<GemmKind>(
      "prec",
      {{"fp8", both(CodeType::fp8)}, {"bf8", both(CodeType::bf8)}, {"int8", both(CodeType::int8)}});
}

std::string alternatives(const std::set<std::string>& names) {
  std::string joined;
  for (const std::string& each : names) joined += (joined.empty() ? "" : " or ") + each;
  return joined;
}

/// Blames the last option that narrows the program's kinds down to none.
void check_compiled(const Options& options, const GemmKind& kind) {
  std::set<std::string> inputs;
  std::set<std::string> outputs;
  bool has_inputs = false;
  const bool is_preshuffled = kind.b_layout == Layout::preshuffled;
  for (const GemmKind& other : device_gemm_kinds()) {
    if (other == kind) return;
    if ((other.b_layout == Layout::preshuffled) != is_preshuffled) continue;
    if (other.codes && kind.codes && other.codes->scaling != kind.codes->scaling) continue;
    if (!other.codes || other.codes->a == other.codes->b) {
      const std::string type = other.codes ? name(other.codes->a) : name(other.in);
      inputs.insert(type.substr(0, type.find("_fnuz")));
    }
    if (other.in != kind.in || other.codes != kind.codes) continue;
    has_inputs = true;
    if (other.a_layout == kind.a_layout && other.b_layout == kind.b_layout) {
      outputs.insert(name(other.out));
    }
  }
  if (!outputs.empty()) {
    fail("-out_prec = ", name(kind.out), ": must be ", alternatives(outputs),
         " in this program, with this -prec and these layouts");
  }
  if (has_inputs) {
    const bool blames_a = kind.a_layout != Layout::row_major;
    fail(blames_a ? "-a_layout = C: must be R" : "-b_layout = R: must be C",
         " in this program, with -prec = ", options.string("prec"));
  }
  if (inputs.empty()) fail("-preshuffle = 1: must be 0 in this program, with this -quant_mode");
  fail("-prec = ", options.string("prec"), ": must be ", alternatives(inputs),
       " in this program, with the other options as they are");
}

void check_mode(const GemmProblem& problem) {
  const GemmKind& kind = problem.kind;
  if (problem.mode == GemmMode::ragged_k && (kind.codes || kind.b_layout == Layout::preshuffled)) {
    fail("-mode = ragged_k: must have fp16 or bf16 operands that are not preshuffled");
  }
  if (problem.mode != GemmMode::masked) return;
  if (kind.a_layout != Layout::row_major) fail("-a_layout = C: must be R with -mode=masked");
  if (problem.e_layout != Layout::row_major) fail("-c_layout = C: must be R with -mode=masked");
}

void read_scales(const Options& options, GemmProblem& problem) {
  const QuantMode mode = read_quant_mode(options);
  const auto layout =
      options.choice<ScaleLayout>("scale_layout", {{"row", ScaleLayout::row_major},
                                                   {"transposed", ScaleLayout::transposed},
                                                   {"padded", ScaleLayout::padded_columns},
                                                   {"mx_shuffled", ScaleLayout::mx_shuffled},
                                                   {"mx_n32k4", ScaleLayout::mx_n32k4}});
  if (layout >= ScaleLayout::mx_shuffled && mode != QuantMode::mx) {
    fail("-scale_layout = ", options.string("scale_layout"),
         ": must be row, transposed or padded, unless -quant_mode=mx");
  }
  Grouping b_grouping = mode == QuantMode::abquant ? Grouping::per_block : Grouping::per_128;
  if (has(options, "bquant_group_size")) {
    b_grouping = options.choice<Grouping>(
        "bquant_group_size", {{"1x1x128", Grouping::per_128}, {"1x128x128", Grouping::per_block}});
  }
  if (mode == QuantMode::tensor) problem.a_scales = problem.b_scales = {Grouping::per_matrix};
  if (mode == QuantMode::rowcol) problem.a_scales = problem.b_scales = {Grouping::per_row, layout};
  if (mode == QuantMode::mx) problem.a_scales = problem.b_scales = {Grouping::per_32, layout};
  if (mode == QuantMode::aquant || mode == QuantMode::abquant) {
    problem.a_scales = {Grouping::per_128, layout};
  }
  if (mode == QuantMode::bquant || mode == QuantMode::abquant) {
    problem.b_scales = {b_grouping, layout};
  } else {
    options.ignore("bquant_group_size");
  }
  if (mode == QuantMode::tensor) options.ignore("scale_layout");
}

/// Scales have no stride of their own, so ck_tile's must be those of packed scales.
void check_scale_strides(const Options& options, const char* key,
                         const std::optional<ScaleFormat>& format, const GemmProblem& problem) {
  const std::vector<std::int64_t> strides = options.integers(key, 0, detail::max_span);
  if (strides.size() > 1 && strides.size() != problem.groups.size()) {
    fail('-', key, " has ", strides.size(),
         " entries: must have one for each group, and the group count is ", problem.groups.size());
  }
  if (!format) options.ignore(key);
  for (std::size_t i = 0; format && i < strides.size(); ++i) {
    const std::int64_t packed =
        GroupScales{.format = *format, .depth = problem.groups[i].k}.per_line();
    if (strides[i] == 0 || strides[i] == packed) continue;
    fail('-', key, '[', i, "] = ", strides[i], ": must be 0 or ", packed, ", as scales are packed");
  }
}

}  // namespace

std::vector<support::Option> format_options(GemmProgram program) {
  const char* exception = program == GemmProgram::plain ? " unless -mode=ragged_k" : "";
  std::vector<support::Option> known{
      {"a_layout", "", support::text("R (Row) or C (Col); R", exception)},
      {"b_layout", "", support::text("the same for B; C", exception)},
      {"c_layout e_layout", "R", "the same for the result"},
      {"out_prec", "", "type of the result: fp16, bf16 or fp32; as -prec, or fp16 (int8: fp32)"}};
  if (program == GemmProgram::multi_d) {
    known.push_back({"ds_layout", "", "that of the result"});
    known.push_back({"stride_Ds", "", "those of the result"});
  }
  if (program != GemmProgram::quant) {
    known.push_back({"prec", "fp16", "type of A and B: fp16, bf16, fp8, bf8 or int8"});
    return known;
  }
  known.insert(known.end(),
               {{"prec", "fp8", "type of A and B: fp8, bf8 or int8; with mx, fp8, fp4 or fp8_fp4"},
                {"quant_mode", "tensor", "tensor, rowcol, aquant, bquant, abquant or mx"},
                {"bquant_group_size", "", "1x1x128 (bquant's default) or 1x128x128 (abquant's)"},
                {"scale_layout", "row", "row, transposed, padded, mx_shuffled or mx_n32k4"},
                {"stride_AQs", "", "0, or the scales in a row of A"},
                {"stride_BQs", "", "0, or the scales in a column of B"},
                {"preshuffle", "0", "preshuffle B"},
                {"init", "0", "0 for random inputs, 2 for ones"}});
  return known;
}

void read_formats(const Options& options, GemmProgram program, GemmProblem& problem) {
  GemmKind& kind = problem.kind;
  kind = read_prec(options, program);
  kind.multiplies_by_ds = program == GemmProgram::multi_d;
  if (has(options, "out_prec")) {
    kind.out = options.choice<ElementType>(
        "out_prec",
        {{"fp16", ElementType::f16}, {"bf16", ElementType::bf16}, {"fp32", ElementType::f32}});
  }
  const bool stores_tokens_in_rows =
      problem.mode == GemmMode::ragged_k && program == GemmProgram::plain;
  if (stores_tokens_in_rows) std::swap(kind.a_layout, kind.b_layout);
  kind.a_layout = read_layout(options, "a_layout", kind.a_layout);
  kind.b_layout = read_layout(options, "b_layout", kind.b_layout);
  problem.e_layout = read_layout(options, "c_layout", Layout::row_major);
  if (kind.multiplies_by_ds &&
      read_layout(options, "ds_layout", problem.e_layout) != problem.e_layout) {
    fail("-ds_layout = ", options.string("ds_layout"),
         ": is not supported; must be the layout of the result");
  }
  if (program == GemmProgram::preshuffle ||
      (program == GemmProgram::quant && options.flag("preshuffle"))) {
    if (kind.b_layout == Layout::row_major) fail("-b_layout = R: must be C, to be preshuffled");
    kind.b_layout = Layout::preshuffled;
  }
  if (program == GemmProgram::quant) read_scales(options, problem);
  check_mode(problem);
  check_compiled(options, kind);
}

void check_quantized_sizes(const Options& options, const GemmProblem& problem) {
  for (std::size_t i = 0; i < problem.groups.size(); ++i) {
    if (problem.kind.b().code != CodeType::fp4 || problem.groups[i].k % 2 == 0) continue;
    fail("-Ks[", i, "] = ", problem.groups[i].k, ": must be even, as a byte holds two fp4 values");
  }
  check_scale_strides(options, "stride_AQs", problem.a_scales, problem);
  check_scale_strides(options, "stride_BQs", problem.b_scales, problem);
}

}  // namespace cohort::harness
