// Cast, add, multiply and normalise, through the SIMD loops that feeds use.

#include "kernels/interface/value_op.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstring>
#include <iterator>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/interface/normalize_bytes.h"
#include "kernels/interface/simd.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::ValueOp;
using Kind = ValueOp::Kind;
using testing::ElementsAre;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <typename To, typename From>
std::vector<To> Apply(const ValueOp& op, const std::vector<From>& in) {
  std::vector<To> out(in.size());
  ApplyOp(op, reinterpret_cast<const std::byte*>(in.data()), std::ssize(in),
          reinterpret_cast<std::byte*>(out.data()));
  return out;
}

template <typename To, typename From>
std::vector<To> Cast(const std::vector<From>& in) {
  return Apply<To>({.from = DTypeOf<From>(), .to = DTypeOf<To>()}, in);
}

// The bits of the results, for dtypes that have no arithmetic in C++.
template <typename Bits, typename From>
std::vector<Bits> CastToBits(DType dtype, const std::vector<From>& in) {
  return Apply<Bits>({.from = DTypeOf<From>(), .to = dtype}, in);
}

template <typename T>
ValueOp Arithmetic(Kind kind, T operand) {
  return {kind, DTypeOf<T>(), DTypeOf<T>(), internal::ToCell(operand)};
}

// A 16-bit float, straight from the definition in IEEE 754.
struct HalfFormat {
  uint16_t infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }

  // Infinity's bits give the power of two that follows the largest value.
  double Magnitude(int bits) const {
    const int one = 1 << fraction_bits;
    const int exponent = bits / one;
    return std::ldexp(bits % one + (exponent > 0 ? one : 0),
                      std::max(exponent, 1) - bias - fraction_bits);
  }

  DType dtype;
  int fraction_bits;
  int bias;
};
constexpr HalfFormat kFloat16 = {DType::kFloat16, 10, 15};
constexpr HalfFormat kBFloat16 = {DType::kBFloat16, 7, 127};

// Each value of the format, each midpoint, and a midpoint's two neighbours in
// `Real`, where rounding twice would go wrong.
template <typename Real>
void ExpectRoundingToNearestEven(const HalfFormat& format) {
  std::vector<Real> values;
  std::vector<uint16_t> expected;
  const auto add = [&](Real value, int bits) {
    values.insert(values.end(), {value, -value});
    expected.push_back(bits);
    expected.push_back(bits | 0x8000);
  };
  for (int below = 0; below < format.infinity(); ++below) {
    const double low = format.Magnitude(below);
    const Real middle = (low + format.Magnitude(below + 1)) / 2;
    add(low, below);
    add(std::nextafter(middle, Real{0}), below);
    add(middle, below + below % 2);
    add(std::nextafter(middle, static_cast<Real>(kInfinity)), below + 1);
  }
  add(std::numeric_limits<Real>::denorm_min(), 0);
  add(std::numeric_limits<Real>::max(), format.infinity());
  add(kInfinity, format.infinity());
  const auto actual = CastToBits<uint16_t>(format.dtype, values);
  for (size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(actual[i], expected[i]) << values[i] << " to " << format.dtype;
  }
}

TEST(Cast, RoundsToTheNearestEvenHalf) {
  for (const HalfFormat& format : {kFloat16, kBFloat16}) {
    ExpectRoundingToNearestEven<float>(format);
    ExpectRoundingToNearestEven<double>(format);
  }
}

TEST(Cast, WidensEveryHalfExactly) {
  std::vector<uint16_t> all;
  for (int bits = 0; bits <= 0xFFFF; ++bits) all.push_back(bits);
  for (const HalfFormat& format : {kFloat16, kBFloat16}) {
    const auto actual =
        Apply<double>({.from = format.dtype, .to = DType::kFloat64}, all);
    for (const uint16_t bits : all) {
      const int magnitude = bits & 0x7FFF;
      double expected = magnitude < format.infinity()
                            ? format.Magnitude(magnitude)
                            : kInfinity;
      if (bits != magnitude) expected = -expected;
      if (magnitude > format.infinity()) expected = kNan;
      ASSERT_EQ(std::bit_cast<uint64_t>(actual[bits]),
                std::bit_cast<uint64_t>(expected))
          << format.dtype << " " << bits;
    }
  }
}

