// What only C++ can show of copy, stack and ComputeStats. Their values are
// compared with NumPy's in tests/formats.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <stop_token>

#include "mirrorfeed/stats.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

// Row i of "window" is {i, 2 × i}.
Dataset CountedWindows(int64_t rows, std::atomic<int64_t>& reads) {
  return FromIndexed({{"window", DType::kInt64, {2}}}, rows,
                     [&reads](int64_t index, const ElementWriter& out) {
                       ++reads;
                       out["window"].data<int64_t>()[0] = index;
                       out["window"].data<int64_t>()[1] = 2 * index;
                       return absl::OkStatus();
                     });
}

TEST(CopyFunction, ReadsEachRowOnceForBothFields) {
  for (const int64_t threads : {1, 3}) {
    std::atomic<int64_t> reads = 0;
    const Dataset data = CountedWindows(5000, reads)
                             .Map(fn::Copy("value"))
                             .Map(fn::Slice({.stop = 1}), {"value"})
                             .Map(fn::Slice({.start = 1}), {"window"})
                             .Batch(64);
    Feed feed = HostStrategy(2, threads)
                    .Distribute(data, {.prefetch_next_epoch = false})
                    .value();
    EXPECT_EQ(ReadEpoch(feed), IdsFrom(0, 5000));
    EXPECT_EQ(reads, 5000);
  }
}

TEST(PerReplicaFunctions, CannotAddAFieldOrDraw) {
  const Dataset data = Range(8).Map(fn::Cast(DType::kFloat32)).Batch(4);
  const auto explain = [&](const Function& function) {
    return HostStrategy(2, 1).Explain(data, {.per_replica = {{function}}});
  };
  EXPECT_OK(explain(fn::Clip(int64_t{1}, int64_t{2})).status());
  for (const Function& function :
       {fn::Copy("y"), fn::Stack({"value"}, "y"), fn::AddNoise({1})}) {
    EXPECT_TRUE(Fails(explain(function), absl::StatusCode::kInvalidArgument,
                      {"not a built-in function of one field"}));
  }
}

TEST(ComputeStats, ReadsNoMoreThanTheRowsThatItTakes) {
  std::atomic<int64_t> reads = 0;
  const Stats stats =
      ComputeStats(CountedWindows(1000, reads).Repeat().Batch(7),
                   {.axis = 0, .max_rows = 101})
          .value();
  EXPECT_EQ(stats.rows, 101);
  EXPECT_EQ(reads, 101);
  ASSERT_EQ(stats.fields.size(), 1);
  EXPECT_EQ(stats.fields[0].axis, -1);
  EXPECT_THAT(
      stats.fields[0].mean,
      testing::ElementsAre(testing::DoubleEq(50), testing::DoubleEq(100)));
  EXPECT_THAT(stats.fields[0].max, testing::ElementsAre(100, 200));
}

TEST(ComputeStats, EndsAtARequestToStop) {
  std::stop_source stop;
  const Function request = Function::OnValue<int64_t>([&stop](int64_t value) {
    if (value == 1000) stop.request_stop();
    return value;
  });
  EXPECT_TRUE(Fails(ComputeStats(Range(INT64_MAX / 2).Map(request),
                                 {.stop = stop.get_token()}),
                    absl::StatusCode::kCancelled, {}));
}

}  // namespace
}  // namespace mirrorfeed::test
