#ifndef MIRRORFEED_VISION_IMAGE_READER_H_
#define MIRRORFEED_VISION_IMAGE_READER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/interface/framing.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {

// No image, in a file or made by a function, has more.
inline constexpr int64_t kMaxPixels = int64_t{1} << 27;

absl::Status CheckPixelLimit(ImageSize size);

// A part of an image, at 1 / `reduction` of its size.
struct ImagePart {
  Extent rows;
  Extent columns;
  int reduction = 1;
};

// An image file whose header has been read. Its bytes outlive it. Damage gives
// DataLoss, and nothing is printed.
class ImageReader {
 public:
  virtual ~ImageReader() = default;

  virtual ImageSize size() const = 0;

  // The block of EXIF data, from "Exif" on; or empty.
  virtual std::string exif() const = 0;

  // A power of two.
  virtual int largest_reduction() const { return 1; }

  // Whether it is a whole JPEG file of the plain kind that any nvJPEG takes.
  virtual bool is_baseline_jpeg() const { return false; }

  // Returns that part's uint8 pixels, which are those of the whole image. At
  // most once.
  virtual absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                                      Scratch& scratch) = 0;
};

// Goes by the content, and refuses an image that is past the limit.
absl::StatusOr<std::unique_ptr<ImageReader>> OpenImage(std::string_view file);

absl::StatusOr<std::unique_ptr<ImageReader>> OpenJpeg(std::string_view file);
absl::StatusOr<std::unique_ptr<ImageReader>> OpenPng(std::string_view file);

// `stored`, turned as its EXIF data says.
std::unique_ptr<ImageReader> Upright(std::unique_ptr<ImageReader> stored);

// Decodes what `framing` needs, and makes it refer to the pixels that are
// returned.
absl::StatusOr<Pixels> ReadFramed(ImageReader& reader,
                                  const fn::DecodeOptions& options,
                                  Framing& framing, Scratch& scratch);

// BT.601, as libjpeg has it.
constexpr uint8_t Luma(int red, int green, int blue) {
  return static_cast<uint8_t>(
      (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_READER_H_
