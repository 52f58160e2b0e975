#include "bench/src/synthetic_jpeg.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

// It needs <cstdio> first.
#include <jpeglib.h>

#include "bench/src/data_files.h"
#include "bench/src/photographs.h"

namespace mirrorfeed::bench {
namespace {

constexpr int kJpegWidth = 500;
constexpr int kJpegHeight = 375;
constexpr int kJpegQuality = 95;

using Plane = std::vector<float>;

// Adds random values up to `amplitude`, `spacing` pixels apart, with linear
// interpolation between them.
void AddOctave(uint64_t seed, int spacing, float amplitude, Plane& plane) {
  const int columns = kJpegWidth / spacing + 2;
  const int rows = kJpegHeight / spacing + 2;
  std::vector<float> grid(static_cast<size_t>(columns) * rows);
  uint64_t counter = Mix(seed) + (static_cast<uint64_t>(spacing) << 32);
  for (float& value : grid)
    value =
        amplitude * (static_cast<float>(Mix(++counter) >> 40) / 0x1p23F - 1);

  const auto between = [spacing](float a, float b, int position) {
    return a + (b - a) * static_cast<float>(position % spacing) / spacing;
  };
  for (int y = 0; y < kJpegHeight; ++y) {
    const float* const above = &grid[y / spacing * columns];
    const float* const below = above + columns;
    for (int x = 0; x < kJpegWidth; ++x) {
      const int left = x / spacing;
      plane[y * kJpegWidth + x] +=
          between(between(above[left], above[left + 1], x),
                  between(below[left], below[left + 1], x), y);
    }
  }
}

// As in a photograph, there is detail at every scale, and less of it in the
// colour than in the brightness.
std::vector<JSAMPLE> NoisePixels(int64_t file) {
  Plane brightness(kJpegWidth * kJpegHeight, 128);
  Plane colour(kJpegWidth * kJpegHeight, 0);
  for (const int spacing : {64, 16, 4, 1})
    AddOctave(2 * file, spacing, spacing > 4 ? 24 : 16, brightness);
  for (const int spacing : {64, 4}) AddOctave(2 * file + 1, spacing, 6, colour);

  const double tint =
      (file % kFilesPerClass - (kFilesPerClass - 1) / 2.0) * kTintStep;
  std::vector<JSAMPLE> pixels;
  pixels.reserve(3 * brightness.size());
  for (size_t i = 0; i < brightness.size(); ++i) {
    // Red and blue change so that the tint does not. No level is clipped.
    for (const double offset : {1.0 * colour[i], tint, -2.0 * colour[i]})
      pixels.push_back(
          static_cast<JSAMPLE>(std::lrint(brightness[i] + offset)));
  }
  return pixels;
}

}  // namespace

std::string SyntheticJpeg(int64_t file) {
  std::vector<JSAMPLE> pixels = NoisePixels(file);

  // With these constants, libjpeg can fail only for lack of memory. Its default
  // handler then ends the process with a message.
  jpeg_error_mgr errors;
  jpeg_compress_struct encoder;
  encoder.err = jpeg_std_error(&errors);
  jpeg_create_compress(&encoder);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;  // NOLINT(google-runtime-int): libjpeg's type.
  jpeg_mem_dest(&encoder, &bytes, &size);
  encoder.image_width = kJpegWidth;
  encoder.image_height = kJpegHeight;
  encoder.input_components = 3;
  encoder.in_color_space = JCS_RGB;
  jpeg_set_defaults(&encoder);
  jpeg_set_quality(&encoder, kJpegQuality, /*force_baseline=*/TRUE);

  jpeg_start_compress(&encoder, /*write_all_tables=*/TRUE);
  for (int y = 0; y < kJpegHeight; ++y) {
    JSAMPROW row = &pixels[3 * y * kJpegWidth];
    jpeg_write_scanlines(&encoder, &row, 1);
  }
  jpeg_finish_compress(&encoder);
  jpeg_destroy_compress(&encoder);

  const std::unique_ptr<void, decltype(&std::free)> owner(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace mirrorfeed::bench
