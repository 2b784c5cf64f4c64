// Every parser of the programs on seeded random input. cohort_moe_layer has only support::Options.
#include <gtest/gtest.h>
#include <unistd.h>

#include <functional>

#include "damage.hpp"
#include "parsers.hpp"
#include "support/device.hpp"

namespace cohort::test {
namespace {

using harness::GemmProgram;
using support::text;

struct Dialect {
  const char* name;
  const char* program;
  std::string (*parse)(const support::Arguments&);
  std::vector<std::string> lines;
  /// A line that reads these files from the current folder.
  const char* load = nullptr;
  std::vector<const char*> files;
};

const Dialect dialects[] = {
    {"miopen",
     "MIOpenDriver",
     parse_conv,
     {"convfp16 -n 2 -c 8 -k 4 -g 2 -H 9 -W 7 -y 3 -x 2 -p 1 -u 2 -l 2 -F 1 -O NHWC --merge 2",
      "conv -m trans --spatial_dim 3 --in_d 4 --fil_d 2 -v 3 -X 2 -j 1 -q 1 -b 1",
      "convbfp16 -z same -H 5 -y 4 -u 3 --splits=3"},
     "conv --load . -F 2 -g 1 -u 1 -v 1 -q 0 -j 1 -m conv",
     {"w.npy", "dy.npy"}},
    {"ck",
     "ckProfiler",
     parse_conv,
     {"grouped_conv_fwd 1 1 0 1 2 0 1 2 32 4 8 16 3 5 50 60 1 2 3 1 1 2 3 4",
      "grouped_conv_bwd_weight 2 2 1 2 0 1 1 2 3 4 5 3 9 1 1 0 0 all"},
     "grouped_conv_fwd 1 1 0 1 2 0 1 1 1 1 1 1 1 1 1 1 0 0 --load .",
     {"x.npy", "w.npy"}},
    {"ck_tile",
     "cohort_conv",
     parse_conv,
     {"tile_example_grouped_conv_bwd_weight -g=2 -n=1 -k=8 -c=4 -h=9 -w=7 -y=3 -x=2 -split_k=2",
      "./bin/tile_example_grouped_conv_fwd -in_layout=NWGC -w=9 -lpad_w=1 -stride_w=2 -prec=bf16"}},
    {"cutlass",
     "cutlass_profiler",
     parse_conv,
     {"--operation=conv2d --n=2 --h=9 --r=3 --stride_h=2 --dilation_h=1 --p=5 --q=17 --g=4",
      "--conv_kind=wgrad --operation=conv3d --d=5 --pad_d=0 --Output=f32:ndhwc --alpha=1.0 "
      "--Filter=bf16 --kernels=s*wgrad_optimized_bf16,h1688dgrad --split_k_slices=4"},
     "--conv_kind=dgrad --load=. --stride_w=1 --pad_w=0 --q=2",
     {"w.npy", "dy.npy"}},
    {"gemm",
     "tile_example_grouped_gemm",
     parse_gemm<GemmProgram::plain>,
     {"-Ms=5,0,9 -Ns=8,8,24 -Ks=16,1,40 -stride_As=16,0,48 -kbatch=2 -c_layout=C",
      "-mode=ragged_k -prec=bf16 -Ms=4 -Ns=6 -Ks=7,9 -stride_Cs=8", "-mode=masked -group_count=3"},
     "-load=. -stride_As=0 -kbatch=1",
     {"a0.npy", "b0.npy"}},
    {"ck_gemm",
     "ckProfiler",
     parse_gemm<GemmProgram::plain>,
     {"grouped_gemm 1 1 1 1 0 1 40,72 64,96 48,80 48,80 48,80 64,96",
      "grouped_gemm 2 2 0 2 0 1 5 6 7 0 0 0 2 1 10 -persistent=0"}},
    {"preshuffle",
     "tile_example_grouped_gemm_preshuffle",
     parse_gemm<GemmProgram::preshuffle>,
     {"-Ms=5,9 -Ns=8 -Ks=16 -stride_Bs=32 -mode=ragged_m"}},
    {"multi_d",
     "cohort_grouped_gemm_multi_d",
     parse_gemm<GemmProgram::multi_d>,
     {"-Ms=5,9 -Ns=8,1 -Ks=16,2 -stride_Cs=8,0 -mode=device_list"}},
    {"quant_gemm",
     "tile_example_quant_grouped_gemm",
     parse_gemm<GemmProgram::quant>,
     {"-quant_mode=abquant -Ms=5,9 -Ns=8,8 -Ks=256,300 -stride_AQs=2,3 -bquant_group_size=1x1x128",
      "-quant_mode=mx -prec=fp8_fp4 -scale_layout=mx_shuffled -Ms=1 -Ns=2 -Ks=64 -stride_BQs=2"}},
    {"quant",
     "cohort_quant",
     parse_quant,
     {"-rows=4 -cols=128 -experts=2 -live_rows=1,2 -live_factor=2 -amax_bound=2.5e3",
      "-out=fp4 -group=32 -round=even -silu=1 -x_stride=4096 -q_stride=600 -amax_floor=1e-4"},
     "-load=. -silu=0 -live_factor=1",
     {"x.npy"}}};

std::string npy_file(const std::string& header, std::size_t data_bytes, char version = 1) {
  return text("\x93NUMPY", version, '\0', static_cast<char>(header.size()),
              std::string(version == 1 ? 1 : 3, '\0'), header, std::string(data_bytes, '\x3c'));
}

/// Runs in a folder of its own.
class Fuzz : public testing::Test {
 protected:
  void SetUp() override {
    if (!support::has_device()) GTEST_SKIP() << "the GEMM programs ask the device for its formats";
    std::filesystem::create_directories(folder_);
    std::filesystem::current_path(folder_);
  }

