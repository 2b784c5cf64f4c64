// Preshuffle and ConvertToFnuz. That this is plain C++ shows that the host's part needs no GPU.
#include <algorithm>
#include <cmath>

#include "cohort/preshuffle_host.hpp"
#include "quant/reference.hpp"
#include "support/random.hpp"
#include "test/moe/harness.hpp"

namespace cohort::test {
namespace {

using Bytes = std::vector<std::uint8_t>;
using support::DeviceBuffer;
using Weights = DeviceTest;

template <class T>
std::ptrdiff_t place_of(std::size_t row, std::size_t column) {
  constexpr std::size_t rows = 32;
  constexpr std::size_t k = 128;
  std::vector<T> weights(rows * k, T(0.0F));
  weights[(row * k) + column] = T(1.0F);
  std::vector<T> shuffled(rows * k);
  support::check(run_on_host(
      Preshuffle<T>{.weights = weights.data(), .shuffled = shuffled.data(), .n = rows, .k = k}));
  return std::ranges::find_if(shuffled, [](T value) { return value.bits != 0; }) - shuffled.begin();
}

// Weights that users have stored depend on these numbers.
TEST(StoredFormat, IsTheInterchangeLayout) {
  EXPECT_EQ(place_of<fp8_e4m3>(17, 35), 2579);
  EXPECT_EQ(place_of<bf16>(17, 35), 2571);
}

TEST(StoredFormat, PadsRowsAndBytesToSixteen) {
  EXPECT_EQ(preshuffled_bytes(Preshuffle<bf16>{.groups = 3, .n = 17, .k = 9}), 3U * 32 * 32);
  EXPECT_EQ(preshuffled_bytes(Preshuffle<fp4x2>{.n = 16, .k = 34}), 16U * 32);
  EXPECT_EQ(preshuffled_bytes(Preshuffle<float>{.n = 5, .k = 0}), 0U);
  EXPECT_EQ(preshuffled_bytes(Preshuffle<float>{.n = -5, .k = 4}), 0U);
  EXPECT_EQ(preshuffled_bytes(Preshuffle<bf16>{.groups = 256, .n = 4096, .k = 7168}), 14ULL << 30U);
}

template <class T>
void expect_shuffles(support::Random& random, std::int64_t groups, std::int64_t n,
                     std::int64_t length) {
  constexpr std::int64_t size = sizeof(T);
  const std::int64_t stride = length + random.pick({0, 0, 3, 16});
  const std::int64_t group_stride = (n * stride) + random.pick({0, 0, 5});
  SCOPED_TRACE(support::text(groups, 'x', n, 'x', length, " of ", size, ", stride ", stride));
  Bytes weights((((groups - 1) * group_stride) + ((n - 1) * stride) + length) * size);
  for (std::uint8_t& byte : weights) byte = random.between(1, 254);

  const std::int64_t padded_n = (n + 15) / 16 * 16;
  const std::int64_t pitch = ((length * size) + 15) / 16 * 16;
  Bytes expected(groups * padded_n * pitch);
  for (std::int64_t g = 0; g < groups; ++g) {
    for (std::int64_t i = 0; i < n; ++i) {
      for (std::int64_t j = 0; j < length * size; ++j) {
        expected[g * padded_n * pitch + i / 16 * 16 * pitch + j / 16 * 256 + i % 16 * 16 + j % 16] =
            weights[(g * group_stride + i * stride) * size + j];
      }
    }
  }

  Bytes on_host(expected.size(), support::poison_byte);
  Preshuffle<T> args{.weights = reinterpret_cast<const T*>(weights.data()),
                     .shuffled = reinterpret_cast<T*>(on_host.data()),
                     .groups = groups,
                     .n = n,
                     .k = std::is_same_v<T, fp4x2> ? 2 * length : length,
                     .stride = stride == length ? 0 : stride,
                     .group_stride = group_stride == n * stride ? 0 : group_stride};
  ASSERT_EQ(preshuffled_bytes(args), expected.size());
  support::check(run_on_host(args));
  EXPECT_EQ(on_host, expected);

  const auto misalignment = [&] { return random.pick<std::size_t>({0, 0, sizeof(T)}); };
  const DeviceBuffer from(weights, {.misalignment = misalignment(), .guarded = false});
  const DeviceBuffer to(expected.size(), {.misalignment = misalignment()});
  args.weights = from.data<T>();
  args.shuffled = to.data<T>();
  must_run(args);
  EXPECT_EQ(to.download<std::uint8_t>(), expected);
  EXPECT_TRUE(to.guards_intact());
}

TEST_F(Weights, HostAndDeviceFollowTheFormulaForEveryElementSize) {
  support::Random random(1);
  const auto any_sizes = [&](auto expect) {
    for (int trial = 0; trial < 12; ++trial) {
      const std::int64_t groups = random.between(1, 3);
      const std::int64_t n = random.pick({1, 15, 16, 33});
      expect(random, groups, n, random.pick({1, 7, 16, 48, 77}));
    }
  };
  any_sizes(expect_shuffles<fp4x2>);
  any_sizes(expect_shuffles<fp8_e4m3>);
  any_sizes(expect_shuffles<bf16>);
  any_sizes(expect_shuffles<float>);
}

TEST_F(Weights, ThreadsTakeSeveralChunks) {
  support::Random random(2);
  expect_shuffles<bf16>(random, 2, support::device_info().compute_units * 40, 1024);
}

TEST_F(Weights, PreshuffleRefusesBeforeItWrites) {
  const DeviceBuffer memory(4096);
  const Preshuffle<bf16> valid{
      .weights = memory.data<bf16>(), .shuffled = memory.data<bf16>() + 256, .n = 16, .k = 16};
  expect_refusal(valid, "groups = -1", [](auto& args) { args.groups = -1; });
  expect_refusal(valid, "weights = null", [](auto& args) { args.weights = nullptr; });
  expect_refusal(valid, "shuffled = null", [](auto& args) { args.shuffled = nullptr; });
  expect_refusal(valid, "stride = 15", [](auto& args) { args.stride = 15; });
  expect_refusal(valid, "group_stride = -2", [](auto& args) { args.group_stride = -2; });
  expect_refusal(valid, "must not overlap", [](auto& args) { --args.shuffled; });
  expect_refusal(valid, "n = unset", leave_out(&Preshuffle<bf16>::n));
  expect_refusal(valid, "k = unset", leave_out(&Preshuffle<bf16>::k));
  expect_refusal(valid, "groups x n x k", [](auto& args) { args.n = args.k = 1 << 30; });
  expect_refusal(Preshuffle<fp4x2>{.n = 1}, "k = 3", [](auto& args) { args.k = 3; });
  EXPECT_TRUE(support::is_poison(memory.download()));
  must_run(valid);
  must_run(Preshuffle<bf16>{.n = 16});
}

/// Every code beside scales of several sizes, converted on the host and in place on the device.
template <class Ocp, class Scale>
void expect_same_values(quant::CodeType ocp, quant::CodeType fnuz,
                        const std::vector<Scale>& scales) {
  using Args = ConvertToFnuz<Ocp, Scale>;
  std::vector<Ocp> codes(256 + 37);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i].bits = static_cast<std::uint8_t>(i);
  std::vector<typename Args::Fnuz> new_codes(codes.size());
  std::vector<Scale> new_scales(scales.size());
  support::check(run_on_host(Args{codes.data(), new_codes.data(), std::ssize(codes), scales.data(),
                                  new_scales.data(), std::ssize(scales)}));
  for (std::size_t i = 0; i < codes.size(); ++i) {
    for (std::size_t j = 0; j < scales.size(); ++j) {
      using quant::reference::code_value;
      const double before = code_value(ocp, codes[i].bits) * static_cast<float>(scales[j]);
      const double after = code_value(fnuz, new_codes[i].bits) * static_cast<float>(new_scales[j]);
      EXPECT_TRUE(std::isfinite(before) ? after == before : std::isnan(after)) << i << ' ' << j;
    }
  }

