// What only the fake can show of the CUDA back end: which calls it makes, and
// what it does when one fails.

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "devices/interface/numa.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/choose_devices.h"
#include "strategy/interface/create_strategy.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/scratch_folder.h"
#include "vision/src/block_cache.h"

namespace mirrorfeed::test {
namespace {

using Call = FakeCuda::Call;
using enum absl::StatusCode;

class CudaBackEnd : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kFakeCuda); }

  absl::StatusOr<std::string> Chosen(const std::vector<std::string>& names) {
    MF_ASSIGN_OR_RETURN(const auto devices,
                        internal::ChooseDevices(names, cuda_));
    std::string chosen;
    for (const auto& device : devices) chosen += device->info().name + " ";
    return chosen;
  }
};

TEST_F(CudaBackEnd, ChoosesDevicesByName) {
  EXPECT_EQ(MakeStrategy(kAuto).replicas(), FakeCuda::kDevices);
  EXPECT_EQ(*Chosen({"cuda:5", "/device:GPU:1"}), "cuda:5 cuda:1 ");
  EXPECT_EQ(*Chosen({"host"}), "host ");
  EXPECT_TRUE(Fails(Chosen({"cuda:8"}), kFailedPrecondition, {"0 to 7"}));
  EXPECT_TRUE(Fails(Chosen({"tpu"}), kInvalidArgument, {"'tpu'"}));
}

TEST_F(CudaBackEnd, IsNeverReplacedByTheHostUnlessThatIsLeftOpen) {
  fake_->FailForGood(absl::NotFoundError("no driver"));
  EXPECT_EQ(*Chosen({"auto"}), "host ");
  EXPECT_TRUE(Fails(Chosen({"cuda"}), kFailedPrecondition, {"no driver"}));
  EXPECT_TRUE(Fails(internal::ChooseDevices({"cuda"}, nullptr),
                    kFailedPrecondition, {"no CUDA back end"}));
}

TEST_F(CudaBackEnd, ThatIsOutOfOrderIsNotReplacedByTheHost) {
  fake_->FailForGood(absl::InternalError("system not ready"));
  EXPECT_TRUE(Fails(Chosen({"auto"}), kInternal, {"system not ready"}));
}

TEST_F(CudaBackEnd, WhoseDriverIsTooOldIsNotReplacedByTheHost) {
  fake_->SetDriverVersion(12040);
  EXPECT_TRUE(Fails(Chosen({"auto"}), kUnavailable,
                    {"CUDA 12.4", "CUDA 13.0", "devices to host"}));
  EXPECT_EQ(*Chosen({"host"}), "host ");
  fake_->SetDriverVersion(0);
  EXPECT_EQ(*Chosen({"auto"}), "host ");
}

TEST_F(CudaBackEnd, NeitherAllocatesNorWaitsForAStreamOnceStarted) {
  Trainer trainer = MakeTrainer(8);
  for (const Path path : {Path::kStaged, Path::kResident}) {
    // A ring that tunes itself adds slots on a slow machine.
    ASSERT_OK_AND_ASSIGN(Feed feed,
                         trainer.strategy().Distribute(
                             IdRows(999).Shuffle(99, {.seed = 1}).Batch(16),
                             {.path = path, .slots = 3}));
    const int64_t allocations = fake_->allocations();
    const int64_t wide_waits = fake_->wide_waits();
    for (const int epoch : {0, 1, 7, 0}) {
      ASSERT_OK(feed.Reset(epoch));
      ASSERT_OK(trainer.TakeEpoch(feed));
    }
    EXPECT_EQ(fake_->allocations(), allocations);
    EXPECT_EQ(fake_->wide_waits(), wide_waits);
    EXPECT_EQ(ValuesOf(trainer.Finish().value()).size(), 4 * 999);
  }
}

TEST_F(CudaBackEnd, MakesOneCopyAndAFewCallsForASlotOfAnyNumberOfSteps) {
  const std::array counted = {Call::kMemcpyAsync, Call::kStreamWaitEvent,
                              Call::kEventRecord, Call::kEventSynchronize};
  const MirroredStrategy strategy = MakeStrategy(1);
  std::map<Call, int64_t> calls;
  for (const Call call : counted) calls[call] = -fake_->calls(call);
  {
    ASSERT_OK_AND_ASSIGN(
        Feed feed,
        strategy.Distribute(
            IdRows(1 << 16).Batch(16),
            {.path = Path::kStaged, .slots = 3, .prefetch_next_epoch = false}));
    for (const Step& step : feed) ASSERT_EQ(step.rows(), 16);
    for (const Call call : counted) calls[call] += fake_->calls(call);
  }
  const int64_t slots = calls[Call::kMemcpyAsync];
  // Each stream waits for the other, and records what the other waits for. An
  // empty slot ends the epoch, and some slots are timed.
  EXPECT_EQ(calls[Call::kStreamWaitEvent], 2 * slots);
  EXPECT_LE(calls[Call::kEventRecord], 4 * slots + 1);
  EXPECT_LE(calls[Call::kEventSynchronize], slots + 1);
}

