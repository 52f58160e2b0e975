#ifndef MIRRORFEED_VISION_MODULE_IMAGE_API_H_
#define MIRRORFEED_VISION_MODULE_IMAGE_API_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "vision/src/image_abi.h"

namespace mirrorfeed::internal {

// No status and no exception may leave a module.
template <typename Function>
int ServeImageCall(MirrorfeedImageError& error, const Function& function) {
  const absl::Status status = CatchExceptions(function);
  const size_t size =
      status.message().copy(error.message, sizeof(error.message) - 1);
  error.message[size] = '\0';
  return static_cast<int>(status.code());
}

// A module's table. A `File` is made from a file's bytes, and has
//
//   absl::Status Open(int64_t max_pixels, MirrorfeedImageHeader& header);
//   absl::Status Decode(uint8_t* samples, uint8_t* work);
template <typename File>
inline constexpr MirrorfeedImageApi kImageApi = {
    .open =
        [](const char* bytes, size_t size, int64_t max_pixels, void** image,
           MirrorfeedImageHeader* header, MirrorfeedImageError* error) {
          return ServeImageCall(*error, [&] {
            auto file = std::make_unique<File>(std::string_view(bytes, size));
            absl::Status status = file->Open(max_pixels, *header);
            if (status.ok()) *image = file.release();
            return status;
          });
        },
    .decode =
        [](void* image, uint8_t* samples, uint8_t* work,
           MirrorfeedImageError* error) {
          return ServeImageCall(*error, [&] {
            return static_cast<File*>(image)->Decode(samples, work);
          });
        },
    .close = [](void* image) { delete static_cast<File*>(image); }};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_MODULE_IMAGE_API_H_
