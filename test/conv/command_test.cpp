// Pasted command lines, as far as the problem that they stand for.
#include "command_line/conv/command.hpp"

#include <gmock/gmock.h>

#include <iterator>
#include <sstream>

#include "support/error.hpp"

namespace cohort::test {
namespace {

using harness::ConvCommand;
using harness::Direction;
using testing::ElementsAre;
using testing::HasSubstr;

ConvCommand read(const support::Arguments& arguments) {
  ConvCommand command = harness::read_command(arguments);
  harness::settle_shape(command);
  return command;
}

ConvCommand read_words(const std::string& line) {
  std::istringstream words(line);
  return read({std::istream_iterator<std::string>(words), {}});
}

std::string problem(const std::string& line) { return describe(read_words(line).problem); }

std::string refusal(const std::string& line) {
  try {
    return "accepted as " + problem(line);
  } catch (const support::Error& error) {
    return error.what();
  }
}

std::string notes(const std::string& line) {
  std::string joined;
  for (const std::string& note : read_words(line).notes) joined += note + '\n';
  return joined;
}

/// The type, the directions and the number of axes.
std::string operation(const std::string& line) {
  const ConvCommand command = read_words(line);
  std::string words = name(command.problem.type);
  for (const Direction direction : command.directions) words += support::text(' ', name(direction));
  return support::text(words, ' ', command.dimensions, 'D');
}

/// Each of `flags` may follow `line`, changes nothing, and is named in a note.
void expect_ignored(const std::string& line, const std::string& flags) {
  std::istringstream words(flags);
  for (std::string flag; words >> flag;) {
    for (const char* value : {"=1", " 1", ""}) {
      const std::string longer = support::text(line, ' ', flag, value);
      EXPECT_EQ(refusal(longer), refusal(line)) << longer;
      EXPECT_THAT(notes(longer), HasSubstr(flag)) << longer;
    }
  }
}

/// Each of `flags` is refused by name, unless it is written with a value, and has that one.
void expect_unsupported(const std::string& line, const std::string& flags) {
  std::istringstream words(flags);
  for (std::string word; words >> word;) {
    const std::string flag = word.substr(0, word.find('='));
    if (word != flag) {
      EXPECT_EQ(refusal(support::text(line, ' ', word)), refusal(line));
    }
    EXPECT_THAT(refusal(support::text(line, ' ', flag, " 4")),
                HasSubstr(flag + " = 4: is not supported"));
  }
}

TEST(MiopenLine, HasMiopensDefaults) {
  EXPECT_EQ(problem("conv"),
            "fp32 NGCHW GKCYX N=100 G=1 C=3 K=32 input=32x32 filter=3x3 stride=1x1 dilation=1x1 "
            "pad=0x0,0x0 output=30x30");
  EXPECT_EQ(read_words("conv").directions.size(), 3U);
  EXPECT_THAT(read_words("conv -F 6").directions,
              ElementsAre(Direction::backward_data, Direction::backward_weight));
}

TEST(MiopenLine, GivesEachFlagToItsAxis) {
  EXPECT_EQ(problem("convbfp16 -n 2 -c 12 -k 20 -g 4 -_ 3 -! 21 -H 22 -W 23 -@ 1 -y 2 -x 3 -$ 4 "
                    "-p 5 -q 6 -# 7 -u 8 -v 9 -^ 4 -l 3 -j 2 --in_layout NDHWC -f NDHWC -O NDHWC"),
            "bf16 NHWGC GKYXC N=2 G=4 C=3 K=5 input=21x22x23 filter=1x2x3 stride=7x8x9 "
            "dilation=4x3x2 pad=4x5x6,4x5x6 output=5x4x4");
  EXPECT_THAT(problem("convfp16 -m trans -H 4 -W 4 -u 3 -v 3 -Y 1 -X 2"),
              HasSubstr("output=13x14"));
}

TEST(MiopenLine, PadModesReplaceThePadding) {
  EXPECT_THAT(problem("conv -z same -y 5 -x 7 -v 2"), HasSubstr("pad=2x2,2x2"));
  EXPECT_THAT(problem("conv -z valid -p 3 -q 3"), HasSubstr("pad=0x0,0x0"));
}

TEST(MiopenLine, HasAnAnswerForEveryOtherFlag) {
  expect_ignored("conv",
                 "--gpubuffer_check -~ --gpualloc -G --init_output_nan -N --tuning_policy -& "
                 "--math_type -M --use_hip_graph -J --time -t --wall -w --search -s --solution -S "
                 "--printconv -P --verification_cache -C");
  expect_unsupported("conv",
                     "--pad_val=0 -r=0 --tensor_vect=0 -Z=0 --vector_length=1 -L=1 --dump_output=0 "
                     "-o=0 --in_cast_type=-1 -U=-1 --wei_cast_type=-1 -R=-1 --out_cast_type=-1 "
                     "-T=-1 --in_data -d --weights -e --in_bias -a --dout_data -D");
  EXPECT_EQ(problem("conv -r 0 -U -1 -S -1 -g 0"), problem("conv"));
}

TEST(CkLine, CountsChannelsPerGroup) {
  EXPECT_EQ(problem("grouped_conv_fwd 1 1 0 1 2 0 1  2 32 4 8 16  3 5 50 60  1 2 3 1  1 2 3 4"),
            "fp16 NHWGC GKYXC N=4 G=32 C=16 K=8 input=50x60 filter=3x5 stride=1x2 dilation=3x1 "
            "pad=1x2,3x4 output=48x31");
  EXPECT_EQ(
      problem("grouped_conv_bwd_data 0 3 1 2 0 1  1 2 3 4 5  3 9 2 1 0 1"),
      "fp32 NGCHW GKCYX N=3 G=2 C=5 K=4 input=9 filter=3 stride=2 dilation=1 pad=0,1 output=4");
}

TEST(CkLine, BackwardWeightHasItsOwnCodes) {
  const std::string shape = " 1 2 0 1  1 2 3 4 5  3 9 1 1 0 0 ";
  EXPECT_THAT(problem("grouped_conv_bwd_weight 2 2" + shape + "all"),
              HasSubstr("bf16 (dw fp32) NHWGC"));
  EXPECT_THAT(problem("grouped_conv_bwd_weight 5 1" + shape + "-1"), HasSubstr("bf16 GNHWC"));
  EXPECT_EQ(read_words("grouped_conv_bwd_weight 1 2" + shape + "16").problem.splits, 16);
}

TEST(CkLine, BackwardDataMayEndWithSplitK) {
  const std::string rest = " 1 1 1 1 0 1 2 2 1 8 8 3 3 9 9 1 1 1 1 1 1 1 1";
  const std::string line = "grouped_conv_bwd_data" + rest;
  EXPECT_EQ(problem(line + " 1"),
            "fp16 NHWGC GKYXC N=1 G=2 C=8 K=8 input=9x9 filter=3x3 stride=1x1 dilation=1x1 "
            "pad=1x1,1x1 output=9x9");
  EXPECT_EQ(problem(line), problem(line + " 1"));
  EXPECT_THAT(notes(line + " 4"), HasSubstr("argument 25 (split-K) = 4"));
  EXPECT_EQ(operation("ckProfiler grouped_conv_bwd_data_tile" + rest + " 1"), "fp16 bwd_data 2D");
  expect_ignored(line + " 1", "--instance --raw-invocation");
  expect_unsupported(line + " 1", "--instances --list-instances");
}

TEST(CkTileLine, TakesItsDirectionFromTheProgram) {
  const std::string line = "tile_example_grouped_conv_";
  EXPECT_EQ(problem(line + "fwd"),
            "fp16 NHWGC GKYXC N=32 G=2 C=32 K=32 input=64x64 filter=4x4 stride=1x1 dilation=1x1 "
            "pad=0x0,0x0 output=61x61");
  EXPECT_EQ(operation(line + "fwd -in_layout=NWGC -wei_layout=GKXC"), "fp16 fwd 1D");
  EXPECT_EQ(operation("./bin/" + line + "bwd_data -prec=bf16"), "bf16 bwd_data 2D");
  EXPECT_EQ(operation(line + "bwd_weight -h=9"), "fp16 bwd_weight 2D");
  expect_ignored(line + "fwd", "-init -timer");
  expect_unsupported(line + "fwd", "-json=0");
}

TEST(CkTileLine, GivesEachFlagToItsAxis) {
  const ConvCommand command = read_words(
      "tile_example_grouped_conv_bwd_weight -g=4 -n=2 -c=3 -k=5 -d=21 -h=22 -w=23 -z=1 -y=2 -x=3 "
      "-stride_d=7 -stride_h=8 -stride_w=9 -dilation_d=4 -dilation_h=3 -dilation_w=2 -lpad_d=4 "
      "-lpad_h=5 -lpad_w=6 -rpad_d=1 -rpad_h=2 -rpad_w=3 -in_layout=NDHWGC -wei_layout=GKZYXC "
      "-out_layout=NDHWGK -split_k=6 -v=0 -warmup=7 -repeat=8");
  EXPECT_EQ(describe(command.problem),
            "fp16 NHWGC GKYXC N=2 G=4 C=3 K=5 input=21x22x23 filter=1x2x3 stride=7x8x9 "
            "dilation=4x3x2 pad=4x5x6,1x2x3 output=4x4x4");
  EXPECT_EQ(std::tie(command.problem.splits, command.validates, command.warmup, command.iterations),
            std::tuple(6, false, 7, 8));
  EXPECT_THAT(command.notes, testing::IsEmpty());
}

TEST(CutlassLine, KernelsPickTheDirectionAndTheType) {
  const std::pair<std::string, const char*> cases[] = {
      {"simt_sfprop --n=1 --h=8 --w=8", "fp32 fwd 2D"},
      {"cutlass_simt_sdgrad_optimized_128x128_8x2_nhwc_align1", "fp32 bwd_data 2D"},
      {"cutlass_tensorop_s*fprop_optimized_f16", "fp16 fwd 2D"},
      {"cutlass_tensorop_bf16_s16816wgrad", "bf16 bwd_weight 2D"},
      {"cutlass_tensorop_s1688bf16fprop_optimized", "fp32 fwd 2D"},
      {"cutlass_tensorop_s1688fprop_optimized_128x128_16x4_nhwc_align4", "fp32 fwd 2D"},
      {"s884dgrad_optimized_f16,h16816wgrad", "fp16 bwd_data bwd_weight 2D"},
      {"s16816fprop3d_analytic_bf16", "bf16 fwd 3D"},
      {"cutlass3x_sm90_tensorop_dgrad_bf16ndhwc_bf16ndhwc_f32", "bf16 bwd_data 3D"},
      {"*bf16*", "bf16 fwd bwd_data bwd_weight 2D"},
      {"bf16*fprop", "bf16 fwd 2D"},
      {"16816wgrad --Activation=bf16", "bf16 bwd_weight 2D"},
      {"sfprop,hdgrad --conv_kind=dgrad", "fp16 bwd_data 2D"}};
  for (const auto& [line, wanted] : cases)
    EXPECT_EQ(operation("--kernels=" + line), wanted) << line;
  EXPECT_THAT(notes("--kernels=128x128"),
              HasSubstr("--kernels = 128x128 does not settle the inputs' type; cohort's own "
                        "kernels ran fp16 fwd bwd_data bwd_weight"));
  for (const char* pattern : {"simt_cf32_cfprop", "i8816fprop", "fprop_optimized_s8", "sgemm"}) {
    EXPECT_THAT(refusal(support::text("--kernels=", pattern)), HasSubstr("is not supported"));
  }
  EXPECT_THAT(refusal("--kernels=sfprop,hfprop"), HasSubstr("must name one type"));
  EXPECT_THAT(refusal("--kernels=sfprop --conv_kind=wgrad"), HasSubstr("must agree with"));
  EXPECT_THAT(refusal("--kernels=sfprop --Activation=f16"), HasSubstr("must agree with"));
}

TEST(CutlassLine, HasTheDefaultsAndLongNamesOfConv3d) {
  EXPECT_THAT(problem("--operation=conv3d"), HasSubstr("C=32 K=32 input=8x14x14"));
  EXPECT_EQ(problem("--Activation=f16:ndhwc"), problem("--operation=conv3d"));
  EXPECT_EQ(problem("--input_n=2 --input_d=5 --input_h=6 --input_w=7 --input_c=8 --filter_k=9 "
                    "--filter_t=1 --filter_r=2 --filter_s=4 --output_z=8 --output_p=9 "
                    "--output_q=10 --stride::h=2 --dilation::w=2"),
            problem("--function=conv3d --n=2 --d=5 --h=6 --w=7 --c=8 --k=9 --t=1 --r=2 --s=4 --z=8 "
                    "--p=9 --q=10 --stride_h=2 --dilation_w=2"));
}

TEST(CutlassLine, HasAnAnswerForEveryOtherFlag) {
  for (const char* shape : {"--cta_", "--threadblock-shape::", "--cluster_",
                            "--cluster-shape::", "--cluster-shape-fallback::", "--warps_",
                            "--warp-count::", "--inst_", "--instruction-shape::"}) {
    expect_ignored("--n=2", support::text(shape, "m ", shape, "n ", shape, 'k'));
  }
  expect_ignored(
      "--n=2",
      "--op_class --opcode-class --iterator_algorithm --iterator_algo --split_k_mode "
      "--split-k-mode --cluster_m_fallback --cluster_n_fallback --cluster_k_fallback --stages "
      "--threadblock-stages --min_cc --minimum-compute-capability --max_cc "
      "--maximum-compute-capability --compute-capability --llc-capacity --initialization "
      "--initialization-enabled --initialization-provider --seed --dist --library-algo-mode "
      "--library-algos --workspace-count --sleep-duration --profiling-duration --min-iterations "
      "--use-cuda-graphs --enable-kernel-performance-search --enable-best-kernel-for-fixed-shape "
      "--providers --verification-required --epsilon --nonzero-floor --verification-providers "
      "--append --output --junit-output --tags --report-not-run --verbose --sort-results "
      "--sort-results-flops-per-byte --sort-results-flops-per-sec --print-kernel-before-running "
      "--error-on-no-match --error-if-nothing-is-profiled");
  expect_unsupported("--n=2",
                     "--accum=f32 --accumulator-type=f32 --alpha=1.0 --epilogue::alpha=1 --beta=0 "
                     "--epilogue::beta=0.0 --mode=profile --devices=0 --sm-count=0 "
                     "--save-workspace=never --eq_gemm_provider=none --eq-gemm-provider=none "
                     "--ignore-kernels --kernels-file --testlist-file --device-info --version");
  EXPECT_EQ(read_words("--profiling-enabled=false").iterations, 0);
  EXPECT_EQ(read_words("--warmup-iterations=7").warmup, 7);
}

TEST(CutlassLine, PadsByOneAndTakesPAndQAsTheOutputSize) {
  EXPECT_EQ(problem("--operation=conv2d"),
            "fp16 NHWGC GKYXC N=1 G=1 C=64 K=64 input=16x16 filter=3x3 stride=1x1 dilation=1x1 "
            "pad=1x1,1x1 output=16x16");
  EXPECT_THAT(problem("--stride_h=2 --p=8 --q=17"), HasSubstr("pad=1x1,1x2 output=8x17"));
  EXPECT_EQ(problem("--operation=Conv3d --conv_kind=wgrad --n=2 --d=5 --h=6 --w=7 --c=8 --k=16 "
                    "--t=1 --r=2 --s=3 --pad_d=0 --Activation=bf16:ndhwc --Filter=bf16:ndhwc "
                    "--Output=f32:ndhwc --alpha=1.0 --beta=0 --op_class=tensorop --cta_m=128"),
            "bf16 (dw fp32) NHWGC GKYXC N=2 G=1 C=8 K=16 input=5x6x7 filter=1x2x3 stride=1x1x1 "
            "dilation=1x1x1 pad=0x1x1,0x1x1 output=5x7x7");
}

TEST(PastedLine, MayBeOneArgumentAndFollowALogsPrefix) {
  const std::string miopen = "convfp16 -n 2 -c 8 -k 8 -g 2";
  const std::string ck = "grouped_conv_bwd_data 1 1 1 2 0 1 1 2 3 4 5 3 9 1 1 0 0";
  for (const auto& [prefix, line] :
       {std::pair{"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver ", miopen},
        {"$ ./bin/ckProfiler \\\n ", ck},
        {"", ck},
        {"./tools/profiler/cutlass_profiler ", "--operation=conv2d --g=2"}}) {
    const ConvCommand command = read({prefix + line + "\r\n", "--merge", "2", "--dump", "a b"});
    EXPECT_EQ(describe(command.problem), problem(line));
    EXPECT_EQ(command.problem.num_groups_to_merge, 2);
    EXPECT_EQ(command.dump, "a b");
  }
}

TEST(PastedLine, EveryWordWithoutEffectIsNamed) {
  const std::pair<const char*, const char*> cases[] = {
      {"conv --in_d 8", "without effect: --in_d = 8"},
      {"conv -Y 1", "without effect: -Y = 1"},
      {"conv -z same -p 3", "without effect: -p = 3"},
      {"conv -z same -l 2", "without effect: -z = same"},
      {"conv -F 1 --splits 4", "without effect: --splits = 4"},
      {"conv -b 1", "the bias's gradient was not computed"},
      {"conv -n 1 --batchsize 2", "overridden by another value: -n = 1"},
      {"--operation=conv2d --d=5", "without effect: --d = 5"},
      {"--split_k_slices=2 --splits 3", "without effect: --split_k_slices = 2"},
      {"tile_example_grouped_conv_fwd -z=2", "without effect: -z = 2"},
      {"A=1 time MIOpenDriver conv", "skipped at the start of the line: A=1 time"},
      {"./driver conv", "skipped at the start of the line: ./driver"}};
  for (const auto& [line, note] : cases) EXPECT_THAT(notes(line), HasSubstr(note)) << line;
  EXPECT_EQ(notes("./cohort_conv ./bin/MIOpenDriver conv -n 2 -r 0 --splits 2"), "");
}

TEST(PastedLine, ABadOneIsRefusedByName) {
  const std::string ck = "grouped_conv_bwd_data 1 1 1 2 0 1  1 2 3 4 5  3 9 ";
  const std::pair<std::string, const char*> cases[] = {
      {"", "the first argument = nothing"},
      {"pool -n 2", "the first argument = pool"},
      {"convint8", "(operation) = convint8: must be one of conv, convfp16, convbfp16"},
      {"conv -u 0", "-u (--conv_stride_h) = 0: must be an integer from 1"},
      {"conv -n 1x", "-n (--batchsize) = 1x"},
      {"conv -n", "-n = nothing"},
      {"conv -A 1", "unknown argument '-A'"},
      {"conv --batch 1", "unknown argument '--batch'"},
      {"conv -n 1 2", "unknown argument '2'"},
      {"conv ./MIOpenDriver convfp16", "unknown argument './MIOpenDriver'"},
      {"tile_example_grouped_gemm -Ms=1", "the line's program = tile_example_grouped_gemm"},
      {"tile_example_grouped_conv_fwd_bias_clamp", "bias_clamp: is not supported"},
      {"tile_example_grouped_conv_fwd -wei_layout=GKXC", "-wei_layout = GKXC: must have as many"},
      {"ckProfiler grouped_gemm 1 1", "argument 1 (operation) = grouped_gemm"},
      {"conv -c 10 -g 4",
       "-c = 10: the channels must be divisible by the number of groups, -g = 4"},
      {"conv -H 4 -y 7 -p 1", "must not be larger than the padded input, 6"},
      {"conv -I CHWN", "-I = CHWN: must be one of NCHW"},
      {"conv -m trans -Y 1", "output_padding = 1"},
      {"conv --merge -1", "--merge = -1"},
      {"conv --dump=", "--dump = nothing"},
      {ck + "0 1 0 0", "argument 15 (stride in width) = 0"},
      {ck + "1 1 0", "argument 18 (right padding in width) = nothing"},
      {ck + "1 1 0 0 x", "argument 19 (split-K) = x"},
      {ck + "1 1 0 0 1 7", "argument 20 = 7: the line must end"},
      {"grouped_conv_fwd 3 1", "argument 2 (data type) = 3"},
      {"--operation=gemm", "--operation = gemm"},
      {"--stride_w=0", "--stride_w = 0"},
      {"--k=30 --g=4", "--k = 30: the channels must be divisible"},
      {"--p=3", "--p = 3: the output size must be at least 15"},
      {"--beta=0.5", "--beta = 0.5: is not supported"},
      {"--Activation=s8:nhwc", "--Activation = s8:nhwc"},
      {"--Activation=f16 --Output=f32", "--Output = f32"}};
  for (const auto& [line, words] : cases) EXPECT_THAT(refusal(line), HasSubstr(words)) << line;
}

}  // namespace
}  // namespace cohort::test