TEST_F(CudaBackEnd, PinsJustWhatItsPlanReports) {
  ASSERT_OK_AND_ASSIGN(
      const Feed feed,
      MakeStrategy(2).Distribute(Range(65 * kMiB / 8).Batch(65 * kMiB / 8),
                                 {.slots = 3}));
  EXPECT_EQ(feed.plan().pinned_bytes, 195 * kMiB);
  EXPECT_EQ(fake_->pinned_bytes(), feed.plan().pinned_bytes);
  EXPECT_EQ(fake_->device_bytes(), feed.plan().device_bytes);
}

TEST_F(CudaBackEnd, StagesASourceThatIsOverTheResidentBudget) {
  ASSERT_OK_AND_ASSIGN(const Plan plan,
                       MakeStrategy(2).Explain(IdRows(1000).Batch(4),
                                               {.resident_budget = 7999}));
  EXPECT_EQ(plan.routes[0].path, RoutePath::kStaged);
  EXPECT_THAT(plan.routes[0].reason, testing::HasSubstr("resident budget"));
  EXPECT_EQ(fake_->calls(Call::kMalloc), 0);
}

TEST_F(CudaBackEnd, StagesASourceForWhichMemoryRunsOut) {
  Trainer trainer = MakeTrainer(1);
  fake_->LimitMemory(2 * kMiB);
  const Dataset data = IdRows(kMiB / 4).Take(100).Batch(4);
  ASSERT_OK_AND_ASSIGN(Feed feed, trainer.strategy().Distribute(data));
  EXPECT_EQ(feed.plan().routes[0].path, RoutePath::kStaged);
  EXPECT_EQ(ValuesOf(trainer.Epoch(feed).value()), Iota(100));
  EXPECT_TRUE(
      Fails(trainer.strategy().Distribute(data, {.path = Path::kResident}),
            kResourceExhausted, {"a resident source", "2.0 MiB", "cuda:0"}));
}

TEST_F(CudaBackEnd, UsesTheTrainersStreamsAndLeavesThemAlive) {
  std::vector<CUstream_st*> streams;
  for (const int device : {1, 0}) {
    ASSERT_OK(fake_->SetDevice(device));
    streams.insert(streams.begin(), *fake_->StreamCreate());
  }
  {
    Trainer trainer(MakeMirror({.streams = streams}));
    EXPECT_EQ(trainer.strategy().replicas(), 2);
    EXPECT_EQ(trainer.strategy().stream(1), streams[1]);
    EXPECT_EQ(ValuesOf(trainer.Epoch(IdRows(50).Batch(4), {}).value()),
              Iota(50));
  }
  EXPECT_TRUE(Fails(internal::CreateStrategyState(
                        {.streams = {streams[1], streams[0]}}, devices_),
                    kInvalidArgument, {"replica 0", "not one of cuda:0"}));
  EXPECT_EQ(fake_->TakeViolations().size(), 1) << "that of the probe";
  for (const int device : {1, 0}) {
    ASSERT_OK(fake_->SetDevice(device));
    EXPECT_OK(fake_->StreamDestroy(streams[device]));
  }
}

TEST_F(CudaBackEnd, GoesOnWhileTheTrainerCapturesAGraph) {
  Trainer trainer = MakeTrainer(2);
  ASSERT_OK_AND_ASSIGN(Feed feed, trainer.strategy().Distribute(
                                      IdRows(500).Batch(4), {.slots = 2}));
  fake_->SetCapturing(true);
  EXPECT_OK(trainer.TakeEpoch(feed));
  fake_->SetCapturing(false);
  EXPECT_EQ(ValuesOf(trainer.Finish().value()), Iota(500));
}

