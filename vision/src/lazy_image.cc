#include "vision/src/lazy_image.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

using PixelBytes = absl::InlinedVector<std::byte, 16>;

PixelBytes FilledPixel(std::span<const double> fill, DType dtype,
                       int64_t channels) {
  PixelBytes pixel(channels * DTypeSize(dtype));
  VisitNumeric(dtype, [&]<typename T>(T) {
    for (int64_t c = 0; c < channels; ++c) {
      const T value = Convert<T>(fill[c % fill.size()]);
      std::memcpy(&pixel[c * sizeof(T)], &value, sizeof(T));
    }
  });
  return pixel;
}

bool IsWhole(const AxisFraming& axis, int64_t length) {
  return axis.window.length == length && axis.scaled == length &&
         axis.size() == length && !axis.mirrored;
}

}  // namespace

LazyImage::LazyImage(ImageReader& reader, const fn::DecodeOptions& options,
                     Scratch& scratch)
    : scratch_(&scratch),
      reader_(&reader),
      decoding_(&options),
      dtype_(options.dtype),
      channels_(options.channels),
      framing_(Framing::Whole(reader.size().height, reader.size().width)) {}

LazyImage::LazyImage(const std::byte* values, DType dtype,
                     const PixelGrid& grid, Scratch& scratch)
    : scratch_(&scratch),
      dtype_(dtype),
      channels_(grid.channels),
      source_{values, grid.width * pixel_bytes()},
      framing_(Framing::Whole(grid.height, grid.width)) {}

void LazyImage::Crop(const Rectangle& part) {
  framing_.y.Crop(part.rows.start, part.rows.length);
  framing_.x.Crop(part.columns.start, part.columns.length);
}

absl::Status LazyImage::Resize(ImageSize size, Resampling resampling) {
  // Two resizes round twice, and a flip before one reorders its sums.
  if (framing_.resamples() || framing_.x.mirrored)
    MF_RETURN_IF_ERROR(Materialize());
  framing_.y.Resize(size.height, resampling);
  framing_.x.Resize(size.width, resampling);
  return absl::OkStatus();
}

absl::Status LazyImage::CropWithBorder(const Rectangle& part, Border border,
                                       std::span<const double> fill) {
  MF_RETURN_IF_ERROR(Materialize());
  const ImageSize result = {part.rows.length, part.columns.length};
  MF_ASSIGN_OR_RETURN(std::byte* const out, TakeSpare(result, channels_));
  CopyWithBorder(source_, size().height, size().width, part, border,
                 FilledPixel(fill, dtype_, channels_), out);
  AdoptSpare(result, channels_);
  return absl::OkStatus();
}

absl::Status LazyImage::Warp(const Affine& to_source, bool interpolates,
                             std::span<const double> fill) {
  MF_RETURN_IF_ERROR(Materialize());
  MF_ASSIGN_OR_RETURN(std::byte* const out, TakeSpare(size(), channels_));
  (interpolates ? WarpBilinear : WarpNearest)(
      source_.data, size().height, size().width, to_source,
      FilledPixel(fill, dtype_, channels_), out);
  AdoptSpare(size(), channels_);
  return absl::OkStatus();
}

absl::StatusOr<ByteImage> LazyImage::Edit() {
  MF_RETURN_IF_ERROR(Materialize());
  return ByteImage{reinterpret_cast<uint8_t*>(current_.data),
                   {size().height, size().width, channels_}};
}

absl::StatusOr<LazyImage::Replacement> LazyImage::Replace(int64_t channels) {
  MF_ASSIGN_OR_RETURN(const ByteImage before, Edit());
  MF_RETURN_IF_ERROR(TakeSpare(size(), channels).status());
  AdoptSpare(size(), channels);
  MF_ASSIGN_OR_RETURN(const ByteImage after, Edit());
  return Replacement{before, after};
}

absl::Status LazyImage::Write(const ImageFinish& finish, std::byte* out) {
  if (ImageReader* const reader = std::exchange(reader_, nullptr)) {
    MF_ASSIGN_OR_RETURN(source_,
                        ReadFramed(*reader, *decoding_, framing_, *scratch_));
  }
  return WriteImage(source_, dtype_, channels_, framing_, finish, out,
                    scratch_->pool());
}

absl::Status LazyImage::Materialize() {
  if (IsWhole(framing_.y, current_size_.height) &&
      IsWhole(framing_.x, current_size_.width))
    return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(std::byte* const out, TakeSpare(size(), channels_));
  MF_RETURN_IF_ERROR(Write({}, out));
  AdoptSpare(size(), channels_);
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> LazyImage::TakeSpare(ImageSize size,
                                                int64_t channels) {
  const int64_t bytes = size.height * size.width * channels * DTypeSize(dtype_);
  if (spare_.data == nullptr || spare_.bytes < bytes) {
    MF_ASSIGN_OR_RETURN(spare_.data, scratch_->Take(bytes));
    spare_.bytes = bytes;
  }
  return spare_.data;
}

void LazyImage::AdoptSpare(ImageSize size, int64_t channels) {
  std::swap(current_, spare_);
  current_size_ = size;
  channels_ = channels;
  source_ = {current_.data, size.width * pixel_bytes()};
  framing_ = Framing::Whole(size.height, size.width);
}

}  // namespace mirrorfeed::internal
