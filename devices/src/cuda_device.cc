#include "devices/interface/cuda_device.h"

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/units.h"
#include "devices/interface/numa.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// The runtime, as seen from one device.
class Context {
 public:
  Context(std::shared_ptr<CudaApi> cuda, int ordinal)
      : cuda_(std::move(cuda)), ordinal_(ordinal) {}

  CudaApi& cuda() const { return *cuda_; }
  std::string name() const { return Concat("cuda:", ordinal_); }

  // The first call makes it, and it then lasts as long as the process.
  absl::StatusOr<CUctx_st*> Primary() const {
    if (CUctx_st* const known = primary_) return known;
    MF_ASSIGN_OR_RETURN(primary_, cuda_->PrimaryCtxRetain(ordinal_));
    return primary_.load();
  }

  // Returns `code()`, called with this device current. A thread that had no
  // context has none afterwards, so none is made on another rank's GPU.
  template <typename Code>
  auto Enter(Code code) const -> decltype(code()) {
    MF_ASSIGN_OR_RETURN(CUctx_st* const own, Primary());
    MF_ASSIGN_OR_RETURN(CUctx_st* const previous, cuda_->CtxGetCurrent());
    if (previous == own) return code();
    MF_RETURN_IF_ERROR(cuda_->CtxSetCurrent(own));
    const absl::Cleanup leave = [&] {
      cuda_->CtxSetCurrent(previous).IgnoreError();
    };
    return code();
  }

  // Makes one runtime call on this device, and names the device in its error.
  template <typename Method, typename... Arguments>
  auto Call(Method method, const Arguments&... arguments) const {
    auto result = Enter([&] { return ((*cuda_).*method)(arguments...); });
    return result.ok() ? result : Annotate(name(), std::move(result));
  }

 private:
  std::shared_ptr<CudaApi> cuda_;
  int ordinal_;
  mutable std::atomic<CUctx_st*> primary_ = nullptr;
};

class CudaEvent final : public Event {
 public:
  CudaEvent(const Context& context, CUevent_st* event)
      : context_(context), event_(event) {}
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override {
    context_.Call(&CudaApi::EventDestroy, event_).IgnoreError();
  }

  absl::Status Synchronize() const override {
    return context_.Call(&CudaApi::EventSynchronize, event_);
  }

  absl::StatusOr<bool> IsDone() const override {
    return context_.Call(&CudaApi::EventQuery, event_);
  }

  static CUevent_st* HandleOf(const Event& event) {
    return static_cast<const CudaEvent&>(event).event_;
  }

 private:
  const Context& context_;
  CUevent_st* event_;
};

class CudaStream final : public Stream {
 public:
  CudaStream(const Context& context, CUstream_st* stream, bool owned)
      : context_(context), stream_(stream), owned_(owned) {}
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override {
    if (!owned_) return;
    // Like a host stream, it finishes its work before it goes.
    context_.Call(&CudaApi::StreamSynchronize, stream_).IgnoreError();
    context_.Call(&CudaApi::StreamDestroy, stream_).IgnoreError();
  }

  absl::Status Copy(void* to, const void* from, int64_t bytes) override {
    return context_.Call(&CudaApi::MemcpyAsync, to, from, bytes, stream_);
  }

  absl::Status Gather(const ResidentGather& gather) override {
    return context_.Call(&CudaApi::LaunchGather, gather, stream_);
  }

  absl::Status Launch(const Combine& combine) override {
    return context_.Call(&CudaApi::LaunchCombine, combine, stream_);
  }

  absl::Status Call(std::function<void()> work) override {
    using Work = std::function<void()>;
    auto owned = std::make_unique<Work>(std::move(work));
    void (*const run_and_delete)(void*) = [](void* data) noexcept {
      (*std::unique_ptr<Work>(static_cast<Work*>(data)))();
    };
    MF_RETURN_IF_ERROR(context_.Call(&CudaApi::LaunchHostFunc, stream_,
                                     run_and_delete, owned.get()));
    std::ignore = owned.release();
    return absl::OkStatus();
  }

  absl::Status Record(Event& event) override {
    return context_.Call(&CudaApi::EventRecord, CudaEvent::HandleOf(event),
                         stream_);
  }

