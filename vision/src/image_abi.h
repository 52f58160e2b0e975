// All that passes between the library and the modules that decode images. Only
// plain data crosses, since the two may have different copies of abseil and of
// the C++ runtime. Any change takes a new version. Each image is for one thread
// at a time, and nothing throws or prints.

#ifndef MIRRORFEED_VISION_IMAGE_ABI_H_
#define MIRRORFEED_VISION_IMAGE_ABI_H_

#include <cstddef>
#include <cstdint>

#include "vision/src/raster_format.h"

extern "C" {

struct MirrorfeedImageHeader {
  mirrorfeed::internal::RasterFormat format;
  // The memory that decoding needs besides the samples, such as for a tile.
  int64_t work_bytes;
  // As EXIF numbers them, or 0 if the header has none.
  int32_t orientation;
  // EXIF data within the file, or none.
  const char* exif;
  size_t exif_size;
};

struct MirrorfeedImageError {
  // It ends with a zero.
  char message[512];
};

// The functions return an absl::StatusCode.
struct MirrorfeedImageApi {
  // Reads the header of a whole file, which outlives the image. The caller
  // holds the image's size to `max_pixels`, and this any part that is larger.
  int (*open)(const char* bytes, size_t size, int64_t max_pixels, void** image,
              MirrorfeedImageHeader* header, MirrorfeedImageError* error);
  // At most once.
  int (*decode)(void* image, uint8_t* samples, uint8_t* work,
                MirrorfeedImageError* error);
  // Null is allowed.
  void (*close)(void* image);
};

inline constexpr int kMirrorfeedImageVersion = 1;

// Each module has one of these, which returns the MirrorfeedImageApi.
const void* mirrorfeed_gif_v1();
const void* mirrorfeed_tiff_v1();
const void* mirrorfeed_webp_v1();

}  // extern "C"

#endif  // MIRRORFEED_VISION_IMAGE_ABI_H_
