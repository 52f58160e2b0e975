// The small interface that the host and CUDA back ends share. Its rules are
// CUDA's. Every call is thread-safe, but for Record on an event in other use.

#ifndef MIRRORFEED_DEVICES_DEVICE_H_
#define MIRRORFEED_DEVICES_DEVICE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "base/interface/mutex.h"
#include "devices/interface/cuda_api.h"
#include "devices/interface/nccl_api.h"
#include "kernels/interface/combine.h"
#include "kernels/interface/resident_gather.h"
#include "mirrorfeed/device_info.h"

namespace mirrorfeed::internal {

// The work that was on a stream when this was last recorded; at first, none.
class Event {
 public:
  virtual ~Event() = default;

  // Sleeps until that work is done.
  virtual absl::Status Synchronize() const = 0;
  // False also where asking would cost a call to the driver.
  virtual bool is_known_done() const { return false; }
  // Asks, and does not wait.
  virtual absl::StatusOr<bool> IsDone() const = 0;
};

// Work that runs in order, some time after it is queued.
class Stream {
 public:
  virtual ~Stream() = default;

  // Each side is pinned or device memory.
  virtual absl::Status Copy(void* to, const void* from, int64_t bytes) = 0;
  virtual absl::Status Gather(const ResidentGather& gather) = 0;
  virtual absl::Status Launch(const Combine& combine) = 0;
  virtual absl::Status Call(std::function<void()> work) = 0;

  // The event must be of this stream's device.
  virtual absl::Status Record(Event& event) = 0;
  // Later work waits for what the event stands for now. The caller does not.
  virtual absl::Status Wait(const Event& event) = 0;

  virtual absl::Status Synchronize() = 0;
  // Whether its work is going into a CUDA graph, and not running.
  virtual absl::StatusOr<bool> IsCapturing() const = 0;
  virtual CUstream_st* handle() const = 0;
};

// Times a stream's work on the device.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual absl::Status Start(Stream& stream) = 0;
  virtual absl::Status Stop(Stream& stream) = 0;
  // Once the stream has got past both.
  virtual absl::StatusOr<std::chrono::nanoseconds> Read() const = 0;
};

// Outlives all that it makes.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  bool is_host() const { return info().ordinal < 0; }
  // Tells it from the machine's other devices, in any process.
  virtual std::string bus_id() const = 0;
  // The NUMA node that its pinned memory comes from, if the system says.
  virtual std::optional<int> numa_node() const = 0;
  virtual absl::StatusOr<int64_t> FreeMemory() = 0;

  virtual absl::StatusOr<Buffer> Allocate(int64_t bytes) = 0;
  // Host memory that streams can copy from, near this device.
  virtual absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) = 0;

  virtual absl::StatusOr<std::unique_ptr<Stream>> CreateStream() = 0;
  // Uses a stream that the trainer keeps. FailedPrecondition means that it is
  // being captured.
  virtual absl::StatusOr<std::unique_ptr<Stream>> Borrow(
      CUstream_st* stream) = 0;
  virtual absl::StatusOr<std::unique_ptr<Event>> CreateEvent() = 0;
  virtual absl::StatusOr<std::unique_ptr<Timer>> CreateTimer() = 0;

  // Copies device memory that is complete to any host memory, and waits.
  virtual absl::Status ReadBack(void* to, const void* from, int64_t bytes) = 0;

  // Calls `code` with this device current: a library, or a kernel's launch.
  virtual absl::Status RunOn(absl::FunctionRef<absl::Status()> code) = 0;
  // Whether a launch of this thread has been refused; see
  // CudaApi::GetLastError.
  virtual absl::Status TakeLaunchError(GetLastErrorFunction* trainers) = 0;

  // Readies a thread of our own for making calls.
  virtual absl::Status AttachThread() = 0;

  virtual absl::StatusOr<std::shared_ptr<NcclApi>> LoadNccl() = 0;
  // The runtime under it, or null on the host. Call it within RunOn.
  virtual CudaApi* cuda_api() = 0;

  // Held while GPU or pinned memory is allocated or freed. Those calls may wait
  // for all kernels and block other threads' launches, so they would deadlock
  // if they came between the launches of one collective on two GPUs. All Device
  // objects of one GPU share it.
  virtual Mutex& memory_mutex() = 0;
};

using DevicePtr = std::shared_ptr<Device>;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_DEVICE_H_
