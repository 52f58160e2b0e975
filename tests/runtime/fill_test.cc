// The short cuts that a fill takes, for small steps and for large rows.

#include "runtime/interface/executor/fill.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/interface/tables/scratch.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

// Row i holds i, but for one that fails.
class CountingTable final : public internal::Table {
 public:
  explicit CountingTable(int64_t bad_row)
      : Table(internal::Layout::Make({{"value", DType::kInt64}})),
        bad_row_(bad_row) {}

  absl::Status Write(const internal::RowOrder& rows, internal::Outputs out,
                     internal::Arena& /*arena*/) const override {
    ++writes;
    for (int64_t i = 0; i < rows.count; ++i) {
      if (rows[i] == bad_row_) return absl::DataLossError("bad");
      reinterpret_cast<int64_t*>(out[0])[i] = rows[i];
    }
    return absl::OkStatus();
  }

  mutable int writes = 0;

 private:
  int64_t bad_row_;
};

class SmallWrites : public testing::Test {
 protected:
  // Four rows from each of `firsts`, which go one after another.
  std::span<const internal::Fill::Failure> Run(
      const CountingTable& table, const std::vector<int64_t>& firsts) {
    values_.assign(4 * firsts.size(), -1);
    for (int64_t label = 0; label < std::ssize(firsts); ++label) {
      auto* const out = reinterpret_cast<std::byte*>(&values_[4 * label]);
      fill_.Add(table, internal::RowOrder::Run(firsts[label], 4), {&out, 1},
                label);
    }
    fill_.Start(executor_, arena_, {});
    return fill_.Finish();
  }

  internal::Executor executor_{1};
  internal::Arena arena_{*internal::MemoryPool::Unlimited()};
  std::vector<int64_t> values_;
  internal::Fill fill_{internal::Fill::OnFailure::kFindEarliest};
};

TEST_F(SmallWrites, AreJoinedOnlyWhereTheyFollowOn) {
  const CountingTable table(/*bad_row=*/-1);
  EXPECT_TRUE(Run(table, {0, 4, 20, 24}).empty());
  EXPECT_THAT(values_, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 20, 21, 22,
                                            23, 24, 25, 26, 27));
  EXPECT_EQ(table.writes, 2);
}

TEST_F(SmallWrites, AreGroupedByTheNumaNodeThatTheyWrite) {
  const CountingTable table(/*bad_row=*/-1);
  values_.assign(4, -1);
  for (int64_t row = 0; row < 4; ++row) {
    auto* const out = reinterpret_cast<std::byte*>(&values_[row]);
    fill_.set_numa_node(static_cast<int>(row % 2));
    fill_.Add(table, internal::RowOrder::Run(row, 1), {&out, 1}, row);
  }
  ASSERT_TRUE(fill_.Start(executor_, arena_, {})->RunOneNear(1));
  EXPECT_THAT(values_, testing::ElementsAre(-1, 1, -1, 3));
  EXPECT_TRUE(fill_.Finish().empty());
  EXPECT_THAT(values_, testing::ElementsAre(0, 1, 2, 3));
}

TEST_F(SmallWrites, FailInTheOrderThatTheyWereAdded) {
  const CountingTable first(/*bad_row=*/3);
  const CountingTable second(/*bad_row=*/0);
  values_.assign(8, -1);
  internal::Fill fill(internal::Fill::OnFailure::kFindAll);
  for (const CountingTable* table : {&first, &second}) {
    auto* const out =
        reinterpret_cast<std::byte*>(&values_[table == &first ? 0 : 4]);
    fill.Add(*table, internal::RowOrder::Run(0, 4), {&out, 1}, /*label=*/0);
  }
  fill.Start(executor_, arena_, {});
  const auto failures = fill.Finish();
  ASSERT_EQ(failures.size(), 2);
  EXPECT_EQ(failures[0].row, 3);
}

