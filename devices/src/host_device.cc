#include "devices/interface/host_device.h"

#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/thread_name.h"

namespace mirrorfeed::internal {
namespace {

// A stream's work and how far it has got. Events share it, and may outlive the
// stream.
class WorkQueue {
 public:
  using Work = std::function<absl::Status()>;

  void Push(Work work) {
    {
      const MutexLock lock(mutex_);
      waiting_.push_back(std::move(work));
      ++queued_;
    }
    has_work_.NotifyOne();
  }

  // Finishes what is queued before it stops.
  void Serve(const std::stop_token& stop) {
    const WakeOnStop wake(stop, mutex_, has_work_);
    while (Work work = Pop(stop)) {
      const absl::Status status = CatchExceptions(work);
      work = nullptr;
      const MutexLock lock(mutex_);
      failure_.Update(status);
      ++finished_;
      progressed_.NotifyAll();
    }
  }

  int64_t queued() const {
    const MutexLock lock(mutex_);
    return queued_;
  }

  bool HasFinished(int64_t count) const {
    const MutexLock lock(mutex_);
    return finished_ >= count;
  }

  // As on a GPU, a failure stays.
  absl::Status AwaitFinished(int64_t count) const {
    const MutexLock lock(mutex_);
    while (finished_ < count) progressed_.Wait(mutex_);
    return Annotate("work on a host stream", failure_);
  }

 private:
  // Null once it is stopped and has no work left.
  Work Pop(const std::stop_token& stop) {
    const MutexLock lock(mutex_);
    while (waiting_.empty()) {
      if (stop.stop_requested()) return nullptr;
      has_work_.Wait(mutex_);
    }
    Work work = std::move(waiting_.front());
    waiting_.pop_front();
    return work;
  }

  mutable Mutex mutex_;
  CondVar has_work_;
  mutable CondVar progressed_;
  std::deque<Work> waiting_ ABSL_GUARDED_BY(mutex_);
  int64_t queued_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t finished_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

struct HostEvent final : Event {
  bool is_known_done() const override {
    return queue == nullptr || queue->HasFinished(count);
  }

  absl::StatusOr<bool> IsDone() const override { return is_known_done(); }

  absl::Status Synchronize() const override {
    return queue == nullptr ? absl::OkStatus() : queue->AwaitFinished(count);
  }

  std::shared_ptr<const WorkQueue> queue;
  int64_t count = 0;
};

class HostStream final : public Stream {
 public:
  absl::Status Copy(void* to, const void* from, int64_t bytes) override {
    return Call([=] { std::memcpy(to, from, bytes); });
  }

  absl::Status Gather(const ResidentGather& gather) override {
    return Call([gather] { RunResidentGather(gather); });
  }

  absl::Status Launch(const Combine& combine) override {
    return Call([combine] { RunCombine(combine); });
  }

  absl::Status Call(std::function<void()> work) override {
    return Push([work = std::move(work)] {
      work();
      return absl::OkStatus();
    });
  }

  absl::Status Record(Event& event) override {
    auto& recorded = static_cast<HostEvent&>(event);
    recorded.queue = queue_;
    recorded.count = queue_->queued();
    return absl::OkStatus();
  }

  absl::Status Wait(const Event& event) override {
    const auto& awaited = static_cast<const HostEvent&>(event);
    if (awaited.is_known_done()) return awaited.Synchronize();
    return Push([awaited] { return awaited.Synchronize(); });
  }

  absl::Status Synchronize() override {
    return queue_->AwaitFinished(queue_->queued());
  }

  bool is_idle() const { return queue_->HasFinished(queue_->queued()); }

  absl::StatusOr<bool> IsCapturing() const override { return false; }
  CUstream_st* handle() const override { return nullptr; }

 private:
  absl::Status Push(WorkQueue::Work work) {
    return CatchExceptions([&] {
      std::call_once(started_, [this] {
        thread_ = std::jthread([queue = queue_](const std::stop_token& stop) {
          NameThisThread(kHostStreamThread);
          queue->Serve(stop);
        });
      });
      queue_->Push(std::move(work));
      return absl::OkStatus();
    });
  }

  const std::shared_ptr<WorkQueue> queue_ = std::make_shared<WorkQueue>();
  std::once_flag started_;
  std::jthread thread_;
};

class HostTimer final : public Timer {
 public:
  absl::Status Start(Stream& stream) override { return RecordTime(stream, 0); }
  absl::Status Stop(Stream& stream) override { return RecordTime(stream, 1); }
  absl::StatusOr<std::chrono::nanoseconds> Read() const override {
    return (*times_)[1] - (*times_)[0];
  }

 private:
  using Times = std::array<std::chrono::steady_clock::time_point, 2>;

  absl::Status RecordTime(Stream& stream, size_t which) {
    const auto record = [times = times_, which] {
      (*times)[which] = std::chrono::steady_clock::now();
    };
    if (!static_cast<HostStream&>(stream).is_idle()) return stream.Call(record);
    // That is not worth waking the stream's thread.
    record();
    return absl::OkStatus();
  }

  const std::shared_ptr<Times> times_ = std::make_shared<Times>();
};

class HostDevice final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  std::string bus_id() const override { return ""; }
  std::optional<int> numa_node() const override { return std::nullopt; }

  absl::StatusOr<int64_t> FreeMemory() override {
    return sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    return AllocateHost(bytes);
  }
  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    return AllocateHost(bytes);
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return std::make_unique<HostStream>();
  }
  absl::StatusOr<std::unique_ptr<Stream>> Borrow(
      CUstream_st* /*stream*/) override {
    return InvalidArgument("CUDA streams were given, but the devices are host");
  }
  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return std::make_unique<HostEvent>();
  }

  absl::StatusOr<std::unique_ptr<Timer>> CreateTimer() override {
    return std::make_unique<HostTimer>();
  }

  absl::Status ReadBack(void* to, const void* from, int64_t bytes) override {
    std::memcpy(to, from, bytes);
    return absl::OkStatus();
  }

  absl::Status RunOn(absl::FunctionRef<absl::Status()> code) override {
    return code();
  }

  absl::Status TakeLaunchError(GetLastErrorFunction* /*trainers*/) override {
    return absl::OkStatus();
  }

  Mutex& memory_mutex() override {
    static Mutex unused;
    return unused;
  }

  absl::Status AttachThread() override { return absl::OkStatus(); }

  CudaApi* cuda_api() override { return nullptr; }

  absl::StatusOr<std::shared_ptr<NcclApi>> LoadNccl() override {
    return InvalidArgument(
        "NCCL communicators need GPUs, but the devices are host");
  }

 private:
  const DeviceInfo info_ = {
      .name = "host",
      .model = "CPU",
      .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
};

}  // namespace

DevicePtr MakeHostDevice() { return std::make_shared<HostDevice>(); }

}  // namespace mirrorfeed::internal
