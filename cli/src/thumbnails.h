// A batch of images, in any layout and dtype, as pictures for a screen.

#ifndef MIRRORFEED_CLI_THUMBNAILS_H_
#define MIRRORFEED_CLI_THUMBNAILS_H_

#include <cstdint>
#include <limits>
#include <optional>

#include "absl/status/statusor.h"
#include "cli/src/contact_sheet.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::cli {

struct ImageLayout {
  // None unless it is real numbers in [N, H, W], [N, H, W, C] or [N, C, H, W],
  // with 1, 3 or 4 channels.
  static std::optional<ImageLayout> Of(const TensorView& batch);

  // Shrunk or enlarged by a whole factor, to be seen at a glance.
  ImageSize thumbnail_size() const;

  ImageSize size;
  int64_t channels = 1;
  bool channels_first = false;
};

// The values that are drawn black and white.
struct ValueRange {
  // Widens it to the finite values of `image`.
  void Include(const Tensor& image);

  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
};

// One image of the batch, as float32.
absl::StatusOr<Tensor> ImageOf(const Tensor& batch, int64_t row);

// Alpha is left out. A value that is not finite gives a magenta pixel.
Picture Thumbnail(const Tensor& image, const ImageLayout& layout,
                  ValueRange range);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_THUMBNAILS_H_
