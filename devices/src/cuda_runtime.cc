#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "devices/interface/cuda_api.h"
#include "devices/interface/numa.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusCode CodeOf(cudaError_t error) {
  switch (error) {
    case cudaErrorMemoryAllocation:
      return absl::StatusCode::kResourceExhausted;
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
    case cudaErrorStubLibrary:
      return absl::StatusCode::kNotFound;
    default:
      return absl::StatusCode::kInternal;
  }
}

absl::Status Check(std::string_view call, cudaError_t error) {
  if (error == cudaSuccess) return absl::OkStatus();
  // We report it here; the trainer must not find it again as its own.
  cudaGetLastError();
  return {CodeOf(error), Concat(call, ": ", cudaGetErrorString(error), " (",
                                cudaGetErrorName(error), ")")};
}

// The runtime has loaded the driver by the time that it has found a device.
template <typename Signature>
Signature* FindInDriver(const char* name) {
  return reinterpret_cast<Signature*>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), name));
}

// The driver's errors have the numbers of the runtime's.
#define MF_DRIVER(function, ...)                                           \
  [&] {                                                                    \
    static const auto found = FindInDriver<decltype(function)>(#function); \
    return Check(#function, static_cast<cudaError_t>(found(__VA_ARGS__))); \
  }()

class Runtime final : public CudaApi {
 public:
  int DriverVersion() override {
    int version = 0;
    Check("cudaDriverGetVersion", cudaDriverGetVersion(&version)).IgnoreError();
    return version;
  }

  int RuntimeVersion() override { return CUDART_VERSION; }

  absl::StatusOr<int> GetDeviceCount() override {
    int count = 0;
    MF_RETURN_IF_ERROR(Check("cudaGetDeviceCount", cudaGetDeviceCount(&count)));
    return count;
  }

  absl::StatusOr<CudaDeviceProperties> GetDeviceProperties(
      int device) override {
    cudaDeviceProp properties;
    MF_RETURN_IF_ERROR(Check("cudaGetDeviceProperties",
                             cudaGetDeviceProperties(&properties, device)));
    std::array<char, 32> bus_id = {};
    MF_RETURN_IF_ERROR(
        Check("cudaDeviceGetPCIBusId",
              cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), device)));
    return CudaDeviceProperties{
        .model = properties.name,
        .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem),
        .pci_bus_id = bus_id.data(),
        .numa_node = NumaNodeOf(bus_id.data())};
  }

  absl::StatusOr<CUctx_st*> PrimaryCtxRetain(int device) override {
    CUcontext context = nullptr;
    MF_RETURN_IF_ERROR(MF_DRIVER(cuDevicePrimaryCtxRetain, &context, device));
    return context;
  }

  absl::StatusOr<CUctx_st*> CtxGetCurrent() override {
    CUcontext context = nullptr;
    MF_RETURN_IF_ERROR(MF_DRIVER(cuCtxGetCurrent, &context));
    return context;
  }

  absl::Status CtxSetCurrent(CUctx_st* context) override {
    return MF_DRIVER(cuCtxSetCurrent, context);
  }

  absl::Status GetLastError(GetLastErrorFunction* trainers) override {
    const int error = trainers != nullptr ? trainers() : cudaSuccess;
    return Check("a CUDA call or launch failed",
                 error != cudaSuccess ? static_cast<cudaError_t>(error)
                                      : cudaGetLastError());
  }

  absl::Status RelaxStreamCaptureMode() override {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    return Check("cudaThreadExchangeStreamCaptureMode",
                 cudaThreadExchangeStreamCaptureMode(&mode));
  }

  absl::StatusOr<int64_t> MemGetFree() override {
    size_t free = 0;
    size_t total = 0;
    MF_RETURN_IF_ERROR(Check("cudaMemGetInfo", cudaMemGetInfo(&free, &total)));
    return free;
  }

  absl::StatusOr<void*> Malloc(int64_t bytes) override {
    void* memory = nullptr;
    MF_RETURN_IF_ERROR(Check("cudaMalloc", cudaMalloc(&memory, bytes)));
    return memory;
  }

  absl::Status Free(void* memory) override {
    return Check("cudaFree", cudaFree(memory));
  }

  absl::Status HostRegister(void* memory, int64_t bytes) override {
    return Check("cudaHostRegister",
                 cudaHostRegister(memory, bytes, cudaHostRegisterPortable));
  }

  absl::Status HostUnregister(void* memory) override {
    return Check("cudaHostUnregister", cudaHostUnregister(memory));
  }

  absl::StatusOr<CUstream_st*> StreamCreate() override {
    cudaStream_t stream = nullptr;
    MF_RETURN_IF_ERROR(
        Check("cudaStreamCreateWithFlags",
              cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    return stream;
  }

  absl::Status StreamDestroy(CUstream_st* stream) override {
    return Check("cudaStreamDestroy", cudaStreamDestroy(stream));
  }

  absl::Status StreamSynchronize(CUstream_st* stream) override {
    return Check("cudaStreamSynchronize", cudaStreamSynchronize(stream));
  }

  absl::StatusOr<bool> StreamIsCapturing(CUstream_st* stream) override {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    const cudaError_t error = cudaStreamIsCapturing(stream, &status);
    const absl::Status checked = Check("cudaStreamIsCapturing", error);
    // The default stream, while one that it synchronises with is captured.
    if (error == cudaErrorStreamCaptureImplicit) return true;
    MF_RETURN_IF_ERROR(checked);
    return status != cudaStreamCaptureStatusNone;
  }

  absl::Status StreamWaitEvent(CUstream_st* stream,
                               CUevent_st* event) override {
    return Check("cudaStreamWaitEvent", cudaStreamWaitEvent(stream, event));
  }

  absl::StatusOr<CUevent_st*> EventCreate(bool is_timed) override {
    cudaEvent_t event = nullptr;
    MF_RETURN_IF_ERROR(Check(
        "cudaEventCreateWithFlags",
        cudaEventCreateWithFlags(
            &event,
            cudaEventBlockingSync | (is_timed ? 0 : cudaEventDisableTiming))));
    return event;
  }

  absl::Status EventDestroy(CUevent_st* event) override {
    return Check("cudaEventDestroy", cudaEventDestroy(event));
  }

  absl::Status EventRecord(CUevent_st* event, CUstream_st* stream) override {
    return Check("cudaEventRecord", cudaEventRecord(event, stream));
  }

  absl::Status EventSynchronize(CUevent_st* event) override {
    return Check("cudaEventSynchronize", cudaEventSynchronize(event));
  }

  absl::StatusOr<bool> EventQuery(CUevent_st* event) override {
    const cudaError_t state = cudaEventQuery(event);
    if (state == cudaErrorNotReady) return false;
    MF_RETURN_IF_ERROR(Check("cudaEventQuery", state));
    return true;
  }

  absl::StatusOr<float> EventElapsedTime(CUevent_st* start,
                                         CUevent_st* end) override {
    float milliseconds = 0;
    MF_RETURN_IF_ERROR(Check("cudaEventElapsedTime",
                             cudaEventElapsedTime(&milliseconds, start, end)));
    return milliseconds;
  }

  absl::Status MemcpyToHost(void* to, const void* from,
                            int64_t bytes) override {
    return Check("cudaMemcpy",
                 cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost));
  }

  absl::Status MemcpyAsync(void* to, const void* from, int64_t bytes,
                           CUstream_st* stream) override {
    return Check("cudaMemcpyAsync",
                 cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  }

  absl::Status LaunchHostFunc(CUstream_st* stream, void (*function)(void*),
                              void* data) override {
    return Check("cudaLaunchHostFunc",
                 cudaLaunchHostFunc(stream, function, data));
  }

  absl::Status LaunchGather(const ResidentGather& gather,
                            CUstream_st* stream) override {
    return CheckLaunch("the gather kernel",
                       LaunchResidentGather(gather, stream));
  }

  absl::Status LaunchCombine(const Combine& combine,
                             CUstream_st* stream) override {
    return CheckLaunch("the combining kernel",
                       internal::LaunchCombine(combine, stream));
  }

  absl::StatusOr<std::shared_ptr<NcclApi>> LoadNccl() override {
    return LoadNcclLibrary();
  }
};

#undef MF_DRIVER

}  // namespace

absl::Status CheckLaunch(std::string_view kernel, int error) {
  return Check(kernel, static_cast<cudaError_t>(error));
}

std::shared_ptr<CudaApi> CudaRuntime() { return std::make_shared<Runtime>(); }

}  // namespace mirrorfeed::internal
