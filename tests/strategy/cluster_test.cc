#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/access.h"
#include "base/interface/units.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/conformance.h"
#include "sharding/interface/names.h"
#include "strategy/interface/create_strategy.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/strategy/thread_cluster.h"
#include "tests/support/growing_margin.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/sorted.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::Each;
using testing::HasSubstr;

class ClusterTest : public ClusterFixture {
 protected:
  // Files with so many int64 ids each, which count on from 0.
  Dataset IdFiles(const Ids& sizes) const {
    std::vector<std::string> paths;
    int64_t next = 0;
    for (const int64_t size : sizes) {
      const Ids ids = Iota(size, std::exchange(next, next + size));
      paths.push_back(
          folder_.Write(std::to_string(paths.size()),
                        std::string(reinterpret_cast<const char*>(ids.data()),
                                    ids.size() * 8)));
    }
    return FixedLengthRecords(paths, {8})
        .Map(fn::DecodeRaw(DType::kInt64, Shape()))
        .Rename({{"record", "id"}});
  }

  ScratchFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(, ClusterTest, testing::ValuesIn(kClusterBackEnds),
                         ClusterTestName);

struct WorkersEpoch {
  bool operator==(const WorkersEpoch&) const = default;

  Ids ids;
  Ids own_rows;
  Ids global_rows;
};

WorkersEpoch ReadEpoch(Feed& feed) {
  WorkersEpoch epoch;
  for (const Step& step : feed) {
    const Ids ids = Read(step);
    epoch.ids.insert(epoch.ids.end(), ids.begin(), ids.end());
    epoch.own_rows.push_back(std::ssize(ids));
    epoch.global_rows.push_back(step.global_rows());
  }
  EXPECT_OK(feed.status());
  return epoch;
}

// Checks the steps of all workers against one another, and returns their ids.
Ids Together(const std::vector<WorkersEpoch>& workers) {
  Ids ids;
  Ids rows(workers[0].own_rows.size());
  for (const WorkersEpoch& worker : workers) {
    ids.insert(ids.end(), worker.ids.begin(), worker.ids.end());
    EXPECT_EQ(worker.own_rows.size(), rows.size());
    for (size_t step = 0; step < rows.size(); ++step)
      rows[step] += worker.own_rows.at(step);
  }
  for (const WorkersEpoch& worker : workers)
    EXPECT_EQ(worker.global_rows, rows);
  return Sorted(ids);
}

TEST_P(ClusterTest, WorkersWithNoClusterTakeEqualStepsOrKnowNoGlobalCount) {
  const Dataset data = IdFiles({40, 3, 20, 1}).Batch(8);
  std::vector<WorkersEpoch> epochs;
  for (const int64_t index : {0, 1}) {
    const auto strategy = internal::Access::Make<MirroredStrategy>(
        MakeMirror({.replicas = 2, .workers = 2, .worker_index = index}));
    ASSERT_OK_AND_ASSIGN(Feed feed, strategy.Distribute(data));
    epochs.push_back(ReadEpoch(feed));

    ASSERT_OK_AND_ASSIGN(
        feed,
        strategy.Distribute(data, {.auto_shard = AutoShardPolicy::kFile}));
    const Step step = NextStep(feed);
    EXPECT_FALSE(step.has_global_rows());
    EXPECT_EQ(step.rows(), std::ssize(Read(step)));
    EXPECT_THROW(step.global_rows(), absl::BadStatusOrAccess);
    EXPECT_TRUE(Fails(
        strategy.Run(step, [](Replica& replica) { replica.global_rows(); }),
        absl::StatusCode::kFailedPrecondition, {"no cluster", "DATA"}));
    EXPECT_TRUE(Fails(strategy.Barrier(), absl::StatusCode::kFailedPrecondition,
                      {"mpirun"}));
    EXPECT_EQ(strategy.AgreeToStop(index == 1).value(), index == 1);
  }
  EXPECT_EQ(Together(epochs), Iota(64));
}

TEST_P(ClusterTest, AutoTakesThePolicyOfTheState) {
  using enum AutoShardPolicy;
  const Dataset data = IdFiles({40, 30}).Shuffle(9).Batch(8);
  OnWorkers(2, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    for (const AutoShardPolicy policy : {kData, kFile, kOff}) {
      Feed saver = strategy.Distribute(data, {.auto_shard = policy}).value();
      const Position start = NextStep(saver).position();
      Feed restored = strategy.Distribute(data, {.start = start}).value();
      EXPECT_EQ(restored.plan().sharding.policy, policy);
      EXPECT_EQ(ReadEpoch(restored), ReadEpoch(saver));
    }
  });
}

