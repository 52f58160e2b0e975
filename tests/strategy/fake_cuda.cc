// The fake's devices, memory, counters and faults. Its streams, events and
// their work are in fake_cuda_work.cc.

#include "tests/strategy/fake_cuda.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "tests/strategy/fake_nccl.h"

namespace mirrorfeed::test {
namespace {

using Call = FakeCuda::Call;

constexpr int kNoContext = -1;
thread_local int current_context = kNoContext;
thread_local bool has_relaxed_capture_mode = false;

bool EndsACapture(Call call) {
  return call == Call::kMalloc || call == Call::kFree ||
         call == Call::kHostRegister || call == Call::kHostUnregister ||
         call == Call::kStreamSynchronize || call == Call::kEventSynchronize ||
         call == Call::kMemcpyToHost;
}

}  // namespace

FakeCuda::FakeCuda() : nccl_(std::make_shared<FakeNccl>(*this)) {
  current_context = kNoContext;
  has_relaxed_capture_mode = false;
  for (int device = 0; device < kDevices; ++device) {
    default_streams_[device] = lazy_.Create(device);
  }
}

void FakeCuda::SetNumaNode(int device, int node) {
  const Lock lock(mutex_);
  numa_nodes_.at(device) = node;
}

void FakeCuda::FailOnce(Call call, int64_t good_calls, absl::Status error) {
  const Lock lock(mutex_);
  faults_[call] = {calls_[call] + good_calls, std::move(error)};
}

void FakeCuda::FailForGood(absl::Status error) {
  const Lock lock(mutex_);
  lasting_failure_ = std::move(error);
}

void FakeCuda::LimitMemory(int64_t bytes) {
  const Lock lock(mutex_);
  memory_limit_ = bytes;
}

void FakeCuda::SetCapturing(bool capturing) {
  const Lock lock(mutex_);
  is_capturing_ = capturing;
}

void FakeCuda::SetCaptured(CUstream_st* stream, bool is_captured) {
  const Lock lock(mutex_);
  if (is_captured) {
    captured_.insert(stream);
  } else {
    captured_.erase(stream);
  }
}

std::vector<std::string> FakeCuda::TakeViolations() {
  const Lock lock(mutex_);
  return std::exchange(violations_, {});
}

int64_t FakeCuda::calls(Call call) const {
  const Lock lock(mutex_);
  const auto found = calls_.find(call);
  return found == calls_.end() ? 0 : found->second;
}

int64_t FakeCuda::allocations() const {
  return calls(Call::kMalloc) + calls(Call::kFree) +
         calls(Call::kHostRegister) + calls(Call::kHostUnregister) +
         calls(Call::kStreamCreate) + calls(Call::kEventCreate);
}

int64_t FakeCuda::wide_waits() const {
  return calls(Call::kStreamSynchronize) + calls(Call::kMemcpyToHost) +
         calls(Call::kFree) + calls(Call::kHostUnregister);
}

int64_t FakeCuda::device_bytes() const {
  const Lock lock(mutex_);
  int64_t bytes = 0;
  for (int device = 0; device < kDevices; ++device) bytes += BytesIn(device);
  return bytes;
}

int64_t FakeCuda::pinned_bytes() const {
  const Lock lock(mutex_);
  return BytesIn(kPinned);
}

int64_t FakeCuda::live_objects() const {
  const Lock lock(mutex_);
  return std::ssize(memory_) + std::ssize(streams_) + std::ssize(events_) +
         std::ssize(nccl_->comms_);
}

std::set<int> FakeCuda::contexts() const {
  const Lock lock(mutex_);
  return contexts_;
}

absl::StatusOr<int> FakeCuda::GetDeviceCount() {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kGetDeviceCount));
  if (driver_version_ < kRuntimeVersion)
    return absl::NotFoundError("cudaErrorInsufficientDriver");
  return kDevices;
}

absl::StatusOr<internal::CudaDeviceProperties> FakeCuda::GetDeviceProperties(
    int device) {
  const Lock lock(mutex_);
  if (device < 0 || device >= kDevices) return Violate("no such device");
  return internal::CudaDeviceProperties{
      .model = "Double",
      .memory_bytes = kDeviceBytes,
      .pci_bus_id = internal::Concat("double:", device),
      .numa_node = numa_nodes_[device]};
}

absl::StatusOr<int> FakeCuda::GetDevice() {
  return std::max(current_context, 0);
}

absl::Status FakeCuda::SetDevice(int device) {
  const Lock lock(mutex_);
  if (device < 0 || device >= kDevices) return Violate("no such device");
  contexts_.insert(current_context = device);
  return absl::OkStatus();
}

// A context's handle is one more than its device.
absl::StatusOr<CUctx_st*> FakeCuda::PrimaryCtxRetain(int device) {
  const Lock lock(mutex_);
  contexts_.insert(device);
  return reinterpret_cast<CUctx_st*>(intptr_t{device} + 1);
}

