// Images: a source of files in class folders, and the functions that decode,
// crop, resize, pad and flip them. augmentation.h has the others. Any thread
// may call these.
//
// An image is [height, width, channels]. Each function takes one image, before
// any batch, from the field "image" unless there is only one or another is
// named. Neighbouring functions run as one, along with a Normalize or Cast and
// a Transpose({2, 0, 1}) after them. docs/reference/images.md has the details.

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

// As Pillow has them.
enum class Interpolation : uint8_t { kBilinear, kBicubic, kNearest };

// A box's four numbers, in pixels: two corners; the top left one and the size;
// or the centre and the size.
enum class BoxFormat : uint8_t { kXyxy, kXywh, kCxcywh };

// The fields that follow an image when its pixels move.
struct Annotations {
  // Each has the image's size, with or without a channel axis. Their values are
  // never interpolated.
  std::vector<std::string> masks = {};
  // Each is [boxes, 4]. A function that cuts pixels off clips them, and drops
  // those of which nothing is left. The result is float32, or stays float64.
  std::vector<std::string> boxes = {};
  // Each has a row for each of the first field's boxes, and loses those that
  // are dropped. It is needed, if only empty, where another field might be one.
  std::optional<std::vector<std::string>> box_labels = std::nullopt;
  BoxFormat box_format = BoxFormat::kXyxy;
  // What masks get where the image is filled, such as the class that the loss
  // ignores.
  double mask_fill = 0;
};

struct Margins {
  static Margins All(int64_t width) { return {width, width, width, width}; }

  int64_t left = 0;
  int64_t top = 0;
  int64_t right = 0;
  int64_t bottom = 0;
};

// kReflect does not repeat the pixel on the edge, and kSymmetric does.
enum class PaddingMode : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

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

// With half-pixel centres. Only uint8, uint16 and float32 are interpolated.
struct ResizeOptions {
  bool antialias = true;
  std::optional<ImageLayout> layout = std::nullopt;
  Interpolation interpolation = Interpolation::kBilinear;
  Annotations annotations = {};
};
Function Resize(ImageSize size, const ResizeOptions& options = {});
// Keeps the proportions, and rounds the longer side down.
Function ResizeShorterSide(int64_t length, const ResizeOptions& options = {});

// An image that is smaller than the crop is an error.
struct CenterCropOptions {
  std::optional<ImageLayout> layout = std::nullopt;
  Annotations annotations = {};
};
Function CenterCrop(ImageSize size, const CenterCropOptions& options = {});

struct PadOptions {
  // One value, or one for each channel.
  std::vector<double> fill = {0};
  PaddingMode padding_mode = PaddingMode::kConstant;
  std::optional<ImageLayout> layout = std::nullopt;
  Annotations annotations = {};
};
Function Pad(Margins padding, const PadOptions& options = {});

// The draws of these are as those of Function::OnElementRandomly. Without a
// seed, one is drawn.

struct RandomCropOptions {
  std::optional<int64_t> seed = std::nullopt;
  std::optional<ImageLayout> layout = std::nullopt;
  // The image is padded first, as by Pad.
  Margins padding = {};
  // If it is still too small, each side gets all that is lacking.
  bool pad_if_needed = false;
  std::vector<double> fill = {0};
  PaddingMode padding_mode = PaddingMode::kConstant;
  Annotations annotations = {};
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
  Interpolation interpolation = Interpolation::kBilinear;
  Annotations annotations = {};
};
Function RandomResizedCrop(ImageSize size,
                           const RandomResizedCropOptions& options = {});

// From left to right.
struct RandomFlipOptions {
  double probability = 0.5;
  std::optional<int64_t> seed = std::nullopt;
  std::optional<ImageLayout> layout = std::nullopt;
  Annotations annotations = {};
};
Function RandomFlip(const RandomFlipOptions& options = {});

}  // namespace fn
}  // namespace mirrorfeed

#endif  // MIRRORFEED_IMAGES_H_
