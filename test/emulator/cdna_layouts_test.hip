// Runs the builtins against the tables in the folder that COHORT_ISA_LAYOUTS names.
#include <fstream>
#include <sstream>

#include "layouts.hpp"

namespace cohort::emulator::test {
namespace {

class Tables : public testing::Test {
 protected:
  void SetUp() override {
    folder_ = std::getenv("COHORT_ISA_LAYOUTS");
    if (folder_ == nullptr) GTEST_SKIP() << "COHORT_ISA_LAYOUTS is not set";
  }

  // Without the heading, and with spaces for commas.
  std::vector<std::istringstream> rows(const std::string& name) const {
    std::ifstream file(std::string(folder_) + "/" + name + ".csv");
    std::vector<std::istringstream> result;
    std::string line;
    for (std::getline(file, line); std::getline(file, line);) {
      std::replace(line.begin(), line.end(), ',', ' ');
      result.emplace_back(line);
    }
    if (result.empty()) throw std::runtime_error("cannot read the table " + name);
    return result;
  }

  Layouts table(const std::string& name) const {
    std::map<std::string, Layout> operands;
    for (auto& row : rows(name)) {
      std::string operand;
      Place place{};
      row >> operand >> place.lane >> place.element >> place.row >> place.column >> place.block;
      operands[operand].push_back(place);
    }
    return {operands["A"], operands["B"], operands["D"], operands["SA"], operands["SB"]};
  }

