// What the profile counts, and whom it blames. The slow parts sleep.

#include "mirrorfeed/profile.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "strategy/src/profile/bottleneck.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/growing_margin.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::Meter;
using std::chrono::milliseconds;
using testing::HasSubstr;
using Kind = Profile::Bottleneck::Kind;

constexpr milliseconds kSlow{20};
constexpr int64_t kSteps = 24;

Function Sleeping(const std::string& name, milliseconds time) {
  return Function::OnValue<int64_t>(
      [time](int64_t value) {
        std::this_thread::sleep_for(time);
        return value;
      },
      {.name = name, .pure = true});
}

// Calls `test` with the time that the slow part should take in each step.
void WithSlowSteps(const std::function<void(milliseconds)>& test) {
  WithGrowingMargin(kSteps * kSlow,
                    [&](milliseconds margin) { test(margin / kSteps); });
}

const Profile::Work& WorkNamed(const Profile& profile,
                               const std::string& words) {
  return profile.work.at(std::ranges::find_if(profile.work,
                                              [&](const auto& work) {
                                                return work.name.find(words) !=
                                                       std::string::npos;
                                              }) -
                         profile.work.begin());
}

class Profiling : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kFakeCuda); }

  template <typename Train>
  Profile ProfileOf(const Dataset& data, Train train, bool trace = false) {
    Feed feed = MakeStrategy(1)
                    .Distribute(data, {.path = Path::kStaged,
                                       .slots = 3,
                                       .steps_per_slot = 1,
                                       .trace = trace})
                    .value();
    for (const Step& step : feed) train(step.replica(0));
    EXPECT_OK(feed.status());
    return feed.TakeProfile();
  }

  Profile ProfileOf(const Dataset& data, bool trace = false) {
    return ProfileOf(data, [](const Replica&) {}, trace);
  }
};

TEST_F(Profiling, NamesASlowSource) {
  WithSlowSteps([&](milliseconds slow) {
    const Dataset source =
        FromIndexed({{"id", DType::kInt64}}, kSteps,
                    [slow](int64_t index, const ElementWriter& out) {
                      *out["id"].data<int64_t>() = index;
                      std::this_thread::sleep_for(slow);
                      return absl::OkStatus();
                    });
    const Profile profile =
        ProfileOf(source.Map(Sleeping("quick", {})).Batch(1));
    EXPECT_EQ(profile.bottleneck.kind, Kind::kStage) << profile;
    EXPECT_EQ(profile.bottleneck.name, "stage 1, Indexed(24)");
  });
}

TEST_F(Profiling, NamesTheSlowOneOfFusedMaps) {
  WithSlowSteps([&](milliseconds slow) {
    const Profile profile = ProfileOf(IdRows(kSteps)
                                          .Map(Sleeping("first", {}))
                                          .Map(Sleeping("second", slow))
                                          .Map(Sleeping("third", {}))
                                          .Batch(1));
    EXPECT_EQ(profile.bottleneck.kind, Kind::kStage) << profile;
    EXPECT_EQ(profile.bottleneck.name, "stage 3, ParallelMap(second)");
    EXPECT_GE(WorkNamed(profile, "Map(second)").seconds, 0.02 * kSteps);
  });
}

TEST_F(Profiling, NamesASlowLink) {
  WithSlowSteps([&](milliseconds slow) {
    fake_->SlowCopies(slow);
    const Profile profile = ProfileOf(IdRows(kSteps).Batch(1));
    EXPECT_EQ(profile.bottleneck.kind, Kind::kLink) << profile;
    ASSERT_EQ(profile.links.size(), 1);
    EXPECT_GE(profile.links[0].seconds, 0.02 * (kSteps - 3));
    EXPECT_GE(profile.links[0].bytes, 8 * (kSteps - 3));
  });
}

TEST_F(Profiling, NamesASlowTrainer) {
  WithSlowSteps([&](milliseconds slow) {
    const Profile profile = ProfileOf(
        IdRows(kSteps).Batch(1),
        [slow](const Replica&) { std::this_thread::sleep_for(2 * slow); });
    EXPECT_EQ(profile.bottleneck.kind, Kind::kTrainer) << profile;
    EXPECT_GT(profile.ready_slots, 1);
  });
}

TEST_F(Profiling, NamesATrainerWhoseQueuedWorkIsSlow) {
  WithSlowSteps([&](milliseconds slow) {
    const Profile profile =
        ProfileOf(IdRows(kSteps).Batch(1), [slow](const Replica& replica) {
          EXPECT_OK(
              replica.Enqueue([slow] { std::this_thread::sleep_for(slow); }));
        });
    EXPECT_EQ(profile.bottleneck.kind, Kind::kTrainer) << profile;
    EXPECT_GT(profile.wait_seconds, 0.02) << "although it has waited in Next";
  });
}

