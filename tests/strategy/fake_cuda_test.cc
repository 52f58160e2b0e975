// The fake is only worth having if it catches each mistake, and lets the
// right version of the same code pass.

#include "tests/strategy/fake_cuda.h"

#include <array>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using Call = FakeCuda::Call;
using internal::GatherPiece;
using internal::ResidentGather;

// A one-slot feed on device 0, written by hand.
class FakeCudaTest : public testing::Test {
 protected:
  static constexpr int64_t kBytes = sizeof(int64_t);

  FakeCudaTest() { EXPECT_OK(cuda_.HostRegister(&pinned_, kBytes)); }
  ~FakeCudaTest() override { EXPECT_EQ(Violations(), ""); }

  std::string Violations() {
    std::string all;
    for (const std::string& one : cuda_.TakeViolations()) all += one;
    return all;
  }
  void Upload() {
    EXPECT_OK(cuda_.MemcpyAsync(slot_, &pinned_, kBytes, copy_));
  }
  void Consume() {
    EXPECT_OK(cuda_.MemcpyAsync(result_, slot_, kBytes, trainer_));
  }
  void Order(CUstream_st* first, CUstream_st* second) {
    EXPECT_OK(cuda_.EventRecord(event_, first));
    EXPECT_OK(cuda_.StreamWaitEvent(second, event_));
  }
  void Finish(CUstream_st* stream) {
    EXPECT_OK(cuda_.StreamSynchronize(stream));
  }
  template <typename T>
  T* OnDevice(const T& value) {
    return new (cuda_.Malloc(sizeof(T)).value()) T(value);
  }
  // Writes row 2 of `source` to the slot.
  ResidentGather GatherFrom(const void* source) {
    return {
        .source = static_cast<const std::byte*>(source),
        .units_per_row = 1,
        .unit_bytes_in = kBytes,
        .unit_bytes_out = kBytes,
        .pieces = OnDevice(GatherPiece{internal::RowOrder::Run(2, 1), 1,
                                       reinterpret_cast<std::byte*>(slot_)}),
        .piece_count = 1,
        .max_rows = 1};
  }

  FakeCuda cuda_;
  int64_t pinned_ = 7;
  int64_t* const slot_ = OnDevice<int64_t>(0);
  int64_t* const result_ = OnDevice<int64_t>(0);
  CUstream_st* const copy_ = cuda_.StreamCreate().value();
  CUstream_st* const trainer_ = cuda_.StreamCreate().value();
  CUevent_st* const event_ = cuda_.EventCreate(/*is_timed=*/false).value();
};

TEST_F(FakeCudaTest, RunsAStreamOnlyAsFarAsItIsWaitedFor) {
  Upload();
  Order(copy_, trainer_);
  Consume();
  EXPECT_EQ(*slot_, 0);
  EXPECT_OK(cuda_.EventSynchronize(event_));
  EXPECT_EQ(*slot_, 7);
  EXPECT_EQ(*result_, 0);
  Finish(trainer_);
  EXPECT_EQ(*result_, 7);
}

TEST_F(FakeCudaTest, AWaitIsForWhatTheEventStoodForThen) {
  Order(copy_, trainer_);
  Upload();
  EXPECT_OK(cuda_.EventRecord(event_, copy_));
  Finish(trainer_);
  EXPECT_EQ(*slot_, 0);
}

TEST_F(FakeCudaTest, PassesASlotThatIsReusedWithEveryWait) {
  for (int64_t value = 1; value <= 3; ++value) {
    Finish(copy_);
    pinned_ = value;
    Order(trainer_, copy_);
    Upload();
    Order(copy_, trainer_);
    Consume();
  }
  Finish(trainer_);
  EXPECT_EQ(*result_, 3);
}

TEST_F(FakeCudaTest, CatchesAWrongCurrentDevice) {
  ASSERT_OK(cuda_.SetDevice(5));
  EXPECT_FALSE(cuda_.MemcpyAsync(slot_, &pinned_, kBytes, copy_).ok());
  EXPECT_EQ(Violations(), "wrong current device: 5 for a stream of 0");
  EXPECT_FALSE(cuda_.LaunchGather({}, copy_).ok());
  EXPECT_EQ(Violations(), "wrong current device: 5 for a stream of 0");
  // Each thread has its own.
  std::jthread([this] { Upload(); }).join();
}

TEST_F(FakeCudaTest, CatchesMemoryAllocatedWithAWrongCurrentDevice) {
  ASSERT_OK(cuda_.SetDevice(1));
  int64_t* const elsewhere = OnDevice<int64_t>(0);
  ASSERT_OK(cuda_.SetDevice(0));
  EXPECT_FALSE(cuda_.MemcpyAsync(elsewhere, &pinned_, kBytes, copy_).ok());
  EXPECT_EQ(Violations(), "a copy of another device's memory");
}

TEST_F(FakeCudaTest, CatchesAnEventRecordedOnAnotherDevicesStream) {
  ASSERT_OK(cuda_.SetDevice(7));
  EXPECT_FALSE(cuda_.EventRecord(event_, cuda_.StreamCreate().value()).ok());
  EXPECT_EQ(Violations(), "an event was recorded on another device's stream");
}

