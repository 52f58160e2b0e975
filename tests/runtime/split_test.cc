// What only C++ can see of a split. tests/cli/splits_test.py has the rest.

#include <atomic>
#include <cstdint>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "runtime/src/stages/split_selection.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

std::map<std::string, double> ThreeParts() {
  return {{"a", 70}, {"b", 17}, {"c", 13}};
}

TEST(Split, CountsAndFindsThePositionsThatItContains) {
  const auto part = internal::SplitSelection::Make(ThreeParts(), "b").value();
  for (const int64_t start : {int64_t{0}, int64_t{1} << 60}) {
    int64_t count = part->CountBefore(start);
    for (int64_t position = start; position < start + 1000; ++position) {
      ASSERT_EQ(part->CountBefore(position), count);
      if (part->Contains(position)) {
        ASSERT_EQ(part->At(count++), position);
      }
    }
  }
}

TEST(Split, ShufflesATrillionRowsWithoutListingThem) {
  const Dataset data = Range(1'000'000'000'000).Split(ThreeParts(), "b");
  EXPECT_EQ(data.cardinality(), 170'000'000'000);
  const auto part = internal::SplitSelection::Make(ThreeParts(), "b").value();
  // The same permutation, of the numbers of the part's rows.
  Ids expected =
      RunEpoch(Range(data.cardinality()).GlobalShuffle({.seed = 1}).Take(100))
          .ids;
  for (int64_t& id : expected) id = part->At(id);
  const Outcome shuffled =
      RunEpoch(data.GlobalShuffle({.seed = 1}).Batch(10).Take(10));
  EXPECT_OK(shuffled.status);
  EXPECT_EQ(shuffled.ids.size(), 100);
  EXPECT_EQ(shuffled.ids, expected);
}

TEST(Split, ByAFieldGivesNoPartARowWhoseGroupFailedOnce) {
  std::atomic<bool> has_failed = false;
  const Dataset rows = FromIndexed(
      {{"value", DType::kInt64}}, 50,
      [&has_failed](int64_t index, const ElementWriter& out) {
        *out["value"].data<int64_t>() = index;
        return index == 20 && !has_failed ? absl::DataLossError("flaky")
                                          : absl::OkStatus();
      });
  for (const char* part : {"a", "b"}) {
    has_failed = false;
    const Dataset data = rows.Split({{"a", 1}, {"b", 1}}, part, {.by = "value"})
                             .GlobalShuffle({.seed = 1})
                             .Batch(1);
    ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 2).Distribute(data));
    has_failed = true;
    while (feed.Next().value_or(std::nullopt)) {
    }
    EXPECT_TRUE(Fails(feed.status(), absl::StatusCode::kDataLoss, {"flaky"}));
  }
}

TEST(Split, StaysResident) {
  const Dataset data =
      FromTensorSlices({{"value", Tensor::Iota(DType::kInt64, {500}).value()}})
          .Split(ThreeParts(), "a")
          .GlobalShuffle({.seed = 1})
          .Batch(16);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(2, 2).Distribute(
                                      data, {.path = Path::kResident}));
  const Ids ids = ReadEpoch(feed);
  EXPECT_EQ(ids.size(), 350);
  EXPECT_EQ(ids, RunEpoch(data).ids);
}

}  // namespace
}  // namespace mirrorfeed::test
