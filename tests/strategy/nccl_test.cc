#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/access.h"
#include "base/interface/units.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "runtime/interface/functions/conformance.h"
#include "strategy/interface/choose_devices.h"
#include "strategy/interface/create_strategy.h"
#include "strategy/src/collectives/transport.h"
#include "tests/strategy/fake_nccl.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/strategy/thread_cluster.h"
#include "tests/support/growing_margin.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::NcclOp;
using internal::NcclType;
using testing::Contains;
using testing::HasSubstr;

class OnFakeNccl : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kFakeCuda); }

  FakeNccl& nccl() const { return fake_->nccl(); }

  // One rank on each of these devices.
  std::vector<ncclComm*> Connect(const std::vector<int>& devices) const {
    const internal::NcclId id = nccl().GetUniqueId().value();
    std::vector<ncclComm*> comms(devices.size());
    EXPECT_OK(nccl().GroupStart());
    for (int rank = 0; rank < std::ssize(devices); ++rank) {
      devices_[devices[rank]]
          ->RunOn([&] {
            return nccl().CommInitRank(&comms[rank],
                                       static_cast<int>(devices.size()), id,
                                       rank, /*is_blocking=*/false);
          })
          .IgnoreError();
    }
    EXPECT_OK(nccl().GroupEnd());
    std::erase(comms, nullptr);
    if (comms.size() == devices.size()) AwaitReady(comms);
    return comms;
  }

  void AwaitReady(const std::vector<ncclComm*>& comms) const {
    for (ncclComm* const comm : comms) {
      while (!nccl().CommIsReady(comm).value()) {
      }
    }
  }

  void Abort(const std::vector<ncclComm*>& comms) const {
    for (ncclComm* const comm : comms) EXPECT_OK(nccl().CommAbort(comm));
  }

  MirroredStrategy Impatient(int64_t replicas,
                             std::chrono::milliseconds limit) const {
    return internal::Access::Make<MirroredStrategy>(
        MakeMirror({.replicas = replicas, .time_limit = limit}));
  }
};

TEST_F(OnFakeNccl, TheDoubleCatchesEachBreach) {
  const auto caught = [this](const char* words) {
    EXPECT_THAT(fake_->TakeViolations(), Contains(HasSubstr(words)));
  };
  Abort(Connect({3, 3}));
  caught("two ranks on one device");

  const MirroredStrategy strategy = MakeStrategy(2);
  const PerReplica values = strategy.Allocate(DType::kFloat32, {4}).value();
  std::vector<ncclComm*> comms;
  const auto sum = [&](int rank, int device, int64_t count, NcclType type) {
    nccl()
        .AllReduce(values.tensors()[device].bytes(), count, type, NcclOp::kSum,
                   comms[rank], strategy.stream(device))
        .IgnoreError();
  };
  const auto both = [&](int64_t second_count, NcclType second_type) {
    EXPECT_OK(nccl().GroupStart());
    sum(0, 0, 4, NcclType::kFloat32);
    sum(1, 1, second_count, second_type);
    EXPECT_OK(nccl().GroupEnd());
  };
  comms = Connect({0, 1});
  sum(0, 1, 4, NcclType::kFloat32);
  caught("another device's");
  for (const auto& [count, type] :
       {std::pair(3, NcclType::kFloat32), std::pair(4, NcclType::kInt32)}) {
    both(count, type);
    sum(0, 0, 4, NcclType::kFloat32);
    caught("in progress");
    AwaitReady(comms);
    EXPECT_OK(strategy.Synchronize());
    caught("do not match");
  }
  sum(0, 0, 4, NcclType::kFloat32);
  caught("not called in one group");
  Abort(comms);
  sum(0, 0, 4, NcclType::kFloat32);
  caught("no such communicator");

  comms = Connect({0, 1});
  both(4, NcclType::kFloat32);
  AwaitReady(comms);
  for (ncclComm* const comm : comms) nccl().CommDestroy(comm).IgnoreError();
  caught("before its work ran");
}

TEST_F(OnFakeNccl, CollectivesNeitherAllocateNorWait) {
  const MirroredStrategy strategy = MakeStrategy(12);
  const PerReplica values = strategy.Allocate(DType::kFloat32, {100}).value();
  ASSERT_OK(strategy.AllReduce(Reduction::kMean, {values}));
  const std::pair before(fake_->allocations(), fake_->wide_waits());
  fake_->SetCapturing(true);
  ASSERT_OK(strategy.AllReduce(Reduction::kMean, {values, values}));
  fake_->SetCapturing(false);
  EXPECT_EQ(std::pair(fake_->allocations(), fake_->wide_waits()), before);
  EXPECT_EQ(nccl().collectives(), 3 * FakeCuda::kDevices);
}