TEST_P(ClusterTest, AllStopAtOneCallOnceAnyWantsTo) {
  for (const int64_t asked_at : {0, 1, 7, 5000}) {
    Ids stopped_at(3);
    OnWorkers(3, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
      int64_t& call = stopped_at[strategy.worker_index()];
      // It says so only once.
      const bool asks = strategy.worker_index() == 1;
      while (!strategy.AgreeToStop(asks && call == asked_at).value()) ++call;
      EXPECT_FALSE(strategy.AgreeToStop(false).value());
    });
    EXPECT_THAT(stopped_at, Each(stopped_at[0]));
    EXPECT_GE(stopped_at[0], asked_at);
    EXPECT_LE(stopped_at[0], asked_at + std::min<int64_t>(asked_at, 1024));
  }
}

TEST_P(ClusterTest, EveryPolicyCoversUnevenFilesInEqualSteps) {
  using enum AutoShardPolicy;
  const Dataset files = IdFiles({1000, 3, 1, 0, 40});
  for (const AutoShardPolicy policy : {kAuto, kFile, kData, kHint}) {
    std::vector<std::vector<WorkersEpoch>> epochs(3,
                                                  std::vector<WorkersEpoch>(3));
    OnWorkers(3, {.replicas = 2}, [&](const MirroredStrategy& strategy) {
      // Each draws a seed of its own.
      const Dataset mixed = files.Shuffle(50);
      const Dataset data =
          (policy == kHint ? mixed.ShardHint() : mixed).Batch(7);
      // Their rings differ, too.
      Feed feed = strategy
                      .Distribute(data, {.slots = 1 + strategy.worker_index(),
                                         .auto_shard = policy})
                      .value();
      for (auto& epoch : epochs)
        epoch[strategy.worker_index()] = ReadEpoch(feed);
      NextStep(feed);
      ASSERT_OK(feed.Reset(1));
      EXPECT_EQ(ReadEpoch(feed), epochs[1][strategy.worker_index()]);
    });
    for (const auto& epoch : epochs)
      EXPECT_EQ(Together(epoch), Iota(1044))
          << internal::AutoShardPolicyName(policy);
    EXPECT_NE(epochs[0], epochs[1]);
  }
}

TEST_P(ClusterTest, AWorkerThatAFilterEmptiesTakesEveryStep) {
  const Dataset kept = IdFiles({10, 3, 1}).Filter(fn::Less(13));
  for (const std::optional<int64_t> steps :
       {std::optional<int64_t>(), std::optional<int64_t>(5)}) {
    std::vector<WorkersEpoch> workers(3);
    OnWorkers(3, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
      Feed feed = strategy.Distribute(kept.Batch(6), {.steps_per_epoch = steps})
                      .value();
      workers[strategy.worker_index()] = ReadEpoch(feed);
      EXPECT_EQ(ReadEpoch(feed).own_rows.size(), steps.value_or(6));
    });
    EXPECT_THAT(workers[2].own_rows, Each(0));
    const Ids ids = Together(workers);
    if (!steps) {
      EXPECT_EQ(ids, Iota(13));
    }
  }
}

TEST_P(ClusterTest, EmptyBatchesOfEveryKindOfFieldArrive) {
  const Dataset lists = Range(1, 4).Map(internal::Arange());
  const Dataset words = FromTensorSlices(
      {{"value", Tensor::Own(std::vector<std::string>{"a", "bc"}, {2})}});
  const std::vector<std::pair<Dataset, FeedOptions>> cases = {
      {lists.PaddedBatch(2), {}},
      {lists.PaddedBatch(2), {.remainder = Remainder::kPad}},
      {lists.RaggedBatch(2), {}},
      {words.Batch(2), {}},
      {words.Batch(2), {.destinations = {{"value", Destination::kDevice}}}},
      {IdRows(4).Rename({{"id", "value"}}).Batch(2, {true}),
       {.path = Path::kResident}}};
  OnWorkers(2, {.replicas = 2}, [&](const MirroredStrategy& strategy) {
    for (const auto& [data, options] : cases) {
      const bool is_dry = strategy.worker_index() == 1;
      Feed feed = strategy
                      .Distribute(data.Take(is_dry ? 0 : 9),
                                  [&] {
                                    FeedOptions off = options;
                                    off.auto_shard = AutoShardPolicy::kOff;
                                    return off;
                                  }())
                      .value();
      const Step step = NextStep(feed);
      EXPECT_EQ(step.global_rows(), 1);
      EXPECT_EQ(step.replica(0).rows(), is_dry ? 0 : 1);
      EXPECT_OK(step.replica(0).Read("value").status());
    }
  });
}