  void TearDown() override {
    std::filesystem::current_path(start_);
    std::filesystem::remove_all(folder_);
  }

  /// Each input is read or refused, and enough go either way to show that the parser is reached.
  static void campaign(int rounds, const std::function<std::string()>& make,
                       const std::function<void(const std::string&)>& parse) {
    int refused = 0;
    for (int round = 0; round < rounds; ++round) {
      const std::string input = make();
      try {
        parse(input);
      } catch (const support::Error&) {
        ++refused;
      } catch (const std::exception& error) {
        FAIL() << error.what() << ", on " << testing::PrintToString(input);
      }
    }
    EXPECT_GT(refused, rounds / 50);
    EXPECT_GT(rounds - refused, rounds / 50);
  }

  support::Random random{1};

 private:
  std::filesystem::path start_ = std::filesystem::current_path();
  std::filesystem::path folder_ = text(testing::TempDir(), "cohort_fuzz_", getpid());
};

TEST_F(Fuzz, APastedLineReadsAsTheCleanOne) {
  for (const Dialect& dialect : dialects) {
    for (const std::string& line : dialect.lines) {
      const std::string expected = dialect.parse(cut_at_blanks(line));
      for (int round = 0; round < 100; ++round) {
        const support::Arguments arguments = pasted(line, dialect.program, random);
        SCOPED_TRACE(testing::PrintToString(arguments));
        ASSERT_NO_THROW(ASSERT_EQ(dialect.parse(arguments), expected));
      }
    }
  }
}

TEST_F(Fuzz, ADamagedLineIsReadOrRefused) {
  for (const Dialect& dialect : dialects) {
    SCOPED_TRACE(dialect.name);
    campaign(
        1000, [&] { return mutated_line(dialect.lines, random); },
        [&](const std::string& line) {
          dialect.parse(random.one_in(2) ? support::Arguments{line} : cut_at_blanks(line));
        });
  }
}

TEST_F(Fuzz, ADamagedFileIsReadOrRefused) {
  const std::vector<std::string> headers{
      "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n",
      "{'descr': '>f2', 'fortran_order': True, 'shape': (2L, 1L, 6L)}",
      R"({"shape": (3,), "fortran_order": True, "descr": "=f8"})"};
  const std::vector files{npy_file(headers[0], 24), npy_file(headers[1], 24, 2),
                          npy_file(headers[2], 24, 3)};
  const auto make = [&] {
    if (random.one_in(2)) return mutated(files, random);
    return npy_file(mutated(headers, random), random.pick({0, 24, 24}));
  };
  campaign(3000, make, [](const std::string& contents) { parse_npy("x.npy", contents); });
}

TEST_F(Fuzz, FilesOfAnyShapeAreReadOrRefused) {
  // Beside an empty axis, a file of a few bytes may have axes of any length.
  const auto write = [&](const char* name, int axes) {
    const bool is_empty = random.one_in(6);
    std::string shape = is_empty ? "0," : "";
    std::size_t bytes = is_empty ? 0 : 2;
    for (int axis = is_empty ? 1 : 0; axis < axes; ++axis) {
      const std::int64_t size = is_empty && random.one_in(2)
                                    ? std::int64_t{1} << random.pick({30, 31, 62})
                                    : random.pick({2, 2, 2, 2, 2, 1});
      shape += text(size, ',');
      bytes *= size;
    }
    replace_file(
        name, npy_file(text("{'descr':'<f2','fortran_order':False,'shape':(", shape, ")}"), bytes));
    return text(name, " (", shape, ") ");
  };
  for (const Dialect& dialect : dialects) {
    if (dialect.load == nullptr) continue;
    SCOPED_TRACE(dialect.name);
    const bool is_conv = dialect.parse == parse_conv;
    const auto make = [&] {
      const int axes = random.one_in(4) ? static_cast<int>(random.between(0, 6)) : is_conv ? 3 : 2;
      std::string shapes;
      for (const char* name : dialect.files) shapes += write(name, axes);
      return text(shapes, '\n',
                  random.one_in(2) ? dialect.load : mutated_line({dialect.load}, random));
    };
    campaign(200, make,
             [&](const std::string& input) { dialect.parse({input.substr(input.find('\n'))}); });
    for (const char* name : dialect.files) std::filesystem::remove(name);
  }
}

}  // namespace
}  // namespace cohort::test