TEST_F(SmallWrites, OfSeveralStepsFailAtTheStepOfTheRow) {
  for (const auto& [bad_row, label] :
       {std::pair{0, 7}, {1, 7}, {2, 8}, {6, 8}, {7, 9}}) {
    const CountingTable table(bad_row);
    values_.assign(9, -1);
    auto* const out = reinterpret_cast<std::byte*>(values_.data());
    fill_.Add(table, internal::RowOrder::Run(0, 9), {&out, 1},
              {.first = 7, .rows_each = 5, .offset = 3});
    fill_.Start(executor_, arena_, {});
    const auto failures = fill_.Finish();
    ASSERT_EQ(failures.size(), 1);
    EXPECT_EQ(failures[0].label, label) << bad_row;
    fill_.Clear();
  }
}

TEST(Scratch, IsChargedToThePoolThatItCameFrom) {
  constexpr int64_t kLimit = 1 << 20;
  const auto budget = [&] {
    return std::make_shared<internal::Budget>("memory_budget", kLimit);
  };
  internal::MemoryPool first(budget());
  internal::MemoryPool second(budget());
  ASSERT_OK(internal::Scratch(first).Take(kLimit / 2));
  const int64_t room_of_first = first.room();
  internal::Scratch scratch(second);
  ASSERT_OK(scratch.Take(kLimit / 2));
  EXPECT_LE(second.room(), kLimit / 2);
  EXPECT_EQ(first.room(), room_of_first);
}

TEST_F(SmallWrites, KeepTheirOwnFailures) {
  const CountingTable table(/*bad_row=*/9);
  const auto failures = Run(table, {0, 4, 8, 12});
  ASSERT_EQ(failures.size(), 1);
  EXPECT_EQ(failures[0].label, 2);
  EXPECT_EQ(failures[0].row, 1);
  EXPECT_EQ(values_[8], 8);
}

Dataset LargeShuffledRows() {
  return FromTensorSlices(
             {{"before", Tensor::Iota(DType::kInt64, {90}).value()},
              {"x", Tensor::Iota(DType::kInt32, {90, 131}).value()},
              {"after", Tensor::Iota(DType::kUInt8, {90}).value()}})
      .GlobalShuffle({.seed = 3});
}

TEST(LargeRows, AreMappedWhereTheyLieAsTheyAreAfterAGather) {
  const auto mapped = [](const Dataset& rows) {
    return LinesOf(
        rows.Map(fn::Cast(DType::kFloat64), {.field = "x"}).Batch(30));
  };
  const Lines in_place = mapped(LargeShuffledRows());
  EXPECT_EQ(in_place.size(), 3);
  // A function's results lie nowhere until they are written.
  const Function same =
      Function::OnValue<int32_t>([](int32_t x) { return x; }, {.pure = true});
  EXPECT_EQ(in_place, mapped(LargeShuffledRows().Map(same, {.field = "x"})));
}

// They go through a table of 256 results, where the CPU has room for that.
TEST(LargeRows, OfBytesGiveWhatTheirValuesGiveAsWiderNumbers) {
  for (const int64_t length : {3, 64, 513, 640, 784}) {
    const Tensor bytes = Tensor::Iota(DType::kUInt8, {40, length}).value();
    const auto mapped = [&](DType from, DType to) {
      return LinesOf(FromTensorSlices({{"x", bytes.Cast(from).value()}})
                         .GlobalShuffle({.seed = 3})
                         .Map(fn::Normalize({100}, {0.7}))
                         .Map(fn::Cast(to))
                         .Batch(16));
    };
    for (const DType to : {DType::kInt8, DType::kFloat16, DType::kFloat32})
      EXPECT_EQ(mapped(DType::kUInt8, to), mapped(DType::kInt32, to)) << to;
  }
}

TEST(Ranges, WrapAroundAsOtherNumbersDoWhenAddedToAndMultiplied) {
  const auto mapped = [](const Dataset& numbers) {
    return LinesOf(numbers.Shard(3, 1)
                       .Map(fn::Add(int64_t{-9}))
                       .Map(fn::Multiply((int64_t{1} << 62) + 5))
                       .Map(fn::Add(int64_t{2}))
                       .Batch(7));
  };
  const Tensor stored = Tensor::Iota(DType::kInt64, {50}).value();
  EXPECT_EQ(mapped(Range(50)), mapped(FromTensorSlices({{"value", stored}})));
}

}  // namespace
}  // namespace mirrorfeed::test