TEST_F(Profiling, CountsRowsAndBytesOnce) {
  const ScratchFolder folder;
  const Dataset records =
      FixedLengthRecords(folder.Write("rows", std::string(4000, 'x')), {4});
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       MakeStrategy(2).Distribute(
                           records.Enumerate()
                               .Select({"index"})
                               .Filter(Function::Predicate(
                                   [](const ElementView&) { return true; }))
                               .Batch(10)));
  for (const Step& step : feed) EXPECT_EQ(step.global_rows(), 10);
  const Profile profile = feed.TakeProfile();
  EXPECT_EQ(profile.steps, 100);
  EXPECT_EQ(WorkNamed(profile, "Filter").rows, 1000);
  EXPECT_EQ(WorkNamed(profile, "Batch").rows, 100);
  EXPECT_EQ(WorkNamed(profile, "Batch").bytes, 8000);
  EXPECT_GE(WorkNamed(profile, "reading files").bytes, 4000);
  EXPECT_TRUE(profile.timeline.empty());
  EXPECT_EQ(feed.TakeProfile().steps, 0);
}

TEST_F(Profiling, KeepsATimelineIfAsked) {
  const Profile profile = ProfileOf(
      IdRows(4).Map(Sleeping("slow", kSlow)).Batch(1), /*trace=*/true);
  EXPECT_GE(std::ranges::count_if(profile.timeline,
                                  [&](const Profile::Span& span) {
                                    return span.name ==
                                               "stage 2, ParallelMap(slow)" &&
                                           span.seconds >= 0.02 &&
                                           span.start_seconds >= 0;
                                  }),
            4);
}

// One second in which the trainer has waited throughout.
class Blame : public testing::Test {
 protected:
  Blame() {
    counters_.time = milliseconds(1000);
    counters_.meters.resize(names_.size());
    names_.back() = "the map";
    On(Meter::kTrainerWaits).time = counters_.time;
  }

  internal::Tally& On(Meter meter) { return counters_.meters[IndexOf(meter)]; }
  Profile::Bottleneck Find() const {
    return FindBottleneck(counters_, names_, 4);
  }

  std::vector<std::string> names_{IndexOf(Meter::kFirstStage) + 1};
  internal::Counters counters_;
};

TEST_F(Blame, FallsOnReadingAheadOnlyIfItIsWaitedFor) {
  On(Meter::kReading).time_ahead = milliseconds(3000);
  On(Meter::kFirstStage).time = milliseconds(400);
  EXPECT_EQ(Find().name, "the map");
  On(Meter::kAwaitingReader).time = milliseconds(600);
  EXPECT_EQ(Find().kind, Kind::kStorage);
}

TEST_F(Blame, FallsOnStorageForTheFaultsOfMappedFiles) {
  On(Meter::kGathering).time = milliseconds(2000);
  EXPECT_EQ(Find().kind, Kind::kStage);
  counters_.page_faults = 9000;
  EXPECT_EQ(Find().kind, Kind::kStorage);
}

TEST_F(Blame, FallsOnNvjpegForItsWorkOnTheHost) {
  counters_.decodings = {{.time = milliseconds(110)}};
  On(Meter::kFirstStage).time = milliseconds(1500);
  EXPECT_EQ(Find().name, "the map");
  On(Meter::kSending).time = milliseconds(900);
  EXPECT_THAT(Find().advice, HasSubstr("decoder: cpu"));
}

TEST_F(Blame, FallsOnNvjpegOnlyIfItIsWhatTheDevicesAreBusyWith) {
  On(Meter::kAwaitingDevices).time = milliseconds(900);
  counters_.decodings = {{.time = milliseconds(100)}};
  EXPECT_EQ(Find().kind, Kind::kTrainer);
  counters_.decodings = {{.time = milliseconds(700)}};
  EXPECT_THAT(Find().name, HasSubstr("nvJPEG"));
}

TEST_F(Blame, ComesWithAdviceThatFitsTheThreads) {
  On(Meter::kFirstStage).time = milliseconds(1000);
  EXPECT_THAT(Find().advice, HasSubstr("num_parallel_calls"));
  On(Meter::kFirstStage).time = milliseconds(3900);
  EXPECT_THAT(Find().advice, HasSubstr("All threads are busy"));
}

}  // namespace
}  // namespace mirrorfeed::test
