// A fake of the CUDA runtime, with 8 devices and no need of a toolkit.
//
// It keeps CUDA's rules, and notes each breach as a violation, also where a GPU
// would let it pass, or corrupt data only now and then. Thread-safe.

#ifndef MIRRORFEED_TESTS_STRATEGY_FAKE_CUDA_H_
#define MIRRORFEED_TESTS_STRATEGY_FAKE_CUDA_H_

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "devices/interface/cuda_api.h"
#include "tests/strategy/lazy_streams.h"
#include "vision/src/gpu_image_api.h"

namespace mirrorfeed::test {

class FakeNccl;

class FakeCuda final : public internal::CudaApi, public internal::GpuImageApi {
 public:
  static constexpr int kDevices = 8;
  static constexpr int64_t kDeviceBytes = int64_t{1} << 30;

  // The calls that are counted, and that can be made to fail.
  enum class Call : uint8_t {
    kGetDeviceCount,
    kGetLastError,
    kMemGetFree,
    kMalloc,
    kFree,
    kHostRegister,
    kHostUnregister,
    kStreamCreate,
    kStreamSynchronize,
    kStreamWaitEvent,
    kEventCreate,
    kEventRecord,
    kEventSynchronize,
    kMemcpyToHost,
    kMemcpyAsync,
    kLaunchHostFunc,
    kLaunchGather,
    kLaunchCombine,
    kLaunchImages,
    kDecodeJpegs,
    kCreateJpegDecoder,
  };

  static constexpr int kRuntimeVersion = 13000;

  // Leaves this thread as a new one: with no context, and so on device 0.
  FakeCuda();

  FakeNccl& nccl() { return *nccl_; }

  void SetDriverVersion(int version) { driver_version_ = version; }
  // It shows in the Device objects that are made afterwards.
  void SetNumaNode(int device, int node);

  // Lets `good_calls` more of these succeed, and fails the one after them.
  void FailOnce(Call call, int64_t good_calls, absl::Status error);
  // Fails every Call from now on, as after a kernel's illegal access.
  void FailForGood(absl::Status error);
  // Refuses allocations beyond this on each device, whatever MemGetFree says,
  // as when another process takes the memory first.
  void LimitMemory(int64_t bytes);
  // While a graph is being captured, only threads that have relaxed their
  // capture mode may allocate or wait.
  void SetCapturing(bool capturing);
  // Captures one stream, on which events may then be neither awaited nor
  // recorded: each of ours joins it to work outside the graph.
  void SetCaptured(CUstream_st* stream, bool is_captured);

  // Its nvJPEG gives libjpeg's pixels. It refuses what that refuses, and this.
  void RefuseJpeg(std::string file);
  // The number of files in each call to it.
  std::vector<int64_t> jpeg_batches() const;

  // Flips a bit in the middle of each asynchronous copy from the host.
  void DamageCopies() { damages_copies_ = true; }
  // Makes each asynchronous copy take that long.
  void SlowCopies(std::chrono::milliseconds time) { copy_time_ = time; }
  // The same for the device's part in decoding each file.
  void SlowDecoding(std::chrono::milliseconds time) { decode_time_ = time; }

  // Those since the last call.
  std::vector<std::string> TakeViolations();
  int64_t calls(Call call) const;
  // Calls that made or destroyed memory, or made a stream or an event.
  int64_t allocations() const;
  // Calls that wait for a whole stream or device.
  int64_t wide_waits() const;
  // Of all devices together.
  int64_t device_bytes() const;
  int64_t pinned_bytes() const;
  // Allocations, pinned ranges, streams, events and communicators.
  int64_t live_objects() const;

  // The devices that have a context, which takes about 0.5 GiB of each.
  std::set<int> contexts() const;

  // As a trainer would call them.
  static absl::StatusOr<int> GetDevice();
  absl::Status SetDevice(int device);

  int DriverVersion() override { return driver_version_; }
  int RuntimeVersion() override { return kRuntimeVersion; }
  absl::StatusOr<int> GetDeviceCount() override;
  absl::StatusOr<internal::CudaDeviceProperties> GetDeviceProperties(
      int device) override;
  absl::StatusOr<CUctx_st*> PrimaryCtxRetain(int device) override;
  absl::StatusOr<CUctx_st*> CtxGetCurrent() override;
  absl::Status CtxSetCurrent(CUctx_st* context) override;
  absl::Status GetLastError(internal::GetLastErrorFunction* trainers) override;
  absl::Status RelaxStreamCaptureMode() override;

  absl::StatusOr<int64_t> MemGetFree() override;
  absl::StatusOr<void*> Malloc(int64_t bytes) override;
  absl::Status Free(void* memory) override;
  absl::Status HostRegister(void* memory, int64_t bytes) override;
  absl::Status HostUnregister(void* memory) override;

