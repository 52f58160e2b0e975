// What cursors save, and what it takes to restore them.

#include "runtime/interface/graph/state.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>

#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::State;
using internal::StateReader;

TEST(StateReader, FailsOnDataThatIsShortOrLeftOver) {
  State state;
  state.Write(7);
  state.Write("text");
  const std::string whole(state.bytes());
  const auto read = [](const std::string& bytes) {
    StateReader reader(bytes);
    reader.ReadInt();
    reader.ReadBytes();
    return reader.Finish();
  };
  EXPECT_OK(read(whole));
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_TRUE(absl::IsDataLoss(read(whole.substr(0, size)))) << size;
  EXPECT_TRUE(absl::IsDataLoss(read(whole + "x")));
}

TEST(StateReader, GivesTheLeastValuesAfterAnImpossibleOne) {
  State state;
  for (const int64_t value : {2, 1, 5}) state.Write(value);
  StateReader reader(state);
  EXPECT_FALSE(reader.ReadBool());
  EXPECT_TRUE(absl::IsDataLoss(reader.status()));
  EXPECT_FALSE(reader.ReadBool());
  EXPECT_EQ(reader.ReadInRange(3, 9), 3);
}

TEST(BucketByLength, RestoresWithoutReplayingAllSinceItsOldestElement) {
  // The element 0 waits in its bucket for ever.
  std::atomic<int64_t> reads = 0;
  const Dataset data =
      FromIndexed({{"value", DType::kInt64}}, 200'000,
                  [&reads](int64_t index, const ElementWriter& out) {
                    ++reads;
                    *out["value"].data<int64_t>() = index;
                    return absl::OkStatus();
                  })
          .BucketByLength("value", {1}, {100, 100});
  const MirroredStrategy strategy = HostStrategy(1, 2);
  FeedOptions options = {.steps_per_slot = 1};
  Ids rest;
  {
    ASSERT_OK_AND_ASSIGN(Feed feed, strategy.Distribute(data, options));
    for (int step = 0; step < 1990; ++step) ASSERT_OK(feed.Next());
    options.start = feed.position();
    rest = ReadEpoch(feed);
  }
  ASSERT_EQ(std::ranges::count(rest, 0), 1);

  reads = 0;
  ASSERT_OK_AND_ASSIGN(Feed resumed, strategy.Distribute(data, options));
  EXPECT_EQ(ReadEpoch(resumed), rest);
  EXPECT_LT(reads, 20'000);
}

}  // namespace
}  // namespace mirrorfeed::test