TEST(Cast, RoundsWideIntegersToAHalfOnlyOnce) {
  // Midway between the bfloat16s 2^60 and 2^60 + 2^53. A double cannot tell it
  // from its neighbours.
  constexpr int64_t kMiddle = (int64_t{1} << 60) + (int64_t{1} << 52);
  EXPECT_THAT((CastToBits<uint16_t, int64_t>(
                  DType::kBFloat16, {kMiddle - 1, kMiddle, kMiddle + 1,
                                     1 - kMiddle, -kMiddle, -kMiddle - 1})),
              ElementsAre(0x5D80, 0x5D80, 0x5D81, 0xDD80, 0xDD80, 0xDD81));
  EXPECT_THAT(
      (CastToBits<uint16_t, uint64_t>(DType::kBFloat16, {UINT64_MAX, 0})),
      ElementsAre(0x5F80, 0));
  EXPECT_THAT((CastToBits<uint16_t, int32_t>(DType::kBFloat16,
                                             {0x40400000, 0x40400001})),
              ElementsAre(0x4E80, 0x4E81));
  EXPECT_THAT((CastToBits<uint16_t, int32_t>(DType::kFloat16,
                                             {2049, 2051, 65519, -65520})),
              ElementsAre(0x6800, 0x6802, 0x7BFF, 0xFC00));
}

TEST(Cast, MakesEveryNanTheSame) {
  // The second would become infinity if its low bits were just cut off.
  const std::vector nans = {std::bit_cast<float>(0xFFC12345U),
                            std::bit_cast<float>(0x7F800001U)};
  EXPECT_THAT(CastToBits<uint16_t>(DType::kFloat16, nans),
              ElementsAre(0x7E00, 0x7E00));
  EXPECT_THAT(CastToBits<uint16_t>(DType::kBFloat16, nans),
              ElementsAre(0x7FC0, 0x7FC0));
  EXPECT_THAT(CastToBits<uint64_t>(DType::kFloat64, nans),
              testing::Each(uint64_t{0x7FF8} << 48));
}

template <typename Integer, typename Real>
void ExpectSaturation() {
  // A long double holds every 64-bit integer exactly.
  using Exact = long double;
  constexpr Exact kLowest = std::numeric_limits<Integer>::lowest();
  constexpr Exact kHighest = std::numeric_limits<Integer>::max();
  constexpr auto kFar = static_cast<Real>(kInfinity);
  std::vector<Real> values = {kNan, kFar, -kFar, 0.99, -0.99, 2.5, -2.5, 1e30};
  for (const Exact exact : {kLowest - 1, kLowest, kHighest, kHighest + 1}) {
    const auto edge = static_cast<Real>(exact);
    values.insert(values.end(), {std::nextafter(edge, -kFar), edge,
                                 std::nextafter(edge, kFar)});
  }
  std::vector<Integer> expected;
  for (const Exact value : values) {
    expected.push_back(static_cast<Integer>(
        std::isnan(value) ? 0 : std::clamp(value, kLowest, kHighest)));
  }
  EXPECT_TRUE(Cast<Integer>(values) == expected)
      << DTypeOf<Real>() << " to " << DTypeOf<Integer>();
}

TEST(Cast, TruncatesAndSaturatesIntoIntegers) {
  []<typename... Integers>(Integers...) {
    (ExpectSaturation<Integers, float>(), ...);
    (ExpectSaturation<Integers, double>(), ...);
  }(int8_t{}, int16_t{}, int32_t{}, int64_t{}, uint8_t{}, uint16_t{},
    uint32_t{}, uint64_t{});
}

TEST(Cast, WrapsIntegers) {
  EXPECT_THAT((Cast<uint8_t, int32_t>({-1, 256, 300})),
              ElementsAre(255, 0, 44));
  EXPECT_THAT((Cast<int32_t, uint8_t>({255})), ElementsAre(255));
  EXPECT_THAT((Cast<int32_t, int64_t>({0x180000000})), ElementsAre(INT32_MIN));
}

TEST(Cast, TakesAnythingButZeroForTrue) {
  EXPECT_THAT(
      (CastToBits<uint8_t, double>(DType::kBool, {0, -0.0, 0.1, 256, kNan})),
      ElementsAre(0, 0, 1, 1, 1));
  EXPECT_THAT((CastToBits<uint8_t, std::complex<float>>(DType::kBool,
                                                        {{0, 0}, {0, 2}})),
              ElementsAre(0, 1));
  EXPECT_THAT((Apply<int32_t, uint8_t>(
                  {.from = DType::kBool, .to = DType::kInt32}, {0, 1, 200})),
              ElementsAre(0, 1, 1));
}