  absl::Status Wait(const Event& event) override {
    return context_.Call(&CudaApi::StreamWaitEvent, stream_,
                         CudaEvent::HandleOf(event));
  }

  absl::Status Synchronize() override {
    return context_.Call(&CudaApi::StreamSynchronize, stream_);
  }

  absl::StatusOr<bool> IsCapturing() const override {
    return context_.Call(&CudaApi::StreamIsCapturing, stream_);
  }

  CUstream_st* handle() const override { return stream_; }

 private:
  const Context& context_;
  CUstream_st* stream_;
  bool owned_;
};

class CudaTimer final : public Timer {
 public:
  CudaTimer(const Context& context, std::unique_ptr<Event> start,
            std::unique_ptr<Event> stop)
      : context_(context), start_(std::move(start)), stop_(std::move(stop)) {}

  absl::Status Start(Stream& stream) override { return stream.Record(*start_); }
  absl::Status Stop(Stream& stream) override { return stream.Record(*stop_); }

  absl::StatusOr<std::chrono::nanoseconds> Read() const override {
    MF_ASSIGN_OR_RETURN(
        const double milliseconds,
        context_.Call(&CudaApi::EventElapsedTime, CudaEvent::HandleOf(*start_),
                      CudaEvent::HandleOf(*stop_)));
    return std::chrono::nanoseconds(static_cast<int64_t>(milliseconds * 1e6));
  }

 private:
  const Context& context_;
  const std::unique_ptr<Event> start_;
  const std::unique_ptr<Event> stop_;
};

// One for each GPU, however many Device objects the process has for it.
class MemoryMutexes {
 public:
  static Mutex& Of(int ordinal) {
    // Never destroyed, since a strategy may be static too.
    static MemoryMutexes& all = *new MemoryMutexes();
    const MutexLock lock(all.mutex_);
    return all.by_ordinal_[ordinal];
  }

 private:
  Mutex mutex_;
  std::map<int, Mutex> by_ordinal_ ABSL_GUARDED_BY(mutex_);
};

class CudaDevice final : public Device {
 public:
  CudaDevice(std::shared_ptr<CudaApi> cuda, int ordinal,
             const CudaDeviceProperties& properties)
      : context_(std::move(cuda), ordinal),
        info_{.name = context_.name(),
              .ordinal = ordinal,
              .model = properties.model,
              .memory_bytes = properties.memory_bytes},
        bus_id_(properties.pci_bus_id),
        numa_node_(properties.numa_node) {}

  const DeviceInfo& info() const override { return info_; }
  std::string bus_id() const override { return bus_id_; }
  std::optional<int> numa_node() const override { return numa_node_; }

  absl::StatusOr<int64_t> FreeMemory() override {
    return context_.Call(&CudaApi::MemGetFree);
  }

  absl::StatusOr<Buffer> Allocate(int64_t bytes) override {
    MF_ASSIGN_OR_RETURN(void* const memory,
                        Annotate(Concat("cannot allocate ", FormatBytes(bytes)),
                                 CallForMemory(&CudaApi::Malloc, bytes)));
    return Buffer(static_cast<std::byte*>(memory), bytes,
                  [this](std::byte* data) {
                    CallForMemory(&CudaApi::Free, data).IgnoreError();
                  });
  }

  // Our own pages, because cudaHostAlloc takes no node, and no huge pages.
  absl::StatusOr<Buffer> AllocatePinned(int64_t bytes) override {
    MF_ASSIGN_OR_RETURN(Buffer allocated, AllocatePages(bytes));
    auto pages = std::make_shared<const Buffer>(std::move(allocated));
    if (numa_node_) PreferNumaNode(*pages, *numa_node_);
    MF_RETURN_IF_ERROR(
        Annotate(Concat("cannot pin ", FormatBytes(bytes)),
                 CallForMemory(&CudaApi::HostRegister, pages->data(), bytes)));
    return Buffer(pages->data(), bytes, [this, pages](std::byte* data) {
      CallForMemory(&CudaApi::HostUnregister, data).IgnoreError();
    });
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    MF_ASSIGN_OR_RETURN(CUstream_st* const stream,
                        context_.Call(&CudaApi::StreamCreate));
    return std::make_unique<CudaStream>(context_, stream, /*owned=*/true);
  }

