// The functions of images.h that pipeline files can name.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "config/src/annotation_arguments.h"
#include "config/src/sections.h"

namespace mirrorfeed::internal::config {

using std::optional;

std::vector<Entry<Function>> ImageFunctions() {
  return {
      {"decode_image",
       "Decodes a JPEG, PNG, WebP, BMP, GIF or TIFF file to [height, width, "
       "channels]. `channels` is 1, 3 (the default) or 4, and `dtype` is uint8 "
       "(the default) or uint16. Set `exif_orientation` to turn photos "
       "upright, `reduced_scale` to decode large JPEGs faster at a lower "
       "resolution, and `decoder` to gpu to use nvJPEG.",
       {"channels", "exif_orientation", "reduced_scale", "decoder", "dtype"},
       [](optional<int64_t> channels, optional<bool> upright,
          optional<bool> reduced, optional<ImageDecoder> decoder,
          optional<DType> dtype) {
         return fn::DecodeImage({channels.value_or(3), upright.value_or(false),
                                 reduced.value_or(false),
                                 decoder.value_or(ImageDecoder::kCpu),
                                 dtype.value_or(DType::kUInt8)});
       }},
      {"decode_mask",
       "Decodes a segmentation mask to uint16 [height, width, 1]. The values "
       "are the stored ones: palette indices, or grey levels of any depth.",
       {},
       fn::DecodeMask},
      MovingEntry(
          "resize",
          "Resizes an image to `size`, which is [height, width], or until its "
          "shorter side has the length `shorter_side`. `interpolation` "
          "defaults to bilinear, and `antialias` to true.",
          {"size", "shorter_side", "antialias", "layout", "interpolation"},
          [](const Annotations& annotations, optional<ImageSize> size,
             optional<int64_t> side, optional<bool> antialias,
             optional<ImageLayout> layout,
             optional<Interpolation> interpolation)
              -> absl::StatusOr<Function> {
            if (size.has_value() == side.has_value())
              return InvalidArgument(
                  "resize needs either 'size' or 'shorter_side'");
            const fn::ResizeOptions options = {
                antialias.value_or(true), layout,
                interpolation.value_or(Interpolation::kBilinear), annotations};
            return size ? fn::Resize(*size, options)
                        : fn::ResizeShorterSide(*side, options);
          }),
      MovingEntry("center_crop",
                  "Crops the centre of an image to `size`. A smaller image is "
                  "an error. An odd margin leaves its extra pixel at the end.",
                  {"size", "layout"},
                  [](const Annotations& annotations, ImageSize size,
                     optional<ImageLayout> layout) {
                    return fn::CenterCrop(size, {layout, annotations});
                  }),
      MovingEntry(
          "pad",
          "Pads an image. `padding` is one number, [horizontal, vertical] or "
          "[left, top, right, bottom]. The default `padding_mode`, constant, "
          "writes `fill` (default 0): one value, or one for each channel.",
          {"padding", "fill", "padding_mode", "layout"},
          [](const Annotations& annotations, Margins padding,
             const optional<std::vector<double>>& fill,
             optional<PaddingMode> mode, optional<ImageLayout> layout) {
            return fn::Pad(padding, {fill.value_or(std::vector{0.0}),
                                     mode.value_or(PaddingMode::kConstant),
                                     layout, annotations});
          }),
      MovingEntry(
          "random_crop",
          "Crops an image to `size` at a random place, after padding it like "
          "pad. With `pad_if_needed`, an image that is too small is padded on "
          "both sides by what it lacks, as in torchvision.",
          {"size", "seed", "layout", "padding", "pad_if_needed", "fill",
           "padding_mode"},
          [](const Annotations& annotations, ImageSize size,
             optional<int64_t> seed, optional<ImageLayout> layout,
             optional<Margins> padding, optional<bool> if_needed,
             const optional<std::vector<double>>& fill,
             optional<PaddingMode> mode) {
            return fn::RandomCrop(
                size,
                {seed, layout, padding.value_or(Margins()),
                 if_needed.value_or(false), fill.value_or(std::vector{0.0}),
                 mode.value_or(PaddingMode::kConstant), annotations});
          }),
      MovingEntry(
          "random_resized_crop",
          "Crops a random part of an image and resizes it to `size`, with "
          "torchvision's distribution for `scale` (default [0.08, 1]) and "
          "`ratio` (default [3/4, 4/3]). It interpolates like resize.",
          {"size", "scale", "ratio", "antialias", "seed", "layout",
           "interpolation"},
          [](const Annotations& annotations, ImageSize size,
             optional<std::array<double, 2>> scale,
             optional<std::array<double, 2>> ratio, optional<bool> antialias,
             optional<int64_t> seed, optional<ImageLayout> layout,
             optional<Interpolation> interpolation) {
            const fn::RandomResizedCropOptions usual;
            return fn::RandomResizedCrop(
                size,
                {scale.value_or(usual.scale), ratio.value_or(usual.ratio),
                 antialias.value_or(true), seed, layout,
                 interpolation.value_or(usual.interpolation), annotations});
          }),
      MovingEntry(
          "random_flip",
          "Flips an image horizontally with `probability` (default 0.5).",
          {"probability", "seed", "layout"},
          [](const Annotations& annotations, optional<double> probability,
             optional<int64_t> seed, optional<ImageLayout> layout) {
            return fn::RandomFlip(
                {probability.value_or(0.5), seed, layout, annotations});
          }),
  };
}

}  // namespace mirrorfeed::internal::config
