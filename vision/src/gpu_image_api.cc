#include "vision/src/gpu_image_api.h"

#include "base/interface/errors.h"
#include "devices/interface/cuda_api.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

#ifdef MIRRORFEED_HAS_IMAGE_KERNEL
namespace {

class RealImageApi final : public GpuImageApi {
 public:
  absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateJpegDecoder(
      const JpegMemory& memory) override {
    return CreateNvjpegDecoder(memory);
  }

  absl::Status LaunchImages(const ImageBatch& batch,
                            CUstream_st* stream) override {
    return CheckLaunch("the image kernel", LaunchImageBatch(batch, stream));
  }
};

}  // namespace
#endif

absl::StatusOr<GpuImageApi*> GpuImageApiOf(Device& device) {
  if (device.is_host())
    return FailedPrecondition("the replicas are on the host");
  if (auto* const own = dynamic_cast<GpuImageApi*>(device.cuda_api()))
    return own;
#ifdef MIRRORFEED_HAS_IMAGE_KERNEL
  // Never destroyed, since a feed may be static too.
  static auto* const real = new RealImageApi();
  return real;
#else
  return FailedPrecondition("mirrorfeed was built without CUDA");
#endif
}

absl::StatusOr<std::unique_ptr<JpegDecoder>> CreateJpegDecoder(Device& device) {
  MF_ASSIGN_OR_RETURN(GpuImageApi* const api, GpuImageApiOf(device));
  return api->CreateJpegDecoder(
      {.on_device = [&device](int64_t bytes) { return device.Allocate(bytes); },
       .pinned =
           [&device](int64_t bytes) { return device.AllocatePinned(bytes); }});
}

}  // namespace mirrorfeed::internal