  absl::StatusOr<std::unique_ptr<Stream>> Borrow(CUstream_st* stream) override {
    // It would mean another stream on each thread that releases a step.
    constexpr uintptr_t kPerThreadStream = 0x2;
    if (reinterpret_cast<uintptr_t>(stream) == kPerThreadStream) {
      return InvalidArgument(
          "cudaStreamPerThread cannot be a replica's stream");
    }
    auto borrowed = std::make_unique<CudaStream>(context_, stream, false);
    // The probe must stay out of a graph. It reports a stream that is invalid.
    if (borrowed->IsCapturing().value_or(false)) {
      return FailedPrecondition("the stream is being captured into a graph");
    }
    // Recording fails if the stream belongs to another device.
    MF_ASSIGN_OR_RETURN(const std::unique_ptr<Event> probe, CreateEvent());
    if (const absl::Status status = borrowed->Record(*probe); !status.ok()) {
      return InvalidArgument("the stream is not one of ", info_.name, " (",
                             status.message(), ")");
    }
    return borrowed;
  }

  absl::StatusOr<std::unique_ptr<Event>> CreateEvent() override {
    return MakeEvent(/*is_timed=*/false);
  }

  absl::StatusOr<std::unique_ptr<Timer>> CreateTimer() override {
    MF_ASSIGN_OR_RETURN(auto start, MakeEvent(/*is_timed=*/true));
    MF_ASSIGN_OR_RETURN(auto stop, MakeEvent(/*is_timed=*/true));
    return std::make_unique<CudaTimer>(context_, std::move(start),
                                       std::move(stop));
  }

  absl::Status ReadBack(void* to, const void* from, int64_t bytes) override {
    return context_.Call(&CudaApi::MemcpyToHost, to, from, bytes);
  }

  absl::Status RunOn(absl::FunctionRef<absl::Status()> code) override {
    return context_.Enter(code);
  }

  absl::Status TakeLaunchError(GetLastErrorFunction* trainers) override {
    return context_.cuda().GetLastError(trainers);
  }

  // While a trainer captures a graph, CUDA refuses other threads' waits and
  // allocations, and ends the capture, unless those threads opt out.
  absl::Status AttachThread() override {
    MF_ASSIGN_OR_RETURN(CUctx_st* const own, context_.Primary());
    MF_RETURN_IF_ERROR(context_.cuda().CtxSetCurrent(own));
    return context_.cuda().RelaxStreamCaptureMode();
  }

  CudaApi* cuda_api() override { return &context_.cuda(); }

  Mutex& memory_mutex() override { return memory_mutex_; }

  absl::StatusOr<std::shared_ptr<NcclApi>> LoadNccl() override {
    return context_.cuda().LoadNccl();
  }

 private:
  template <typename Method, typename... Arguments>
  std::invoke_result_t<Method, CudaApi&, Arguments...> CallForMemory(
      Method method, const Arguments&... arguments) {
    const MutexLock lock(memory_mutex_);
    return context_.Call(method, arguments...);
  }

  absl::StatusOr<std::unique_ptr<Event>> MakeEvent(bool is_timed) {
    MF_ASSIGN_OR_RETURN(CUevent_st* const event,
                        context_.Call(&CudaApi::EventCreate, is_timed));
    return std::make_unique<CudaEvent>(context_, event);
  }

  const Context context_;
  const DeviceInfo info_;
  const std::string bus_id_;
  const std::optional<int> numa_node_;
  Mutex& memory_mutex_ = MemoryMutexes::Of(info_.ordinal);
};

}  // namespace

absl::StatusOr<DevicePtr> MakeCudaDevice(std::shared_ptr<CudaApi> cuda,
                                         int ordinal) {
  MF_ASSIGN_OR_RETURN(const CudaDeviceProperties properties,
                      cuda->GetDeviceProperties(ordinal));
  return std::make_shared<CudaDevice>(std::move(cuda), ordinal, properties);
}

}  // namespace mirrorfeed::internal
