#ifndef MIRRORFEED_VISION_IMAGE_READER_H_
#define MIRRORFEED_VISION_IMAGE_READER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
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

  // As EXIF numbers them: from 1, which is upright, to 8.
  virtual int orientation() const { return 1; }

  // A power of two.
  virtual int largest_reduction() const { return 1; }

  // Whether it is a whole JPEG file of the plain kind that any nvJPEG takes.
  virtual bool is_baseline_jpeg() const { return false; }

  // Only one of the three Read methods may be called, and only once.

  // Returns that part's uint8 pixels, which are those of the whole image.
  virtual absl::StatusOr<Pixels> Read(const ImagePart& part, int channels,
                                      Scratch& scratch) = 0;

  // The same in uint16, in which white is 65,535 for a file of any depth.
  virtual absl::StatusOr<Pixels> ReadWide(const ImagePart& part, int channels,
                                          Scratch& scratch);

  // Writes each pixel's index in the palette, or its grey level as stored, to
  // what `room` returns. A file that has neither is refused before that call.
  virtual absl::Status ReadMask(absl::FunctionRef<uint16_t*()> room,
                                Scratch& scratch) = 0;
};

// Goes by the content, and refuses an image that is past the limit.
absl::StatusOr<std::unique_ptr<ImageReader>> OpenImage(std::string_view file);

absl::StatusOr<std::unique_ptr<ImageReader>> OpenJpeg(std::string_view file);
absl::StatusOr<std::unique_ptr<ImageReader>> OpenPng(std::string_view file);
absl::StatusOr<std::unique_ptr<ImageReader>> OpenBmp(std::string_view file);
absl::StatusOr<std::unique_ptr<ImageReader>> OpenGif(std::string_view file);
absl::StatusOr<std::unique_ptr<ImageReader>> OpenTiff(std::string_view file);
absl::StatusOr<std::unique_ptr<ImageReader>> OpenWebp(std::string_view file);

// Why an image of that format is no mask.
absl::Status LossyMask(std::string_view format);
absl::Status ColorMaskError(std::string_view format);

// `exif` may start with "Exif". As in viewers, damaged data counts as upright.
int OrientationIn(std::string_view exif);

// `stored`, turned as its EXIF data says.
std::unique_ptr<ImageReader> ApplyExifOrientation(
    std::unique_ptr<ImageReader> stored);

// Decodes what `framing` needs, in the dtype of `options`, and makes it refer
// to the pixels that are returned.
absl::StatusOr<Pixels> ReadFramed(ImageReader& reader,
                                  const fn::DecodeOptions& options,
                                  Framing& framing, Scratch& scratch);

// BT.601, as libjpeg has it.
template <typename T = uint8_t>
constexpr T Luma(uint32_t red, uint32_t green, uint32_t blue) {
  return static_cast<T>((19595 * red + 38470 * green + 7471 * blue + 32768) >>
                        16);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_IMAGE_READER_H_
