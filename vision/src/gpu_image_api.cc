#include "vision/src/gpu_image_api.h"

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<GpuImageApi*> GpuImageApiOf(Device& device) {
  if (device.is_host())
    return FailedPrecondition("the replicas are on the host");
  if (auto* const own = dynamic_cast<GpuImageApi*>(device.cuda_api()))
    return own;
  return NvjpegImageApi();
}

absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateJpegDecoder(Device& device) {
  MF_ASSIGN_OR_RETURN(GpuImageApi* const api, GpuImageApiOf(device));
  return api->CreateJpegDecoder(
      {.on_device = [&device](int64_t bytes) { return device.Allocate(bytes); },
       .pinned =
           [&device](int64_t bytes) { return device.AllocatePinned(bytes); }});
}

}  // namespace mirrorfeed::internal