TEST_P(ClusterTest, SeekGoesBackIntoStepsThatAreEmptyForSome) {
  const Dataset data = IdFiles({40, 3}).Batch(4);
  OnWorkers(2, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    Feed feed = strategy.Distribute(data).value();
    for (int step = 0; step < 9; ++step) NextStep(feed);
    const Position position = NextStep(feed).position();
    const std::vector rest = {ReadEpoch(feed), ReadEpoch(feed)};
    EXPECT_EQ(rest[0].own_rows.size(), 10);
    ASSERT_OK(feed.Seek(position));
    EXPECT_EQ((std::vector{ReadEpoch(feed), ReadEpoch(feed)}), rest);
  });
}

TEST_P(ClusterTest, OneGatheredStateResumesAllWorkers) {
  const Dataset files = IdFiles({40, 3, 9});
  OnWorkers(3, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    for (const int steps : {1, 12, 30, 31}) {
      Feed unbroken = strategy.Distribute(files.Shuffle(5).Batch(4)).value();
      for (int step = 0; step < steps; ++step) unbroken.Next().value();
      const std::string saved = strategy.GatherPosition(unbroken.position())
                                    .value()
                                    .ToBytes()
                                    .value();
      Feed resumed =
          strategy
              .Distribute(files.Shuffle(5).Batch(4),
                          {.start = Position::FromBytes(saved).value()})
              .value();
      for (int epoch = 0; epoch < 2; ++epoch)
        EXPECT_EQ(ReadEpoch(resumed), ReadEpoch(unbroken)) << steps;
    }
    Feed feed = strategy.Distribute(files.Batch(4)).value();
    const std::array positions = {feed.position(), NextStep(feed).position()};
    EXPECT_THAT(
        strategy
            .Distribute(files.Batch(4),
                        {.start = positions[strategy.worker_index() % 2]})
            .status()
            .ToString(),
        HasSubstr("the start is epoch 0, step 0 on worker 0, but epoch 0, step "
                  "1 on worker 1"));
  });
}

TEST_P(ClusterTest, ADifferenceIsNamedOnEveryWorker) {
  const Dataset two_files = IdFiles({4, 4});
  const Dataset three_files = IdFiles({4, 4, 4});
  const auto taking = [](int64_t count) {
    return Range(2).FlatMap(
        [count](const ElementView& /*outer*/) { return Range(9).Take(count); });
  };
  const std::map<std::string, std::pair<Dataset, Dataset>> cases = {
      {"stage 2 is Take(3) on worker 0, but Take(4) on worker 2",
       {IdRows(9).Take(3), IdRows(9).Take(4)}},
      {"seed 1) on worker 0, but Shuffle(9, seed 2) on worker 2",
       {IdRows(9).Shuffle(9, {.seed = 1}), IdRows(9).Shuffle(9, {.seed = 2})}},
      {"mean 1, std 2) on worker 0",
       {IdRows(9).Map(fn::Normalize({1}, {2})),
        IdRows(9).Map(fn::Normalize({1}, {3}))}},
      {"the data of stage 1 is 9 x",
       {IdRows(9), FromTensorSlices({{"id", Tensor::Own(Iota(9, 1), {9})}})}},
      {"the file list of stage 1 is 2 from 0 to 1", {two_files, three_files}},
      {"in pipeline 1 of stage 2 is Take(3) on worker 0",
       {taking(3), taking(4)}},
      {"buffer_size must be at least 1", {IdRows(9), IdRows(9).Shuffle(0)}}};
  OnWorkers(3, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    for (const auto& [words, both] : cases) {
      const Dataset data =
          (strategy.worker_index() < 2 ? both.first : both.second).Batch(3);
      EXPECT_TRUE(Fails(strategy.Distribute(data),
                        absl::StatusCode::kInvalidArgument, {words}));
    }
    const Dataset alike =
        strategy.worker_index() == 1 ? three_files.Prefetch() : three_files;
    EXPECT_OK(strategy.Distribute(alike.Batch(3)).status());
  });
  RunWorkers(2, [&](internal::Launch launch) {
    const StrategyOptions options = {.replicas = 1 + launch.worker.index};
    EXPECT_TRUE(Fails(
        internal::CreateStrategyState(options, devices_, std::move(launch)),
        absl::StatusCode::kInvalidArgument,
        {"replicas is 1 on worker 0, but 2 on worker 1"}));
  });
}

