// Pasted command lines, as far as the problem that they stand for.
#include "conv/command.hpp"

#include <gmock/gmock.h>

#include <iterator>
#include <sstream>

#include "support/error.hpp"

namespace cohort::test {
namespace {

using example::ConvCommand;
using example::Direction;
using testing::ElementsAre;
using testing::HasSubstr;

ConvCommand read(const support::Arguments& arguments) {
  ConvCommand command = example::read_command(arguments);
  example::settle_shape(command);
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

TEST(PastedLine, ABadOneIsRefusedByName) {
  const std::string ck = "grouped_conv_bwd_data 1 1 1 2 0 1  1 2 3 4 5  3 9 ";
  const std::pair<std::string, const char*> cases[] = {
      {"", "the first argument = nothing"},
      {"pool -n 2", "the first argument = pool"},
      {"convint8", "the operation = convint8: must be conv, convfp16 or convbfp16"},
      {"conv -u 0", "-u (--conv_stride_h) = 0: must be an integer from 1"},
      {"conv -n 1x", "-n (--batchsize) = 1x"},
      {"conv -n", "-n = nothing"},
      {"conv -a 1", "unknown argument '-a'"},
      {"conv -c 10 -g 4",
       "-c = 10: the channels must be divisible by the number of groups, -g = 4"},
      {"conv -H 4 -y 7 -p 1", "must not be larger than the padded input, 6"},
      {"conv -I CHWN", "-I = CHWN: must be one of NCHW"},
      {"conv -m trans -Y 1", "output_padding = 1"},
      {"conv --merge -1", "--merge = -1"},
      {"conv --dump=", "--dump = nothing"},
      {ck + "0 1 0 0", "argument 15 (stride in width) = 0"},
      {ck + "1 1 0", "argument 18 (right padding in width) = nothing"},
      {ck + "1 1 0 0 7", "argument 19 = 7: the line must end"},
      {"grouped_conv_fwd 3 1", "argument 2 (data type) = 3"},
      {"--operation=gemm", "--operation = gemm"},
      {"--stride_w=0", "--stride_w = 0"},
      {"--k=30 --g=4", "--k = 30: the channels must be divisible"},
      {"--p=3", "--p = 3: the output size must be at least 15"},
      {"--beta=0.5", "--beta = 0.5: must be 0"},
      {"--Activation=s8:nhwc", "--Activation = s8:nhwc"},
      {"--Activation=f16 --Output=f32", "--Output = f32"}};
  for (const auto& [line, words] : cases) EXPECT_THAT(refusal(line), HasSubstr(words)) << line;
}

}  // namespace
}  // namespace cohort::test
