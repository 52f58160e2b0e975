// The kernels that choose rows, and those that move them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <vector>

#include "kernels/interface/gather.h"
#include "kernels/interface/permutation.h"
#include "kernels/interface/philox.h"
#include "kernels/interface/resident_gather.h"
#include "kernels/interface/row_order.h"

namespace mirrorfeed::internal {
namespace {

using Bytes = std::vector<std::byte>;
using Rows = std::vector<int64_t>;
using testing::ElementsAre;

std::vector<uint32_t> Words(PhiloxStream philox, uint64_t first, size_t count) {
  std::vector<uint32_t> words(count);
  philox.Generate(first, words);
  return words;
}

TEST(Philox, GivesTheKnownAnswers) {
  // Random123's, for a zero key and counter.
  EXPECT_THAT(Words({}, 0, 4),
              ElementsAre(0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8));
  // TensorFlow's, for the seed 7.
  EXPECT_THAT(
      Words({87654321, 7}, 0, 5),
      ElementsAre(1992159687, 3200305987, 237021325, 2601514894, 1165454560));
}

// The paper's own form, for the high words that those answers leave at zero.
std::array<uint32_t, 4> PhiloxBlock(std::array<uint32_t, 4> counter,
                                    std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const uint64_t left = uint64_t{0xD2511F53} * counter[0];
    const uint64_t right = uint64_t{0xCD9E8D57} * counter[2];
    counter = {static_cast<uint32_t>(right >> 32) ^ counter[1] ^ key[0],
               static_cast<uint32_t>(right),
               static_cast<uint32_t>(left >> 32) ^ counter[3] ^ key[1],
               static_cast<uint32_t>(left)};
    key = {key[0] + 0x9E3779B9, key[1] + 0xBB67AE85};
  }
  return counter;
}

TEST(Philox, GivesAnyStretchOfItsWords) {
  // Random123's answer for the digits of pi.
  ASSERT_THAT(PhiloxBlock({0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344},
                          {0xA4093822, 0x299F31D0}),
              ElementsAre(0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1));
  const PhiloxStream philox = {0x00000002'00000001, 0x00000004'00000003};
  // The block's number carries into its high word on the way.
  constexpr uint64_t kStart = (uint64_t{4} << 32) - 40;
  for (uint64_t first = kStart; first < kStart + 5; ++first) {
    std::vector<uint32_t> expected;
    for (uint64_t word = first; word < first + 150; ++word) {
      ASSERT_EQ(Words(philox, first, expected.size()), expected);
      const auto low = static_cast<uint32_t>(word / 4);
      const auto high = static_cast<uint32_t>(word / 4 >> 32);
      expected.push_back(PhiloxBlock({low, high, 3, 4}, {1, 2})[word % 4]);
    }
  }
  const std::vector<uint32_t> pair = Words(philox, 6, 2);
  EXPECT_EQ(philox.Word64(3), pair[0] + (uint64_t{pair[1]} << 32));
}

Rows Iota(int64_t count, int64_t first = 0) {
  Rows rows(count);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

// Keys are hashes, as those of a global shuffle are.
Permutation NumberedPermutation(int64_t size, uint64_t number) {
  return {size, PhiloxStream().Word64(number)};
}

Rows Permuted(const Permutation& permutation, Rows positions) {
  permutation.Apply(positions);
  return positions;
}

TEST(Permutation, IsABijectionAroundEachPowerOfTwo) {
  for (int bits = 1; bits <= 17; ++bits) {
    for (const int64_t size : Iota(3, (int64_t{1} << bits) - 1)) {
      const Permutation permutation = NumberedPermutation(size, bits);
      const Rows rows = Permuted(permutation, Iota(size));
      std::vector<char> seen(size);
      for (int64_t i = 0; i < size; ++i) {
        ASSERT_EQ(rows[i], permutation(i)) << "at " << i << " of " << size;
        ASSERT_EQ(seen.at(rows[i])++, 0) << "at " << i << " of " << size;
      }
    }
  }
}

TEST(Permutation, SpreadsRowsOverSizesPast32Bits) {
  for (const int64_t size :
       {(int64_t{1} << 32) - 1, (int64_t{1} << 32) + 1, int64_t{1} << 47,
        int64_t{1} << 62, INT64_MAX - 1}) {
    const Permutation permutation = NumberedPermutation(size, 0);
    const Rows rows = Permuted(permutation, Iota(1000, size - 1000));
    const std::set distinct(rows.begin(), rows.end());
    EXPECT_EQ(distinct.size(), rows.size()) << size;
    EXPECT_THAT(*distinct.begin(),
                testing::AllOf(testing::Ge(0), testing::Lt(size / 50)));
    EXPECT_THAT(*distinct.rbegin(),
                testing::AllOf(testing::Gt(size / 50 * 49), testing::Lt(size)));
    EXPECT_EQ(rows.back(), permutation(size - 1)) << size;
  }
}

TEST(Permutation, IsTheSameOnSimdWhereProductsStopFitting32Bits) {
  constexpr int64_t kLimit = int64_t{1} << 32;
  for (const int64_t size : {kLimit - 70'000, kLimit, kLimit + 1, 2 * kLimit,
                             2 * kLimit + 1, 4 * kLimit}) {
    const Permutation permutation = NumberedPermutation(size, 1);
    const Rows positions = Iota(20'000, size / 3);
    const Rows rows = Permuted(permutation, positions);
    for (size_t i = 0; i < rows.size(); ++i)
      ASSERT_EQ(rows[i], permutation(positions[i])) << size;
  }
}

// Whether the counts could be of `kinds` equally likely outcomes: Pearson's
// chi-squared lies within five standard deviations of its mean.
testing::AssertionResult LooksUniform(const std::map<int64_t, int>& counts,
                                      int64_t kinds) {
  double total = 0;
  double squares = 0;
  for (const auto& [outcome, count] : counts) {
    total += count;
    squares += static_cast<double>(count) * count;
  }
  const double statistic = squares * kinds / total - total;
  if (statistic < kinds - 1 + 5 * std::sqrt(2.0 * (kinds - 1))) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure()
         << "chi-squared is " << statistic << " for " << kinds << " outcomes";
}

TEST(Permutation, GivesEveryOrderOfAFewRowsAsOften) {
  int64_t orders = 1;
  for (int64_t size = 2; size <= 6; ++size) {
    orders *= size;
    std::map<int64_t, int> counts;
    for (int key = 0; key < 20'000; ++key) {
      const Permutation permutation = NumberedPermutation(size, key);
      int64_t order = 0;
      for (int64_t i = 0; i < size; ++i) order = order * size + permutation(i);
      ++counts[order];
    }
    EXPECT_TRUE(LooksUniform(counts, orders)) << size << " rows";
  }
}

TEST(Permutation, SendsAPositionToEveryRowAsOften) {
  for (const int64_t size : {7, 8, 9, 255, 256, 257, 4095, 4096, 4097}) {
    std::map<int64_t, int> counts;
    for (int key = 0; key < 20'000; ++key) {
      ++counts[NumberedPermutation(size, key)(size - 1)];
    }
    EXPECT_TRUE(LooksUniform(counts, size)) << size << " rows";
  }
}

// A batch is a run of positions, so it is neighbours that must be unrelated.
TEST(Permutation, PutsUnrelatedRowsNextToEachOther) {
  constexpr int64_t kParts = 16;
  for (const int64_t size : {4095, 4097, 60'000, 65'536}) {
    for (int key = 0; key < 3; ++key) {
      const Rows rows = Permuted(NumberedPermutation(size, key), Iota(size));
      std::map<int64_t, int> by_high_bits;
      std::map<int64_t, int> by_low_bits;
      for (int64_t i = 1; i < size; i += 2) {
        const int64_t left = rows[i - 1];
        const int64_t right = rows[i];
        ++by_high_bits[left * kParts / size * kParts + right * kParts / size];
        ++by_low_bits[left % kParts * kParts + right % kParts];
      }
      EXPECT_TRUE(LooksUniform(by_high_bits, kParts * kParts)) << size;
      EXPECT_TRUE(LooksUniform(by_low_bits, kParts * kParts)) << size;
    }
  }
}

Rows Expanded(const RowOrder& order) {
  Rows rows(order.count);
  order.Expand(rows.data());
  return rows;
}

TEST(RowOrder, SlicesAndExpandsEachKindAlike) {
  const Permutation permutation = NumberedPermutation(300, 0);
  const Rows list = Permuted(permutation, Iota(300));
  Rows spaced = list;
  for (int64_t& row : spaced) row = 7 + 2 * row;
  const std::vector<std::pair<RowOrder, Rows>> kinds = {
      {RowOrder::Run(5, 300), Iota(300, 5)},
      {RowOrder::List(list.data(), 300), list},
      {{.count = 300, .permutation = permutation, .permuted_rows = {7, 2}},
       spaced}};
  for (const auto& [order, rows] : kinds) {
    EXPECT_EQ(Expanded(order), rows);
    const RowOrder slice = order.Slice(1, 149, 2).Slice(4, 40, 3);
    EXPECT_FALSE(slice.is_run());
    const Rows expanded = Expanded(slice);
    for (int64_t i = 0; i < 40; ++i) {
      EXPECT_EQ(slice[i], rows[9 + 6 * i]);
      EXPECT_EQ(expanded[i], rows[9 + 6 * i]);
    }
  }
}

Bytes RandomBytes(int64_t count) {
  std::mt19937 random(count);
  Bytes bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

TEST(GatherRows, CopiesRowsOfAnySizeAndAlignmentAndNoByteMore) {
  Rows sizes = Iota(520);
  sizes.insert(sizes.end(), {784, 2047, 2048, 2049, 5003});
  for (const int64_t size : sizes) {
    const Bytes memory = RandomBytes(1 + 10 * (size + 3));
    const StridedRows source = {memory.data() + 1, size + 3, size};
    // Fewer and more than are prefetched.
    for (const int64_t count : {0, 1, 5, 100}) {
      Rows rows;
      Bytes actual(1 + count * size + 64, std::byte{0xEE});
      Bytes expected = actual;
      for (int64_t i = 0; i < count; ++i) {
        rows.push_back((9 + 7 * i) % 10);
        std::copy_n(&memory[1 + rows[i] * (size + 3)], size,
                    &expected[1 + i * size]);
      }
      GatherRows(source, rows, &actual[1]);
      ASSERT_TRUE(actual == expected) << count << " rows of " << size;
    }
  }
}

TEST(GatherStrided, TransposesByEveryOrderOfAxes) {
  for (const int64_t size : {1, 2, 8, 16}) {
    const Rows shape = {2, 1, 3, 5};
    const Rows strides = {15 * size, 15 * size, 5 * size, size};
    const Bytes in = RandomBytes(30 * size);
    Rows axes = Iota(4);
    do {
      Rows new_shape;
      Rows new_strides;
      for (const int64_t axis : axes) {
        new_shape.push_back(shape[axis]);
        new_strides.push_back(strides[axis]);
      }
      Bytes expected(in.size());
      for (int64_t value = 0; value < 30; ++value) {
        int64_t from = 0;
        for (int64_t k = 3, rest = value; k >= 0; rest /= new_shape[k--]) {
          from += rest % new_shape[k] * new_strides[k];
        }
        std::copy_n(&in[from], size, &expected[value * size]);
      }
      Bytes actual(in.size());
      GatherStrided(in.data(), new_shape, new_strides, size, actual.data());
      ASSERT_TRUE(actual == expected) << testing::PrintToString(axes);
    } while (std::ranges::next_permutation(axes).found);
  }
}

TEST(ResidentGather, AppliesItsOperationsToRowsButNotToPadding) {
  const std::vector<uint8_t> source = {10, 20, 30, 40, 250, 60};
  const std::vector<float> means_then_deviations = {1, 2, 2, 4};
  const Rows list = {2, 0};
  std::vector<float> first(6, -1);
  std::vector<float> second(3, -1);
  const std::vector<GatherPiece> pieces = {
      {RowOrder::List(list.data(), 2), 3,
       reinterpret_cast<std::byte*>(first.data())},
      {RowOrder::Run(1, 1), 1, reinterpret_cast<std::byte*>(second.data())}};
  RunResidentGather(
      {.source = reinterpret_cast<const std::byte*>(source.data()),
       .units_per_row = 2,
       .unit_bytes_in = 1,
       .unit_bytes_out = 4,
       .op_count = 2,
       .ops = {{ValueOp::Kind::kAdd, DType::kUInt8, DType::kUInt8, {10}},
               {.kind = ValueOp::Kind::kNormalize,
                .from = DType::kUInt8,
                .to = DType::kFloat32,
                .constants = means_then_deviations.data(),
                .channels = 2,
                .period = 2}},
       .pieces = pieces.data(),
       .piece_count = 2,
       .max_rows = 3});
  EXPECT_THAT(first, ElementsAre(1.5, 17, 9.5, 7, 0, 0));
  EXPECT_THAT(second, ElementsAre(19.5, 12, -1));
}

}  // namespace
}  // namespace mirrorfeed::internal