  for (const std::size_t misalignment : {0, 1}) {
    const DeviceBuffer device_codes(codes, {.misalignment = misalignment});
    const DeviceBuffer device_scales(scales);
    must_run(Args{device_codes.data<Ocp>(), device_codes.data<typename Args::Fnuz>(),
                  std::ssize(codes), device_scales.data<Scale>(), device_scales.data<Scale>(),
                  std::ssize(scales)});
    EXPECT_TRUE(std::ranges::equal(device_codes.download(), std::as_bytes(std::span(new_codes))));
    EXPECT_TRUE(std::ranges::equal(device_scales.download(), std::as_bytes(std::span(new_scales))));
    EXPECT_TRUE(device_codes.guards_intact() && device_scales.guards_intact());
  }
}

TEST_F(Weights, FnuzKeepsFiniteValuesAndMakesTheOthersNan) {
  using enum quant::CodeType;
  expect_same_values<fp8_e4m3, float>(fp8, fp8_fnuz, {1, 0.37F, -3e30F, 1e-40F});
  expect_same_values<fp8_e5m2, e8m0>(bf8, bf8_fnuz, {{0}, {127}, {253}, {255}});
}

TEST_F(Weights, FnuzRefusesBeforeItWrites) {
  const DeviceBuffer codes(64);
  const ConvertToFnuz<fp8_e4m3> valid{codes.data<fp8_e4m3>(), codes.data<fp8_e4m3_fnuz>(), 32};
  expect_refusal(valid, "code_count = -1", [](auto& args) { args.code_count = -1; });
  expect_refusal(valid, "fnuz_codes = null", [](auto& args) { args.fnuz_codes = nullptr; });
  expect_refusal(valid, "must equal codes", [](auto& args) { args.fnuz_codes += 31; });
  expect_refusal(valid, "scales = null", [](auto& args) { args.scale_count = 1; });
  expect_refusal(valid, "code_count = unset", leave_out(&ConvertToFnuz<fp8_e4m3>::code_count));
  expect_refusal(valid, "scale_count = unset",
                 [&](auto& args) { args.scales = args.fnuz_scales = codes.data<float>() + 8; });
  expect_refusal(valid, "must not overlap fnuz_scales", [&](auto& args) {
    args.scales = args.fnuz_scales = codes.data<float>() + 7;
    args.scale_count = 1;
  });
  EXPECT_TRUE(support::is_poison(codes.download()));
  must_run(valid);
}

}  // namespace
}  // namespace cohort::test