TEST(Cast, KeepsTheImaginaryPartOnlyBetweenComplexTypes) {
  using Wide = std::complex<double>;
  EXPECT_THAT((Cast<std::complex<float>, Wide>({{0.1, -2}})),
              ElementsAre(std::complex(0.1F, -2.0F)));
  EXPECT_THAT((Cast<int32_t, Wide>({{-3.9, 7}})), ElementsAre(-3));
  EXPECT_THAT((Cast<Wide, int32_t>({5})), ElementsAre(Wide(5, 0)));
}

TEST(Arithmetic, WrapsIntegers) {
  EXPECT_THAT((Apply<int64_t, int64_t>(Arithmetic<int64_t>(Kind::kAdd, 2),
                                       {INT64_MAX, -5})),
              ElementsAre(INT64_MIN + 1, -3));
  // As ints, to which C++ promotes them, this product would overflow.
  EXPECT_THAT((Apply<uint16_t, uint16_t>(
                  Arithmetic<uint16_t>(Kind::kMultiply, 65535), {65535, 2})),
              ElementsAre(1, 65534));
}

TEST(Arithmetic, RoundsInTheDTypeOfItsValues) {
  // 2048 + 1 and 2050 + 1 are ties, and 65504 × 2 is too large.
  EXPECT_THAT((Apply<uint16_t, uint16_t>(
                  Arithmetic(Kind::kAdd, Float16{0x3C00}), {0x6800, 0x6801})),
              ElementsAre(0x6800, 0x6802));
  EXPECT_THAT((Apply<uint16_t, uint16_t>(
                  Arithmetic(Kind::kMultiply, Float16{0x4000}), {0x7BFF, 1})),
              ElementsAre(0x7C00, 2));
  EXPECT_THAT((Apply<uint32_t, float>(Arithmetic(Kind::kMultiply, 0.0F),
                                      {static_cast<float>(kInfinity), -1})),
              ElementsAre(0x7FC00000U, 0x80000000U));
}

TEST(Arithmetic, TakesComplexNumbers) {
  using Complex = std::complex<double>;
  const std::vector<Complex> in = {{1, 2}};
  EXPECT_THAT(Apply<Complex>(Arithmetic(Kind::kAdd, Complex(3, 4)), in),
              ElementsAre(Complex(4, 6)));
  EXPECT_THAT(Apply<Complex>(Arithmetic(Kind::kMultiply, Complex(3, 4)), in),
              ElementsAre(Complex(-5, 10)));
}

template <typename Real>
void ExpectNormalizationByChannel() {
  const std::vector<Real> constants = {1, 2.5, 120, 1, 2.5, 120,  // Means.
                                       3, 0.7, 255, 3, 0.7, 255};
  const ValueOp op = {.kind = Kind::kNormalize,
                      .from = DType::kUInt8,
                      .to = DTypeOf<Real>(),
                      .constants = constants.data(),
                      .channels = 3,
                      .period = 6};
  std::vector<uint8_t> pixels;
  std::vector<Real> expected;
  for (int i = 0; i < 3 * 257; ++i) {
    pixels.push_back(i % 256);
    expected.push_back((pixels[i] - constants[i % 3]) / constants[6 + i % 3]);
  }
  EXPECT_EQ(Apply<Real>(op, pixels), expected);
}

TEST(Normalize, DividesExactlyAndByChannel) {
  ExpectNormalizationByChannel<float>();
  ExpectNormalizationByChannel<double>();
}

// Random bits, so that NaNs, subnormals and huge values all come up.
void ExpectSimdToMatchSingleValues(const ValueOp& op) {
  constexpr int64_t kCount = 1003;
  std::vector<internal::Cell> in(kCount);
  std::mt19937_64 random(1);
  for (internal::Cell& cell : in) cell = {random(), random()};
  const auto* const from = reinterpret_cast<const std::byte*>(in.data());
  std::vector<std::byte> together(kCount * DTypeSize(op.to));
  std::vector<std::byte> alone(together.size(), std::byte{1});
  ApplyOp(op, from, kCount, together.data());
  for (int64_t i = 0; i < kCount; ++i) {
    ApplyOp(op, from + i * DTypeSize(op.from), 1, &alone[i * DTypeSize(op.to)]);
  }
  EXPECT_TRUE(together == alone) << "operation " << static_cast<int>(op.kind)
                                 << " from " << op.from << " to " << op.to;
}