TEST_F(OnFakeNccl, OneCardNeedsNoNccl) {
  nccl().SetMissing();
  const MirroredStrategy several = MakeStrategy(2);
  EXPECT_TRUE(
      Fails(several.Broadcast({several.Allocate(DType::kInt8, {1}).value()}),
            absl::StatusCode::kFailedPrecondition, {"NCCL is missing"}));
  devices_.resize(1);
  const MirroredStrategy sharing = MakeStrategy(2);
  EXPECT_OK(sharing.Broadcast({sharing.Allocate(DType::kInt8, {1}).value()}));
}

TEST_F(OnFakeNccl, AStallAnErrorOrAnAbortEndsEveryWait) {
  // Connecting must fit in the time limit too.
  WithGrowingMargin(std::chrono::milliseconds(100), [&](auto limit) {
    using Cause = std::function<void(const MirroredStrategy&)>;
    const std::map<std::string, Cause> causes = {
        {"past the time limit of " + internal::FormatTime(limit),
         [](const MirroredStrategy& /*strategy*/) {}},
        {"the link is down",
         [this](const MirroredStrategy& /*strategy*/) {
           nccl().Stall(absl::InternalError("the link is down"));
         }},
        {"enough", [](const MirroredStrategy& strategy) {
           strategy.Abort(absl::AbortedError("enough"));
         }}};
    for (const auto& [words, cause] : causes) {
      const int64_t aborts = nccl().aborts();
      nccl().Stall();
      {
        const MirroredStrategy strategy =
            words.starts_with("past") ? Impatient(8, limit) : MakeStrategy(8);
        Feed feed = strategy.Distribute(IdRows(8).Batch(8)).value();
        const PerReplica values =
            strategy.Allocate(DType::kFloat32, {1}).value();
        ASSERT_OK(strategy.AllReduce(Reduction::kSum, {values}));
        cause(strategy);
        const absl::Status failure = strategy.Synchronize();
        EXPECT_THAT(failure.ToString(), HasSubstr(words));
        EXPECT_EQ(strategy.AllReduce(Reduction::kSum, {values}), failure);
        EXPECT_EQ(feed.Next().status(), failure);
      }
      EXPECT_EQ(nccl().aborts(), aborts + 8);
    }
  });
}

TEST_F(OnFakeNccl, ConnectingHasTheTimeLimitToo) {
  nccl().StallConnections();
  const MirroredStrategy strategy =
      Impatient(2, std::chrono::milliseconds(100));
  EXPECT_TRUE(
      Fails(strategy.Broadcast({strategy.Allocate(DType::kInt8, {1}).value()}),
            absl::StatusCode::kDeadlineExceeded, {"NCCL to connect"}));
}

TEST_F(OnFakeNccl, TheTrainerMayBringItsOwnCommunicators) {
  const std::vector<ncclComm*> comms = Connect({0, 1});
  EXPECT_TRUE(Fails(
      internal::CreateStrategyState(
          {.replicas = 2, .communicators = {comms[1], comms[0]}}, devices_),
      absl::StatusCode::kInvalidArgument,
      {"communicator 0 must be rank 0 of 2 on cuda:0"}));
  EXPECT_TRUE(Fails(internal::CreateStrategyState(
                        {.replicas = 3, .communicators = comms}, devices_),
                    absl::StatusCode::kInvalidArgument,
                    {"each of the 3 devices, got 2"}));
  {
    const auto strategy = internal::Access::Make<MirroredStrategy>(
        MakeMirror({.replicas = 2, .communicators = comms}));
    const auto variable =
        MirroredVariable::Create(strategy, Tensor::Own(std::vector{5.0}, {}))
            .value();
    EXPECT_EQ(*strategy.Read(variable.copies(), 1).value().data<double>(), 5);
  }
  for (ncclComm* const comm : comms) EXPECT_OK(nccl().CommDestroy(comm));
}

