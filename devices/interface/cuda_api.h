// The interface through which the devices make every CUDA runtime call and
// kernel launch. Each method is the runtime call of that name, with its rules.
// Tests implement it with a fake that has many devices.

#ifndef MIRRORFEED_DEVICES_CUDA_API_H_
#define MIRRORFEED_DEVICES_CUDA_API_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/nccl_api.h"
#include "kernels/interface/combine.h"
#include "kernels/interface/resident_gather.h"

struct CUctx_st;
struct CUevent_st;
struct CUstream_st;

namespace mirrorfeed::internal {

struct CudaDeviceProperties {
  std::string model;
  int64_t memory_bytes = 0;
  std::string pci_bus_id;  // Such as "0000:3B:00.0".
  std::optional<int> numa_node = std::nullopt;
};

using GetLastErrorFunction = int();

class CudaApi {
 public:
  virtual ~CudaApi() = default;

  // The newest CUDA that the driver runs, or 0 if there is no driver.
  virtual int DriverVersion() = 0;
  virtual int RuntimeVersion() = 0;

  // NotFound if the driver is absent or too old, or has no GPU.
  virtual absl::StatusOr<int> GetDeviceCount() = 0;
  virtual absl::StatusOr<CudaDeviceProperties> GetDeviceProperties(
      int device) = 0;
  // The driver's calls, since cudaSetDevice cannot put a thread back to having
  // no context. The runtime's calls use whichever is current.
  virtual absl::StatusOr<CUctx_st*> PrimaryCtxRetain(int device) = 0;
  virtual absl::StatusOr<CUctx_st*> CtxGetCurrent() = 0;
  virtual absl::Status CtxSetCurrent(CUctx_st* context) = 0;
  // That of this runtime, and of the trainer's unless that is null.
  virtual absl::Status GetLastError(GetLastErrorFunction* trainers) = 0;
  // cudaThreadExchangeStreamCaptureMode, to cudaStreamCaptureModeRelaxed.
  virtual absl::Status RelaxStreamCaptureMode() = 0;

  virtual absl::StatusOr<int64_t> MemGetFree() = 0;
  virtual absl::StatusOr<void*> Malloc(int64_t bytes) = 0;
  virtual absl::Status Free(void* memory) = 0;
  // Portable: pinned for every device.
  virtual absl::Status HostRegister(void* memory, int64_t bytes) = 0;
  virtual absl::Status HostUnregister(void* memory) = 0;

  // Non-blocking: it does not wait for the default stream.
  virtual absl::StatusOr<CUstream_st*> StreamCreate() = 0;
  virtual absl::Status StreamDestroy(CUstream_st* stream) = 0;
  virtual absl::Status StreamSynchronize(CUstream_st* stream) = 0;
  virtual absl::StatusOr<bool> StreamIsCapturing(CUstream_st* stream) = 0;
  virtual absl::Status StreamWaitEvent(CUstream_st* stream,
                                       CUevent_st* event) = 0;

  // With a wait that sleeps.
  virtual absl::StatusOr<CUevent_st*> EventCreate(bool is_timed) = 0;
  virtual absl::Status EventDestroy(CUevent_st* event) = 0;
  virtual absl::Status EventRecord(CUevent_st* event, CUstream_st* stream) = 0;
  virtual absl::Status EventSynchronize(CUevent_st* event) = 0;
  virtual absl::StatusOr<bool> EventQuery(CUevent_st* event) = 0;
  virtual absl::StatusOr<float> EventElapsedTime(CUevent_st* start,
                                                 CUevent_st* end) = 0;

  virtual absl::Status MemcpyToHost(void* to, const void* from,
                                    int64_t bytes) = 0;
  virtual absl::Status MemcpyAsync(void* to, const void* from, int64_t bytes,
                                   CUstream_st* stream) = 0;
  virtual absl::Status LaunchHostFunc(CUstream_st* stream,
                                      void (*function)(void*), void* data) = 0;
  virtual absl::Status LaunchGather(const ResidentGather& gather,
                                    CUstream_st* stream) = 0;
  virtual absl::Status LaunchCombine(const Combine& combine,
                                     CUstream_st* stream) = 0;

  // The NCCL that goes with this runtime.
  virtual absl::StatusOr<std::shared_ptr<NcclApi>> LoadNccl() = 0;
};

// Such as "12.4" for 12040.
inline std::string CudaVersionText(int version) {
  return std::to_string(version / 1000) + "." +
         std::to_string(version % 1000 / 10);
}

// Turns the cudaError_t of a kernel's launch into a status, and clears it.
// Defined only in builds with CUDA.
absl::Status CheckLaunch(std::string_view kernel, int error);

// The real runtime, or null in a build with no toolkit.
std::shared_ptr<CudaApi> CudaRuntime();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_CUDA_API_H_
