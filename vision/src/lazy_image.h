#ifndef MIRRORFEED_VISION_SRC_LAZY_IMAGE_H_
#define MIRRORFEED_VISION_SRC_LAZY_IMAGE_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "kernels/interface/border.h"
#include "kernels/interface/framing.h"
#include "kernels/interface/warp.h"
#include "mirrorfeed/images.h"
#include "runtime/interface/tables/scratch.h"
#include "vision/src/image_reader.h"
#include "vision/src/image_writer.h"

namespace mirrorfeed::internal {

// An image that only notes its crops, flips and resizes until its pixels are
// needed. So no pixel is decoded or computed that a later crop would cut off.
// What it is given outlives it.
class LazyImage {
 public:
  LazyImage(ImageReader& reader, const fn::DecodeOptions& options,
            Scratch& scratch);
  // `grid` is not planar.
  LazyImage(const std::byte* values, DType dtype, const PixelGrid& grid,
            Scratch& scratch);

  ImageSize size() const { return {framing_.y.size(), framing_.x.size()}; }
  int64_t channels() const { return channels_; }
  // Null once the file has been decoded.
  const ImageReader* reader() const { return reader_; }
  const Framing& framing() const { return framing_; }

  // `part` lies within the image.
  void Crop(const Rectangle& part);
  void Flip() { framing_.x.mirrored ^= true; }
  absl::Status Resize(ImageSize size, Resampling resampling);

  // `fill` has one value, or one for each channel.
  absl::Status CropWithBorder(const Rectangle& part, Border border,
                              std::span<const double> fill);
  // Only uint8 can be interpolated.
  absl::Status Warp(const Affine& to_source, bool interpolates,
                    std::span<const double> fill);

  // These are for uint8.

  // Its pixels, for the caller to change.
  absl::StatusOr<ByteImage> Edit();
  // Its pixels, and the memory for those that replace them.
  struct Replacement {
    ByteImage before;
    ByteImage after;
  };
  absl::StatusOr<Replacement> Replace(int64_t channels);

  absl::Status Write(const ImageFinish& finish, std::byte* out);

 private:
  struct Memory {
    std::byte* data = nullptr;
    int64_t bytes = 0;
  };

  int64_t pixel_bytes() const { return channels_ * DTypeSize(dtype_); }
  // Applies the framing, and leaves the pixels in `current_`.
  absl::Status Materialize();
  absl::StatusOr<std::byte*> TakeSpare(ImageSize size, int64_t channels);
  // The image is now what has been written to the spare memory.
  void AdoptSpare(ImageSize size, int64_t channels);

  Scratch* scratch_;
  ImageReader* reader_ = nullptr;
  const fn::DecodeOptions* decoding_ = nullptr;
  DType dtype_;
  int64_t channels_;
  Pixels source_;
  Framing framing_;
  // Results go back and forth between these, which keeps them in the cache.
  Memory current_;
  Memory spare_;
  // Of the image in `current_`.
  ImageSize current_size_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_LAZY_IMAGE_H_