 private:
  const char* folder_ = nullptr;
};

#define MFMA(name) [](Lane& l) { l.set(__builtin_amdgcn_mfma_##name(l.a, l.b, l.c, 0, 0, 0)); }

TEST_F(Tables, Mfma) {
  struct Case {
    const char* table;
    Number a, b;
    Instruction instruction;
  };
  const Case cases[] = {
      {"gfx942_v_mfma_f32_16x16x16_bf16", bf16, bf16, MFMA(f32_16x16x16bf16_1k)},
      {"gfx942_v_mfma_f32_16x16x16_f16", f16, f16, MFMA(f32_16x16x16f16)},
      {"gfx942_v_mfma_f32_16x16x32_fp8_fp8", fp8, fp8, MFMA(f32_16x16x32_fp8_fp8)},
      {"gfx942_v_mfma_f32_16x16x32_fp8_fp8", fp8, bf8, MFMA(f32_16x16x32_fp8_bf8)},
      {"gfx942_v_mfma_f32_16x16x4_4b_bf16", bf16, bf16, MFMA(f32_16x16x4bf16_1k)},
      {"gfx942_v_mfma_f32_16x16x4_4b_f16", f16, f16, MFMA(f32_16x16x4f16)},
      {"gfx942_v_mfma_f32_16x16x4_f32", f32, f32, MFMA(f32_16x16x4f32)},
      {"gfx942_v_mfma_f32_32x32x16_fp8_fp8", bf8, fp8, MFMA(f32_32x32x16_bf8_fp8)},
      {"gfx942_v_mfma_f32_32x32x16_fp8_fp8", bf8, bf8, MFMA(f32_32x32x16_bf8_bf8)},
      {"gfx942_v_mfma_f32_32x32x2_f32", f32, f32, MFMA(f32_32x32x2f32)},
      {"gfx942_v_mfma_f32_32x32x8_bf16", bf16, bf16, MFMA(f32_32x32x8bf16_1k)},
      {"gfx942_v_mfma_f32_32x32x8_f16", f16, f16, MFMA(f32_32x32x8f16)},
      {"gfx942_v_mfma_f32_4x4x1_16b_f32", f32, f32, MFMA(f32_4x4x1f32)},
      {"gfx942_v_mfma_f32_4x4x4_16b_bf16", bf16, bf16, MFMA(f32_4x4x4bf16_1k)},
      {"gfx942_v_mfma_f32_4x4x4_16b_f16", f16, f16, MFMA(f32_4x4x4f16)},
      {"gfx942_v_mfma_i32_16x16x32_i8", i8, i8, MFMA(i32_16x16x32_i8)},
      {"gfx942_v_mfma_i32_32x32x16_i8", i8, i8, MFMA(i32_32x32x16_i8)},
      {"gfx942_v_mfma_i32_4x4x4_16b_i8", i8, i8, MFMA(i32_4x4x4i8)},
      {"gfx950_v_mfma_f32_16x16x32_f16", f16, f16, MFMA(f32_16x16x32_f16)},
      {"gfx950_v_mfma_f32_16x16x32_f16", bf16, bf16, MFMA(f32_16x16x32_bf16)},
      {"gfx950_v_mfma_f32_32x32x16_f16", f16, f16, MFMA(f32_32x32x16_f16)},
      {"gfx950_v_mfma_f32_32x32x16_f16", bf16, bf16, MFMA(f32_32x32x16_bf16)},
      {"gfx950_v_mfma_i32_16x16x64_i8", i8, i8, MFMA(i32_16x16x64_i8)},
      {"gfx950_v_mfma_i32_32x32x32_i8", i8, i8, MFMA(i32_32x32x32_i8)},
  };
  for (const auto& [name, a, b, instruction] : cases) {
    if (gfx942 && std::string(name).starts_with("gfx950")) continue;
    EXPECT_EQ(mismatches(table(name), a, b, instruction), 0) << name;
  }
}

TEST_F(Tables, AWrongTableIsNoticed) {
  Layouts layouts = table("gfx942_v_mfma_f32_16x16x16_f16");
  for (Place& place : layouts.d) std::swap(place.row, place.column);
  EXPECT_GT(mismatches(layouts, f16, f16, MFMA(f32_16x16x16f16)), 200);
}

#ifdef COHORT_EMULATE_GFX950

#define SCALED(shape, a_format, b_format)                                                        \
  [](Lane& l) {                                                                                  \
    l.set(__builtin_amdgcn_mfma_scale_f32_##shape##_f8f6f4(l.a, l.b, l.c, a_format, b_format, 1, \
                                                           l.a_scale, 3, l.b_scale));            \
  }

TEST_F(Tables, ScaledMfma) {
  const auto check = [&](const std::string& shape, Number a, Number b, Instruction instruction) {
    const auto of = [&](Number number) {
      return table("gfx950_v_mfma_scale_f32_" + shape + "_f8f6f4_fp" +
                   (number.bits == 8 ? "8" : "4"));
    };
    Layouts layouts = of(a);
    layouts.b = of(b).b;
    for (Place& place : layouts.a_scales) place.element = 1;
    for (Place& place : layouts.b_scales) place.element = 3;
    return mismatches(layouts, a, b, instruction);
  };
  EXPECT_EQ(check("16x16x128", fp8, bf8, SCALED(16x16x128, 0, 1)), 0);
  EXPECT_EQ(check("16x16x128", fp8, fp4, SCALED(16x16x128, 0, 4)), 0);
  EXPECT_EQ(check("16x16x128", fp4, fp4, SCALED(16x16x128, 4, 4)), 0);
  EXPECT_EQ(check("16x16x128", fp6, bf6, SCALED(16x16x128, 2, 3)), 0);
  EXPECT_EQ(check("32x32x64", fp8, fp8, SCALED(32x32x64, 0, 0)), 0);
  EXPECT_EQ(check("32x32x64", fp4, fp8, SCALED(32x32x64, 4, 0)), 0);
  EXPECT_EQ(check("32x32x64", fp4, fp4, SCALED(32x32x64, 4, 4)), 0);
}

TEST_F(Tables, TransposingReads) {
  // Element e of lane l is marked with l in one pass and e in the other.
  Vec<short, 4> wide[2][64];
  Vec<char, 8> narrow[2][64];
  run(1, 2048, [&](int lane) {
    const int at = (lane * 5 % 64) * 8;
    lds_put(at, Vec<short, 4>(lane));
    lds_put(512 + at, Vec<short, 4>{0, 1, 2, 3});
    lds_put(1024 + at, Vec<char, 8>(lane));
    lds_put(1536 + at, Vec<char, 8>{0, 1, 2, 3, 4, 5, 6, 7});
    for (int pass = 0; pass < 2; ++pass) {
      wide[pass][lane] = __builtin_amdgcn_ds_read_tr16_b64_v4i16(lds_at(512 * pass + at));
      narrow[pass][lane] = __builtin_bit_cast(
          Vec<char, 8>, __builtin_amdgcn_ds_read_tr8_b64_v2i32(lds_at(1024 + 512 * pass + at)));
    }
  });
  const auto check = [&](const char* name, const auto& got) {
    for (auto& row : rows(name)) {
      int lane = 0, element = 0, source_lane = 0, source_element = 0;
      row >> lane >> element >> source_lane >> source_element;
      ASSERT_EQ(int{got[0][lane][element]}, source_lane) << name;
      ASSERT_EQ(int{got[1][lane][element]}, source_element) << name;
    }
  };
  check("gfx950_ds_read_b64_tr_b16", wide);
  check("gfx950_ds_read_b64_tr_b8", narrow);
}

#endif

}  // namespace
}  // namespace cohort::emulator::test