absl::StatusOr<CUctx_st*> FakeCuda::CtxGetCurrent() {
  return reinterpret_cast<CUctx_st*>(intptr_t{current_context} + 1);
}

absl::Status FakeCuda::CtxSetCurrent(CUctx_st* context) {
  current_context = static_cast<int>(reinterpret_cast<intptr_t>(context) - 1);
  return absl::OkStatus();
}

absl::Status FakeCuda::GetLastError(
    internal::GetLastErrorFunction* /*trainers*/) {
  const Lock lock(mutex_);
  return Enter(Call::kGetLastError);
}

absl::Status FakeCuda::RelaxStreamCaptureMode() {
  has_relaxed_capture_mode = true;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> FakeCuda::MemGetFree() {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kMemGetFree));
  return kDeviceBytes - BytesIn(current_context);
}

absl::StatusOr<void*> FakeCuda::Malloc(int64_t bytes) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kMalloc));
  if (bytes > memory_limit_ - BytesIn(current_context)) {
    return absl::ResourceExhaustedError("cudaMalloc: out of memory");
  }
  MF_ASSIGN_OR_RETURN(internal::Buffer storage, internal::AllocateHost(bytes));
  // So that padding which nobody wrote cannot pass for zeros. Only the start,
  // to keep large rings cheap.
  std::memset(storage.data(), 0xCD, std::min<int64_t>(bytes, 1 << 18));
  void* const data = storage.data();
  memory_[reinterpret_cast<intptr_t>(data)] = {current_context, bytes,
                                               std::move(storage)};
  return data;
}

absl::Status FakeCuda::Free(void* memory) {
  return Forget(Call::kFree, memory);
}

absl::Status FakeCuda::HostRegister(void* memory, int64_t bytes) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kHostRegister));
  if (bytes <= 0 || PlaceOf(memory, 1) != kPageable) {
    return Violate("pinning memory that is empty or not pageable");
  }
  memory_[reinterpret_cast<intptr_t>(memory)] = {kPinned, bytes};
  return absl::OkStatus();
}

absl::Status FakeCuda::HostUnregister(void* memory) {
  return Forget(Call::kHostUnregister, memory);
}

absl::StatusOr<std::shared_ptr<internal::NcclApi>> FakeCuda::LoadNccl() {
  const Lock lock(mutex_);
  if (nccl_->is_missing_)
    return absl::FailedPreconditionError("NCCL is missing");
  return nccl_;
}

absl::Status FakeCuda::Enter(Call call) {
  const int64_t number = calls_[call]++;
  if (call != Call::kGetDeviceCount && call != Call::kGetLastError)
    InitializeThread();
  if (is_capturing_ && EndsACapture(call) && !has_relaxed_capture_mode) {
    return Violate("an allocation or a wait broke a graph capture");
  }
  const auto fault = faults_.find(call);
  if (fault != faults_.end() && fault->second.at_call == number) {
    return fault->second.error;
  }
  return lasting_failure_;
}

absl::Status FakeCuda::Violate(std::string what) {
  return absl::InternalError(violations_.emplace_back(std::move(what)));
}

void FakeCuda::InitializeThread() {
  contexts_.insert(current_context = *GetDevice());
}

int FakeCuda::PlaceOf(const void* data, int64_t bytes) const {
  const auto address = reinterpret_cast<intptr_t>(data);
  const auto after = memory_.upper_bound(address);
  if (after == memory_.begin()) return kPageable;
  const auto& [start, memory] = *std::prev(after);
  return address + bytes <= start + memory.bytes ? memory.place : kPageable;
}

int64_t FakeCuda::BytesIn(int place) const {
  int64_t bytes = 0;
  for (const auto& [start, memory] : memory_) {
    if (memory.place == place) bytes += memory.bytes;
  }
  return bytes;
}

// The memory goes even if the call fails, so that what is left is a leak.
absl::Status FakeCuda::Forget(Call call, void* memory) {
  Lock lock(mutex_);
  absl::Status status = Enter(call);
  const auto found = memory_.find(reinterpret_cast<intptr_t>(memory));
  if (found == memory_.end() ||
      (found->second.place == kPinned) != (call == Call::kHostUnregister)) {
    return Violate("releasing memory that was not allocated that way");
  }
  if (lazy_.IsInUse(memory, found->second.bytes)) {
    status = Violate("memory was released before the work that uses it ran");
    lazy_.FinishAll(lock);
  }
  memory_.erase(found);
  // It waits for the device, and meanwhile keeps other threads from launching.
  if (nccl_->IsHalfLaunched(current_context))
    return Violate("a free between two ranks' launches would deadlock");
  lazy_.FinishDevice(current_context, lock);
  return status;
}

}  // namespace mirrorfeed::test