// Reduces in each step, and returns the error that ends it.
absl::Status TrainUntilFailure(
    const MirroredStrategy& strategy, const Dataset& data,
    const std::function<void(const Step&)>& in_step) {
  const PerReplica sums = strategy.Allocate(DType::kFloat32, {1}).value();
  Feed feed = strategy.Distribute(data).value();
  for (const Step& step : feed) {
    in_step(step);
    MF_RETURN_IF_ERROR(strategy.MeanOverRows(step, {sums}));
    MF_RETURN_IF_ERROR(strategy.Synchronize());
  }
  return feed.status();
}

TEST_P(ClusterTest, ARowThatFailsOnOneWorkerEndsAll) {
  for (const Dataset& rows : {IdRows(100), IdFiles({50, 50})}) {
    const Dataset data = rows.Map(fn::Multiply(-1))
                             .Map(internal::AssertGreater(-99))
                             .Batch(2)
                             .Repeat();
    OnWorkers(2, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
      const absl::Status failure =
          TrainUntilFailure(strategy, data, [](const Step& /*step*/) {});
      EXPECT_THAT(failure.ToString(), HasSubstr("assert_greater"));
      EXPECT_EQ(absl::IsAborted(failure), strategy.worker_index() == 0)
          << failure;
    });
  }
}

TEST_P(ClusterTest, AStalledWorkerIsNamed) {
  WithGrowingMargin(std::chrono::seconds(1), [&](auto limit) {
    for (const Dataset& rows : {IdRows(100), IdFiles({50, 50, 50})}) {
      std::latch others_have_failed(2);
      OnWorkers(3, {.replicas = 1, .time_limit = limit},
                [&](const MirroredStrategy& strategy) {
                  const bool stalls = strategy.worker_index() == 1;
                  const absl::Status failure = TrainUntilFailure(
                      strategy, rows.Batch(3), [&](const Step& step) {
                        if (stalls && step.index() == 5)
                          others_have_failed.wait();
                      });
                  if (!stalls) others_have_failed.count_down();
                  EXPECT_THAT(
                      failure.ToString(),
                      HasSubstr("time limit of " + internal::FormatTime(limit) +
                                ": worker 1 has not got so far"));
                });
    }
  });
}

TEST_P(ClusterTest, AWorkerThatLeavesAFeedIsNoticed) {
  const Dataset data = IdFiles({5, 5}).Repeat().Batch(2);
  OnWorkers(2, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    Feed feed = strategy.Distribute(data).value();
    for (const Step& step : feed) {
      if (strategy.worker_index() == 1 && step.index() == 3) return;
    }
    EXPECT_THAT(feed.status().ToString(),
                HasSubstr("worker 1 has left the feed"));
  });
}

TEST_P(ClusterTest, AFeedThatNobodyReadsHasNoTimeLimit) {
  WithGrowingMargin(std::chrono::seconds(1), [&](auto limit) {
    const Dataset data = IdFiles({5, 5}).Repeat().Batch(2);
    OnWorkers(2, {.replicas = 1, .time_limit = limit},
              [&](const MirroredStrategy& strategy) {
                Feed feed =
                    strategy
                        .Distribute(data,
                                    {.slots = 1 + 3 * strategy.worker_index()})
                        .value();
                std::this_thread::sleep_for(limit * 3 / 2);
                for (int step = 0; step < 20; ++step)
                  EXPECT_EQ(NextStep(feed).global_rows(), 2);
              });
  });
}

class OnHostWorkers : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kHost); }
};

TEST_F(OnHostWorkers, CollectivesThatDifferAreRefused) {
  OnWorkers(2, {.replicas = 1}, [](const MirroredStrategy& strategy) {
    const Reduction reduction =
        strategy.worker_index() == 0 ? Reduction::kSum : Reduction::kMean;
    EXPECT_THAT(
        strategy
            .AllReduce(reduction,
                       {strategy.Allocate(DType::kFloat32, {1}).value()})
            .ToString(),
        HasSubstr("divided by 2 on worker 1"));
  });
  OnWorkers(2, {.replicas = 1}, [](const MirroredStrategy& strategy) {
    const PerReplica values =
        strategy.Allocate(DType::kFloat32, {2 + strategy.worker_index()})
            .value();
    EXPECT_THAT(strategy.AllReduce(Reduction::kSum, {values}).ToString(),
                HasSubstr("a sum of 2 float32 on worker 0, but a sum of 3 "
                          "float32 on worker 1"));
  });
}

}  // namespace
}  // namespace mirrorfeed::test
