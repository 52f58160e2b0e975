#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/fuzz/checks.h"
#include "tests/fuzz/parsers.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::test {
namespace {

// Headers that claim many pixels would only slow the search.
bool CheckImage(std::string_view bytes) {
  const auto reader = internal::OpenImage(bytes);
  if (!reader.ok()) return false;
  if (const auto [height, width] = (*reader)->size();
      height * width > 1 << 20) {
    return false;
  }
  const auto channels = std::array{3, 1, 4}[bytes.size() % 3];
  const Dataset file = FromTensorSlices(
      {{"image", Tensor::Own(std::vector{std::string(bytes)}, {1})}});
  const bool is_mask = Evaluates(file.Map(fn::DecodeMask()));
  const DType dtype = bytes.size() % 2 == 0 ? DType::kUInt8 : DType::kUInt16;
  const bool is_image = Evaluates(
      file.Map(fn::DecodeImage({.channels = channels,
                                .exif_orientation = true,
                                .reduced_scale = true,
                                .dtype = dtype}))
          .Map(fn::RandomResizedCrop({3, 2}, {.seed = std::ssize(bytes)})));
  return is_image || is_mask;
}

#ifdef MIRRORFEED_HAS_MODULES
// A file that claims a low rate would be resampled to a great length.
bool CheckAudio(std::string_view bytes) {
  const std::vector<char> exact(bytes.begin(), bytes.end());
  const std::array views = {std::string_view(exact.data(), exact.size())};
  return Evaluates(
      FromTensorSlices({{"audio", Tensor::Borrow(views, {1})}})
          .Map(fn::DecodeAudio(
              8000, {.resample = false,
                     .allow_unknown_length = bytes.size() % 2 == 0})));
}
#endif

}  // namespace

std::vector<Parser> MediaParsers() {
  return {
      {"jpeg",
       [] {
         return BothContents("seeds/*.jpg", {"rgb4*.jpg", "cmyk.jpg",
                                             "grey.jpg", "progressive.jpg"});
       },
       CheckImage},
      {"png",
       [] {
         return BothContents("seeds/*.png",
                             {"grey*.png", "rgb*.png", "palette.png"});
       },
       CheckImage},
      {"png_samples",
       [] { return Contents(MIRRORFEED_FIXTURES, "images/*.png"); },
       CheckImage},
      {"bmp", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.bmp"); },
       CheckImage},
#ifdef MIRRORFEED_HAS_MODULES
      {"gif", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.gif"); },
       CheckImage},
      {"tiff", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.tiff"); },
       CheckImage},
      {"webp", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.webp"); },
       CheckImage},
      {"audio", [] { return Contents(MIRRORFEED_FIXTURES, "seeds/audio-*"); },
       CheckAudio},
#endif
  };
}

}  // namespace mirrorfeed::test
