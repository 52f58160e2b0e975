// Rows of differing length, on every back end.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using RaggedShares = std::vector<std::vector<Ids>>;

Dataset CountsUpTo(int64_t count) {
  return Range(count).Map(internal::Arange()).Rename({{"value", "id"}});
}

TEST_P(StreamedFeedTest, DeliversRaggedRowsAsValuesAndOffsets) {
  const Dataset data = CountsUpTo(5).RaggedBatch(4);
  ASSERT_OK_AND_ASSIGN(const SeenSteps values,
                       MakeTrainer(2).Epoch(data, OnPath({Remainder::kPad})));
  EXPECT_EQ(SharesOf(values),
            RaggedShares({{{0}, {0, 1, 0, 1, 2}}, {{0, 1, 2, 3}, {}}}));
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps offsets,
      MakeTrainer(2).Epoch(data, OnPath({Remainder::kPad}), "id.offsets"));
  EXPECT_EQ(SharesOf(offsets),
            RaggedShares({{{0, 0, 1}, {0, 2, 5}}, {{0, 4, 4}, {0, 0, 0}}}));
}

TEST_P(StreamedFeedTest, BuffersGrowUnderWorkThatIsStillQueued) {
  Ids expected;
  for (int64_t count = 0; count < 300; ++count)
    std::ranges::copy(Iota(count), std::back_inserter(expected));
  ASSERT_OK_AND_ASSIGN(const SeenSteps seen,
                       MakeTrainer(3).Epoch(CountsUpTo(300).RaggedBatch(7),
                                            OnPath({.steps_per_slot = 2})));
  Ids delivered;
  for (const auto& step : SharesOf(seen)) {
    for (const Ids& share : step)
      delivered.insert(delivered.end(), share.begin(), share.end());
  }
  EXPECT_EQ(delivered, expected);
}

TEST_P(StreamedFeedTest, SendsStringsToTheDeviceAsBytesAndOffsets) {
  const Dataset texts =
      FromTensorSlices(
          {{"text",
            Tensor::Own(std::vector<std::string>{"a", "", "three", "bc"},
                        {2, 2})}})
          .Batch(2);
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      MakeStrategy(1).Distribute(
          texts, OnPath({.destinations = {{"text", Destination::kBoth}}})));
  const Step step = NextStep(feed);
  const Replica replica = step.replica(0);
  const Tensor bytes = replica.Read("text").value();
  EXPECT_EQ(std::string(bytes.data<uint8_t>(),
                        bytes.data<uint8_t>() + bytes.shape()[0]),
            "athreebc");
  EXPECT_EQ(Read(replica, "text.offsets"), Ids({0, 1, 1, 6, 8}));
  EXPECT_EQ(Read(replica.Slice(1, 1), "text.offsets"), Ids({1, 6, 8}));
  EXPECT_EQ(replica.HostField("text").value().data<uint8_t>()[1], 't');
}

TEST_P(StreamedFeedTest, PadsToTheLongestRowOfTheGlobalBatch) {
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps seen,
      MakeTrainer(2).Epoch(CountsUpTo(5).PaddedBatch(4, {.padding_value = -1}),
                           OnPath({Remainder::kDrop})));
  EXPECT_EQ(SharesOf(seen),
            RaggedShares({{{-1, -1, -1, 0, -1, -1}, {0, 1, -1, 0, 1, 2}}}));
}

TEST_P(StreamedFeedTest, DeliversTheRaggedStepsBeforeAFailure) {
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      MakeStrategy(2).Distribute(
          Range(40, -9, -1).Map(internal::Arange()).RaggedBatch(2), OnPath()));
  int64_t steps = 0;
  for (const Step& step : feed)
    EXPECT_EQ(Read(step.replica(1), "value"), Iota(39 - 2 * steps++));
  EXPECT_EQ(steps, 20);
  EXPECT_TRUE(
      Fails(feed.status(), absl::StatusCode::kInvalidArgument, {"holds -1"}));
}

}  // namespace
}  // namespace mirrorfeed::test