// As under a launcher that sets RANK and WORLD_SIZE, with a process for each
// GPU.
TEST_F(OnFakeNccl, OwnCommunicatorsJoinWorkersWithNoCluster) {
  const internal::NcclId id = nccl().GetUniqueId().value();
  RunWorkers(2, [&](const internal::Launch& launch) {
    const int rank = static_cast<int>(launch.worker.index);
    StrategyOptions options = {.workers = 2, .worker_index = rank};
    const auto alone = internal::Access::Make<MirroredStrategy>(
        internal::CreateStrategyState(options, {devices_[rank]}).value());
    EXPECT_TRUE(Fails(alone.Broadcast({}),
                      absl::StatusCode::kFailedPrecondition, {"mpirun"}));

    ASSERT_OK(devices_[rank]->RunOn([&] {
      return nccl().CommInitRank(&options.communicators.emplace_back(), 2, id,
                                 rank, /*is_blocking=*/false);
    }));
    AwaitReady(options.communicators);
    {
      const auto strategy = internal::Access::Make<MirroredStrategy>(
          internal::CreateStrategyState(options, {devices_[rank]}).value());
      Feed feed =
          strategy
              .DistributeFromFunction(4,
                                      [&](const InputContext& /*context*/) {
                                        return Range(rank + 1).Batch(2);
                                      })
              .value();
      const auto sums =
          MirroredVariable::Create(strategy, Tensor::Own(std::vector{6.0}, {}))
              .value();
      ASSERT_OK(strategy.MeanOverRows(NextStep(feed), {sums.copies()}));
      EXPECT_EQ(*sums.Read().value().data<double>(), 4);
    }
    EXPECT_OK(nccl().CommDestroy(options.communicators[0]));
  });
}

// NCCL would take seconds to start, and may fail only at its first collective.
TEST_F(OnFakeNccl, AResidentSourceReachesEveryGpuWithoutNccl) {
  constexpr int64_t kRows = 2 * kMiB;
  const Dataset data =
      FromTensorSlices({{"id", Tensor::Iota(DType::kInt64, {kRows}).value()}})
          .Skip(kRows - 16)
          .Batch(16);
  nccl().FailCollectives(absl::InternalError("/dev/shm is too small"));
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      MakeStrategy(4).Distribute(data, {.path = Path::kResident, .slots = 1}));
  EXPECT_EQ(Read(NextStep(feed)), Iota(16, kRows - 16));
  // Each device has a slot, and all share the two buffers of one upload.
  EXPECT_EQ(fake_->calls(FakeCuda::Call::kHostRegister), 4 + 2);
}

TEST_F(OnFakeNccl, AVersionThatCrashesIsRefused) {
  nccl().SetVersion(22501);
  for (int attempt = 0; attempt < 2; ++attempt) {
    const MirroredStrategy strategy = MakeStrategy(2);
    EXPECT_TRUE(Fails(
        strategy.Broadcast({strategy.Allocate(DType::kInt8, {1}).value()}),
        absl::StatusCode::kFailedPrecondition, {"2.26.2", "2.25.1"}));
  }
}

TEST_F(OnFakeNccl, WorkersMakeContextsOnlyOnTheirOwnGpus) {
  devices_ = {devices_[2], devices_[3], devices_[5], devices_[6]};
  OnWorkers(2, {}, [](const MirroredStrategy& strategy) {
    Feed feed = strategy.Distribute(IdRows(64).Batch(8)).value();
    const PerReplica sums = strategy.Allocate(DType::kFloat32, {4}).value();
    for (Step& step : feed) {
      EXPECT_OK(strategy.Run(step, [](Replica& /*replica*/) {}));
      EXPECT_OK(strategy.MeanOverRows(step, {sums}));
      std::jthread([&step] { const Step released = std::move(step); }).join();
    }
    EXPECT_OK(strategy.Synchronize());
  });
  EXPECT_THAT(fake_->contexts(), testing::ElementsAre(2, 3, 5, 6));
}