TEST(ValueOp, GivesTheSameBitsOnSimdAsOnSingleValues) {
  constexpr int kNumericDTypes = static_cast<int>(DType::kString);
  for (int i = 0; i < kNumericDTypes; ++i) {
    const auto from = static_cast<DType>(i);
    for (int to = 0; to < kNumericDTypes; ++to) {
      ExpectSimdToMatchSingleValues(
          {Kind::kCast, from, static_cast<DType>(to)});
    }
    if (from == DType::kBool) continue;
    const internal::Cell operand = {0x3FF34567'3F9A3E21, 0xC0012345'00000000};
    ExpectSimdToMatchSingleValues({Kind::kAdd, from, from, operand});
    ExpectSimdToMatchSingleValues({Kind::kMultiply, from, from, operand});
    if (!internal::IsComplex(from))
      ExpectSimdToMatchSingleValues({Kind::kClip, from, from, operand});
  }
}

TEST(DType, IsParsedFromItsOwnNameOrOffersTheNearest) {
  for (int i = 0; i <= static_cast<int>(DType::kString); ++i) {
    const auto dtype = static_cast<DType>(i);
    EXPECT_EQ(ParseDType(DTypeName(dtype)).value(), dtype);
  }
  EXPECT_EQ(DTypeName(DTypeOf<uint16_t>()), "uint16");
  EXPECT_TRUE(Fails(ParseDType("flaot32"), absl::StatusCode::kInvalidArgument,
                    {"'flaot32'", "did you mean 'float32'"}));
}

TEST(Normalize, OfBytesGivesTheBitsOfADivision) {
  std::vector<uint8_t> levels(256);
  std::iota(levels.begin(), levels.end(), 0);
  std::mt19937 random(1);
  for (int trial = 0; trial < 4000; ++trial) {
    // Some are too extreme for the short cut, and some significands all ones.
    std::array<float, 2> constants;
    for (float& constant : constants) {
      const uint32_t significand = trial % 5 == 0 ? 0x7FFFFF : random() >> 9;
      constant = std::bit_cast<float>(
          static_cast<uint32_t>(90 + random() % 74) << 23 | significand);
    }
    const auto [mean, deviation] = constants;
    const std::vector<float> got = Apply<float>({.kind = Kind::kNormalize,
                                                 .from = DType::kUInt8,
                                                 .to = DType::kFloat32,
                                                 .constants = constants.data(),
                                                 .period = 1},
                                                levels);
    for (const uint8_t level : levels) {
      ASSERT_EQ(got[level], (level - mean) / deviation) << mean << deviation;
    }
  }
}

TEST(Normalize, OfScatteredBytesWritesRowsOfAnyLengthAndNoMore) {
  if (!internal::HasAvx2()) GTEST_SKIP() << "this CPU has no AVX2";
  const std::array constants = {33.3F, 78.6F};
  const ValueOp op = {.kind = Kind::kNormalize,
                      .from = DType::kUInt8,
                      .to = DType::kFloat32,
                      .constants = constants.data(),
                      .period = 1};
  std::vector<uint8_t> source(1000);
  std::ranges::generate(source, std::mt19937(1));
  for (int64_t length = 0; length < 200; ++length) {
    std::vector<const std::byte*> rows;
    std::vector<float> expected;
    for (const int64_t start : {1000 - length, int64_t{0}, int64_t{301}}) {
      rows.push_back(reinterpret_cast<std::byte*>(source.data()) + start);
      for (int64_t i = start; i < start + length; ++i)
        expected.push_back((source[i] - constants[0]) / constants[1]);
    }
    expected.push_back(99);
    std::vector<float> got(expected.size(), 99);
    ASSERT_TRUE(TryNormalizeBytes(op, rows, length,
                                  reinterpret_cast<std::byte*>(got.data())));
    ASSERT_EQ(got, expected) << length;
  }
}

}  // namespace
}  // namespace mirrorfeed::test
