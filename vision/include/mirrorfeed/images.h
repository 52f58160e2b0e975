// Images: a source of files in class folders, and the functions that decode and
// augment them. Any thread may call these.
//
// An image is [height, width, channels]. Each function takes one image, before
// any batch, from the field "image" unless there is only one or another is
// named. Neighbouring functions run as one, along with a Normalize or Cast and
// a Transpose({2, 0, 1}) after them. docs/images.md has the details.

#ifndef MIRRORFEED_IMAGES_H_
#define MIRRORFEED_IMAGES_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/function.h"

namespace mirrorfeed {

// The string field "image", a file's bytes, and the int64 field "label": the
// place of its class among ImageClasses. The call lists the files, and each is
// read when it is needed.
Dataset ImageFolder(const std::filesystem::path& path);

// The folders within `path` that are not hidden, sorted bytewise.
absl::StatusOr<std::vector<std::string>> ImageClasses(
    const std::filesystem::path& path);

struct ImageSize {
  int64_t height = 0;
  int64_t width = 0;
};

enum class ImageDecoder : uint8_t {
  kCpu,
  // nvJPEG, whose pixels differ slightly. Where the plan cannot use it, the CPU
  // decodes, and Plan::warnings says why.
  kGpu,
};

// The axes of an array that is given to a crop, a resize or a flip, and of the
// result. Without one, it must be plainly one image: [height, width, channels],
// with 1, 3 or 4 channels, and no batch.
enum class ImageLayout : uint8_t { kHwc, kChw, kHw };

namespace fn {

struct DecodeOptions {
  // 1 for grey, 3 for RGB or 4 for RGBA.
  int64_t channels = 3;
  // Turns the image upright, as its EXIF data says.
  bool exif_orientation = false;
  // Lets the CPU decode a JPEG at a half, a quarter or an eighth of its size,
  // where a resize would shrink it further anyway. That changes its pixels.
  bool reduced_scale = false;
  ImageDecoder decoder = ImageDecoder::kCpu;
  // Or kUInt16, which keeps all bits of a 16-bit file. White is then 65,535 in
  // any file.
  DType dtype = DType::kUInt8;
};

// The bytes of a JPEG, PNG, WebP, BMP, GIF or TIFF file to its pixels.
Function DecodeImage(const DecodeOptions& options = {});

// A file's bytes to its stored values, as uint16[height, width, 1]: a palette's
// indices, or grey of any depth. Of several fields, it takes "mask".
Function DecodeMask();

// Bilinear, with half-pixel centres, for uint8, uint16 and float32.
struct ResizeOptions {
  bool antialias = true;
  std::optional<ImageLayout> layout = std::nullopt;
};
Function Resize(ImageSize size, const ResizeOptions& options = {});
// Keeps the proportions, and rounds the longer side down.
Function ResizeShorterSide(int64_t length, const ResizeOptions& options = {});

// An image that is smaller than the crop is an error.
struct CenterCropOptions {
  std::optional<ImageLayout> layout = std::nullopt;
};
Function CenterCrop(ImageSize size, const CenterCropOptions& options = {});

// The draws of these are as those of Function::OnElementRandomly. Without a
// seed, one is drawn.

struct RandomCropOptions {
  std::optional<int64_t> seed = std::nullopt;
  std::optional<ImageLayout> layout = std::nullopt;
};
Function RandomCrop(ImageSize size, const RandomCropOptions& options = {});

// With the arguments and the distribution that torchvision has.
struct RandomResizedCropOptions {
  // The least and the most of the crop's share of the area, and of its width
  // over its height.
  std::array<double, 2> scale = {0.08, 1};
  std::array<double, 2> ratio = {3.0 / 4, 4.0 / 3};
  bool antialias = true;
  std::optional<int64_t> seed = std::nullopt;
  std::optional<ImageLayout> layout = std::nullopt;
};
Function RandomResizedCrop(ImageSize size,
                           const RandomResizedCropOptions& options = {});

// From left to right.
struct RandomFlipOptions {
  double probability = 0.5;
  std::optional<int64_t> seed = std::nullopt;
  std::optional<ImageLayout> layout = std::nullopt;
};
Function RandomFlip(const RandomFlipOptions& options = {});

}  // namespace fn
}  // namespace mirrorfeed

#endif  // MIRRORFEED_IMAGES_H_