  absl::StatusOr<CUstream_st*> StreamCreate() override;
  absl::Status StreamDestroy(CUstream_st* stream) override;
  absl::Status StreamSynchronize(CUstream_st* stream) override;
  absl::Status StreamWaitEvent(CUstream_st* stream, CUevent_st* event) override;

  absl::StatusOr<CUevent_st*> EventCreate(bool is_timed) override;
  absl::StatusOr<float> EventElapsedTime(CUevent_st* start,
                                         CUevent_st* end) override;
  absl::Status EventDestroy(CUevent_st* event) override;
  absl::Status EventRecord(CUevent_st* event, CUstream_st* stream) override;
  absl::Status EventSynchronize(CUevent_st* event) override;

  absl::Status MemcpyToHost(void* to, const void* from, int64_t bytes) override;
  absl::Status MemcpyAsync(void* to, const void* from, int64_t bytes,
                           CUstream_st* stream) override;
  absl::Status LaunchHostFunc(CUstream_st* stream, void (*function)(void*),
                              void* data) override;
  absl::Status LaunchGather(const internal::ResidentGather& gather,
                            CUstream_st* stream) override;
  absl::Status LaunchCombine(const internal::Combine& combine,
                             CUstream_st* stream) override;
  absl::Status LaunchImages(const internal::ImageBatch& batch,
                            CUstream_st* stream) override;
  absl::StatusOr<std::unique_ptr<internal::JpegDecoder>> CreateJpegDecoder(
      const internal::JpegMemory& memory) override;
  absl::StatusOr<bool> StreamIsCapturing(CUstream_st* stream) override;
  absl::StatusOr<bool> EventQuery(CUevent_st* event) override;
  absl::StatusOr<std::shared_ptr<internal::NcclApi>> LoadNccl() override;

 private:
  friend class FakeNccl;
  class Nvjpeg;

  using Lock = LazyStreams::Lock;
  using QueuePtr = std::shared_ptr<LazyStreams::Queue>;
  using Work = LazyStreams::Work;

  // Where memory lies, if not on a device.
  static constexpr int kPinned = -1;
  static constexpr int kPageable = -2;

  struct Memory {
    int place;
    int64_t bytes;
    internal::Buffer storage = {};
  };
  struct Event {
    int device;
    LazyStreams::Mark mark = {};
    // When its stream got there; null unless it is timed.
    std::shared_ptr<std::chrono::steady_clock::time_point> time = nullptr;
  };
  struct Fault {
    int64_t at_call;
    absl::Status error;
  };

  // Counts the call, and returns the failure that is due, if any.
  absl::Status Enter(Call call);
  absl::Status Violate(std::string what);
  // The runtime makes a context for a thread that has none.
  void InitializeThread();

  // Null is the current device's default stream. All others are non-blocking,
  // so it has no order with them.
  absl::StatusOr<QueuePtr> Find(CUstream_st* stream);
  absl::StatusOr<Event*> Find(CUevent_st* event);
  // For work, which must be queued with the stream's device current.
  absl::StatusOr<QueuePtr> FindOnCurrentDevice(CUstream_st* stream);

  // kPageable unless it lies wholly within one known range.
  int PlaceOf(const void* data, int64_t bytes) const;
  int64_t BytesIn(int place) const;
  absl::Status Forget(Call call, void* memory);

  void CheckOrder(const Work& work, const Access& access);
  bool CheckKernelAccess(const Work& work, const Access& access, int alignment);
  bool CheckGather(const Work& work, const internal::ResidentGather& gather);

  mutable std::mutex mutex_;
  LazyStreams lazy_;
  std::map<intptr_t, Memory> memory_;
  std::map<CUstream_st*, QueuePtr> streams_;
  std::array<QueuePtr, kDevices> default_streams_;
  std::set<CUstream_st*> captured_;
  std::map<CUevent_st*, Event> events_;
  // Handles are never used twice, so a stale one is always noticed.
  intptr_t last_handle_ = 0x100;

  std::set<int> contexts_;
  int driver_version_ = kRuntimeVersion;
  std::array<std::optional<int>, kDevices> numa_nodes_;

  std::map<Call, int64_t> calls_;
  std::map<Call, Fault> faults_;
  absl::Status lasting_failure_;
  int64_t memory_limit_ = kDeviceBytes;
  bool damages_copies_ = false;
  bool is_capturing_ = false;
  std::atomic<std::chrono::milliseconds> copy_time_ = {};
  std::atomic<std::chrono::milliseconds> decode_time_ = {};
  std::string refused_jpeg_;
  std::vector<int64_t> jpeg_batches_;
  std::vector<std::string> violations_;
  std::shared_ptr<FakeNccl> nccl_;
};

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_FAKE_CUDA_H_