TEST_F(CudaBackEnd, RunReportsAFailedLaunch) {
  const MirroredStrategy strategy = MakeStrategy(3);
  ASSERT_OK_AND_ASSIGN(Feed feed, strategy.Distribute(IdRows(6).Batch(6)));
  fake_->FailOnce(Call::kGetLastError, 2, absl::InternalError("bad grid"));
  EXPECT_TRUE(Fails(strategy.Run(NextStep(feed), [](Replica&) {}), kInternal,
                    {"replica 2 on cuda:2", "bad grid"}));
}

TEST_F(CudaBackEnd, AFailureOfAnyCallEndsInItsErrorAfterGoodRowsOnly) {
  for (const Call call :
       {Call::kMalloc, Call::kHostRegister, Call::kStreamCreate,
        Call::kEventCreate, Call::kEventRecord, Call::kEventSynchronize,
        Call::kStreamWaitEvent, Call::kMemcpyAsync, Call::kLaunchGather}) {
    // Until the run is over before the call that would fail.
    for (int64_t good_calls = 0;; ++good_calls) {
      SCOPED_TRACE(testing::Message() << "call " << static_cast<int>(call)
                                      << " after " << good_calls);
      const MirroredStrategy strategy = MakeStrategy(2);
      fake_->FailOnce(call, good_calls, absl::AbortedError("injected"));
      int64_t steps = 0;
      const auto train = [&] {
        MF_ASSIGN_OR_RETURN(
            Feed feed, strategy.Distribute(IdRows(48).Batch(4),
                                           {.slots = 4, .steps_per_slot = 2}));
        for (const Step& step : feed)
          EXPECT_EQ(Read(step), Iota(4, 4 * steps++));
        return feed.status();
      };
      const absl::Status status = train();
      fake_->FailOnce(call, -1, absl::OkStatus());
      if (status.ok()) {
        EXPECT_EQ(steps, 12);
        EXPECT_GT(good_calls, 0);
        break;
      }
      EXPECT_TRUE(Fails(status, kAborted, {"cuda:", "injected"}));
    }
  }
}

TEST_F(CudaBackEnd, ALostDeviceEndsTheFeed) {
  ASSERT_OK_AND_ASSIGN(
      Feed feed, MakeStrategy(8).Distribute(IdRows(99).Batch(8).Repeat()));
  for (const Step& step : feed) {
    if (step.index() != 5) continue;
    fake_->FailForGood(absl::InternalError("illegal access"));
  }
  EXPECT_TRUE(Fails(feed.status(), kInternal, {"illegal access"}));
  // Nothing can be waited for any more, so memory has to go while in use.
  {
    const Feed ended = std::move(feed);
  }
  fake_->TakeViolations();
}

TEST_F(CudaBackEnd, GivesTheNumaNodeOfADeviceThatHasOne) {
  fake_->SetNumaNode(1, 3);
  ASSERT_OK_AND_ASSIGN(const auto devices,
                       internal::ChooseDevices({"cuda"}, fake_));
  EXPECT_EQ(devices[0]->numa_node(), std::nullopt);
  EXPECT_EQ(devices[1]->numa_node(), 3);
}

TEST(BlockCache, FreesNothingAndReusesBlocksOnlyOnceTheirWorkIsDone) {
  int64_t allocated = 0;
  internal::BlockCache cache([&](int64_t bytes) {
    allocated += bytes;
    return internal::AllocateHost(bytes);
  });
  void* const first = cache.Take(1000).value();
  cache.GiveBack(first);
  void* block = cache.Take(1000).value();
  EXPECT_NE(block, first);
  cache.Recycle();
  EXPECT_EQ(cache.Take(1024).value(), first);
  for (int64_t bytes = 1000; bytes < kMiB; bytes += 1000) {
    cache.GiveBack(block);
    cache.Recycle();
    block = cache.Take(bytes).value();
  }
  EXPECT_EQ(allocated, 2 * kMiB);
}

TEST(NumaNode, IsThatOfThePciDeviceIfItHasOne) {
  const ScratchFolder root;
  root.Write("sys/bus/pci/devices/0000:3b:00.0/numa_node", "1\n");
  root.Write("sys/bus/pci/devices/0000:5e:00.0/numa_node", "-1\n");
  EXPECT_EQ(internal::NumaNodeOf("0000:3B:00.0", root.path()), 1);
  EXPECT_EQ(internal::NumaNodeOf("0000:5E:00.0", root.path()), std::nullopt);
  EXPECT_EQ(internal::NumaNodeOf("0000:00:00.0", root.path()), std::nullopt);
}

}  // namespace
}  // namespace mirrorfeed::test