TEST_F(OnFakeNccl, NoFreeComesBetweenTheLaunchesOfTwoGpus) {
  const MirroredStrategy strategy = MakeStrategy(2);
  const PerReplica values = strategy.Allocate(DType::kFloat32, {4}).value();
  // Another strategy has objects of its own for the same GPUs.
  devices_ = internal::ChooseDevices({"cuda"}, cuda_).value();
  std::optional<Feed> feed =
      MakeStrategy(2).Distribute(IdRows(8).Batch(2)).value();
  std::jthread other;
  nccl().OnceHalfLaunched([&] {
    other = std::jthread([&feed] { feed.reset(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  });
  EXPECT_OK(strategy.AllReduce(Reduction::kSum, {values}));
  EXPECT_TRUE(other.joinable());
}

TEST_F(OnFakeNccl, AFeedFreesNothingWhileTheTrainerLaunchesItsOwnCollective) {
  const std::vector<ncclComm*> comms = Connect({0, 1});
  const MirroredStrategy model = MakeStrategy(2);
  const PerReplica values = model.Allocate(DType::kFloat32, {4}).value();
  const Dataset growing =
      Range(0, 4000, 50).Map(internal::Arange()).RaggedBatch(2);
  Feed feed = MakeStrategy(2)
                  .Distribute(growing, {.slots = 2, .steps_per_slot = 1})
                  .value();
  ASSERT_OK(nccl().GroupStart());
  for (const int gpu : {0, 1}) {
    EXPECT_OK(nccl().AllReduce(values.tensors()[gpu].bytes(), 4,
                               NcclType::kFloat32, NcclOp::kSum, comms[gpu],
                               model.stream(gpu)));
  }
  ASSERT_OK(nccl().GroupEnd());
  AwaitReady({comms[0]});
  int64_t rows = 0;
  for (const Step& step : feed) rows += step.global_rows();
  EXPECT_EQ(rows, 80);
  AwaitReady({comms[1]});
  EXPECT_OK(model.Synchronize());
  Abort(comms);
}

TEST_F(OnFakeNccl, TheTrainersCommunicatorsAreLeftAloneBetweenCalls) {
  const std::vector<ncclComm*> comms = Connect({0});
  {
    const auto strategy = internal::Access::Make<MirroredStrategy>(
        MakeMirror({.replicas = 1, .communicators = comms}));
    const PerReplica values = strategy.Allocate(DType::kFloat32, {4}).value();
    ASSERT_OK(nccl().AllReduce(values.tensors()[0].bytes(), 4,
                               NcclType::kFloat32, NcclOp::kSum, comms[0],
                               strategy.stream(0)));
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    AwaitReady(comms);
    EXPECT_OK(strategy.Synchronize());
  }
  Abort(comms);
}

TEST_F(OnFakeNccl, SeveralGpusOfOneWorkerAreNotCapturedIntoAGraph) {
  const MirroredStrategy strategy = MakeStrategy(2);
  const PerReplica values = strategy.Allocate(DType::kFloat32, {4}).value();
  fake_->SetCaptured(strategy.stream(1), true);
  EXPECT_TRUE(Fails(strategy.AllReduce(Reduction::kSum, {values}),
                    absl::StatusCode::kFailedPrecondition,
                    {"graph", "a process for each GPU"}));
  fake_->SetCaptured(strategy.stream(1), false);
  EXPECT_OK(strategy.AllReduce(Reduction::kSum, {values}));
}

TEST_F(OnFakeNccl, AStrategyMayEndBeforeTheGraphsOfItsCollectives) {
  devices_.resize(2);
  for (const bool fails : {false, true}) {
    OnWorkers(2, {}, [&](const MirroredStrategy& strategy) {
      const PerReplica values = strategy.Allocate(DType::kFloat32, {4}).value();
      fake_->SetCaptured(strategy.stream(0), true);
      EXPECT_OK(strategy.AllReduce(Reduction::kSum, {values}));
      fake_->SetCaptured(strategy.stream(0), false);
      EXPECT_OK(strategy.Barrier());
      if (fails && strategy.worker_index() == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        strategy.Abort(absl::AbortedError("enough"));
      }
    });
    EXPECT_EQ(fake_->live_objects(), 2) << "the graphs keep the communicators";
    nccl().DestroyGraphs();
    while (fake_->live_objects() > 0) std::this_thread::yield();
  }
}

TEST_F(OnFakeNccl, WorkersOnOneHostDivideItsGpus) {
  OnWorkers(3, {}, [](const MirroredStrategy& strategy) {
    ASSERT_EQ(strategy.replicas(), 2);
    EXPECT_EQ(strategy.device(1).ordinal, 2 * strategy.worker_index() + 1);
  });
}

TEST_F(OnFakeNccl, WorkersThatShareACardAreToldSo) {
  devices_.resize(1);
  OnWorkers(2, {}, [](const MirroredStrategy& strategy) {
    EXPECT_THAT(
        strategy.Broadcast({strategy.Allocate(DType::kInt8, {1}).value()})
            .ToString(),
        HasSubstr("two workers share the GPU double:0"));
  });
}

class OnRealNccl : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kCuda); }
};

// A strategy with one card leaves NCCL out, so this makes it a rank.
TEST_F(OnRealNccl, OneRankConnectsRunsAndCloses) {
  const auto state = MakeMirror({.replicas = 1});
  const auto variable =
      MirroredVariable::Create(internal::Access::Make<MirroredStrategy>(state),
                               Tensor::Own(std::vector{5.0F}, {}))
          .value();
  ASSERT_OK_AND_ASSIGN(const auto transport,
                       internal::MakeNcclTransport(
                           {.ranks = {{state->groups[0].device,
                                       state->replica_cores[0].stream.get()}},
                            .time_limit = std::chrono::minutes(1)},
                           state->abort_signal));
  std::vector<internal::Exchange> exchanges(
      2, {.dtype = DType::kFloat32,
          .count = 1,
          .data = {variable.copies().tensors()[0].bytes()}});
  exchanges[1].root = 0;
  ASSERT_OK(transport->Run(exchanges));
  EXPECT_EQ(*variable.Read().value().data<float>(), 5);
}

}  // namespace
}  // namespace mirrorfeed::test