TEST_F(FakeCudaTest, CatchesAnAsynchronousCopyFromPageableMemory) {
  const int64_t pageable = 1;
  EXPECT_FALSE(cuda_.MemcpyAsync(slot_, &pageable, kBytes, copy_).ok());
  EXPECT_EQ(Violations(), "an asynchronous copy from or to pageable memory");
  EXPECT_FALSE(cuda_.MemcpyAsync(slot_, &pinned_, kBytes + 1, copy_).ok());
  EXPECT_EQ(Violations(), "an asynchronous copy from or to pageable memory");
}

TEST_F(FakeCudaTest, CatchesAPinnedSlotRewrittenBeforeItsCopyRan) {
  Upload();
  pinned_ = 8;
  Finish(copy_);
  EXPECT_EQ(Violations(), "pinned memory was rewritten before its copy ran");
}

TEST_F(FakeCudaTest, CatchesADeviceSlotRewrittenBeforeTheConsumerRan) {
  constexpr auto kExpected =
      "device memory was rewritten before the work that uses it ran";
  Consume();
  Upload();
  Finish(copy_);
  EXPECT_EQ(Violations(), kExpected);

  ASSERT_OK(cuda_.LaunchGather(GatherFrom(OnDevice(std::array<int64_t, 3>{})),
                               copy_));
  Finish(copy_);
  EXPECT_EQ(Violations(), kExpected);
}

TEST_F(FakeCudaTest, CatchesADeviceSlotReadBeforeItsCopyRan) {
  constexpr auto kExpected =
      "device memory was read before the work that writes it ran";
  Upload();
  Consume();
  Finish(trainer_);
  EXPECT_EQ(Violations(), kExpected);

  int64_t read = 0;
  EXPECT_OK(cuda_.MemcpyToHost(&read, slot_, kBytes));
  EXPECT_EQ(Violations(), kExpected);
}

TEST_F(FakeCudaTest, CatchesMemoryReleasedWhileInUse) {
  constexpr auto kExpected =
      "memory was released before the work that uses it ran";
  Upload();
  EXPECT_FALSE(cuda_.HostUnregister(&pinned_).ok());
  EXPECT_EQ(Violations(), kExpected);
  Consume();
  EXPECT_FALSE(cuda_.Free(slot_).ok());
  EXPECT_EQ(Violations(), kExpected);
}

TEST_F(FakeCudaTest, RunsTheGatherOnItsDevicesMemoryOnly) {
  const std::array<int64_t, 3> rows = {10, 11, 12};
  for (const void* source : std::array<const void*, 2>{
           &rows, OnDevice(std::array<int64_t, 2>{10, 11})}) {
    ASSERT_OK(cuda_.LaunchGather(GatherFrom(source), copy_));
    Finish(copy_);
    EXPECT_EQ(Violations(),
              "a kernel touched memory that is misaligned or not its device's");
  }
  ASSERT_OK(cuda_.LaunchGather(GatherFrom(OnDevice(rows)), copy_));
  Finish(copy_);
  EXPECT_EQ(*slot_, 12);
}

TEST_F(FakeCudaTest, CatchesAWaitThatBreaksAGraphCapture) {
  cuda_.SetCapturing(true);
  EXPECT_FALSE(cuda_.EventSynchronize(event_).ok());
  EXPECT_EQ(Violations(), "an allocation or a wait broke a graph capture");
  ASSERT_OK(cuda_.RelaxStreamCaptureMode());
  EXPECT_OK(cuda_.EventSynchronize(event_));
}

TEST_F(FakeCudaTest, CatchesAnEventOnAStreamThatIsBeingCaptured) {
  cuda_.SetCaptured(trainer_, true);
  EXPECT_OK(cuda_.EventRecord(event_, copy_));
  EXPECT_FALSE(cuda_.StreamWaitEvent(trainer_, event_).ok());
  EXPECT_EQ(Violations(), "a wait for an event broke a graph capture");
  EXPECT_FALSE(cuda_.EventRecord(event_, trainer_).ok());
  EXPECT_EQ(Violations(), "an event was recorded into a graph capture");
  cuda_.SetCaptured(trainer_, false);
  Order(copy_, trainer_);
}

TEST_F(FakeCudaTest, HasADefaultStreamOnEachDevice) {
  ASSERT_OK(cuda_.MemcpyAsync(slot_, &pinned_, kBytes, nullptr));
  ASSERT_OK(cuda_.SetDevice(1));
  Finish(nullptr);
  EXPECT_EQ(*slot_, 0);
  ASSERT_OK(cuda_.SetDevice(0));
  int64_t read = 0;
  EXPECT_OK(cuda_.MemcpyToHost(&read, slot_, kBytes));
  EXPECT_EQ(read, 7);
}

TEST_F(FakeCudaTest, CountsAndFailsCalls) {
  EXPECT_EQ(cuda_.allocations(), 6);
  EXPECT_EQ(cuda_.live_objects(), 6);
  EXPECT_EQ(cuda_.wide_waits(), 0);
  Finish(copy_);
  EXPECT_EQ(cuda_.wide_waits(), 1);

  cuda_.FailOnce(Call::kMalloc, 1, absl::InternalError("injected"));
  EXPECT_OK(cuda_.Malloc(1));
  EXPECT_TRUE(Fails(cuda_.Malloc(1), absl::StatusCode::kInternal));
  EXPECT_OK(cuda_.Malloc(1));
  EXPECT_TRUE(Fails(cuda_.Malloc(FakeCuda::kDeviceBytes),
                    absl::StatusCode::kResourceExhausted));
}

}  // namespace
}  // namespace mirrorfeed::test
