// The functions that pipeline files can name.

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "config/src/catalog.h"
#include "config/src/sections.h"
#include "runtime/interface/functions/conformance.h"

namespace mirrorfeed::internal::config {

using std::optional;

const std::vector<Entry<Function>>& BuiltInFunctions() {
  static const auto& catalog = *new std::vector<Entry<Function>>{
      {"identity", {}, Identity},
      {"add", {"value"}, fn::Add},
      {"multiply", {"value"}, fn::Multiply},
      {"cast", {"dtype"}, fn::Cast},
      {"normalize",
       {"mean", "std", "dtype", "axis", "scale", "imaginary_mean"},
       [](const std::vector<double>& mean, const std::vector<double>& deviation,
          optional<DType> dtype, optional<int64_t> axis, optional<double> scale,
          const optional<std::vector<double>>& imaginary_mean) {
         return fn::Normalize(
             mean, deviation,
             {dtype.value_or(DType::kFloat32), axis.value_or(-1), scale,
              imaginary_mean.value_or(std::vector<double>())});
       }},
      {"reshape", {"shape"}, fn::Reshape},
      {"transpose", {"perm"}, fn::Transpose},
      {"one_hot", {"depth"}, fn::OneHot},
      {"assert_greater", {"value"}, AssertGreater},
      {"stateful_random", {"minval", "maxval", "seed"}, StatefulRandom},
      {"slice",
       {"start", "stop", "step", "axis"},
       [](optional<int64_t> start, optional<int64_t> stop,
          optional<int64_t> step, optional<int64_t> axis) {
         return fn::Slice(
             {axis.value_or(0), start.value_or(0), stop, step.value_or(1)});
       }},
      {"log1p", {}, fn::Log1p},
      {"arange", {}, Arange},
      {"decode_raw", {"dtype", "shape"}, fn::DecodeRaw},
      {"parse_number", {"dtype"}, fn::ParseNumber},
      {"decode_npy", {"dtype", "shape"}, fn::DecodeNpy},
      {"read_file",
       [](const Node& node) { return fn::ReadFile(FolderOf(node)); }},
      {"parse_example",
       {"features"},
       [](const Named<Feature>& features) {
         return fn::ParseExample(features);
       }},
      {"decode_image",
       {"channels", "exif_orientation", "reduced_scale", "decoder"},
       [](optional<int64_t> channels, optional<bool> upright,
          optional<bool> reduced, optional<ImageDecoder> decoder) {
         return fn::DecodeImage({channels.value_or(3), upright.value_or(false),
                                 reduced.value_or(false),
                                 decoder.value_or(ImageDecoder::kCpu)});
       }},
      {"resize",
       {"size", "shorter_side", "antialias", "layout"},
       [](optional<ImageSize> size, optional<int64_t> side,
          optional<bool> antialias,
          optional<ImageLayout> layout) -> absl::StatusOr<Function> {
         if (size.has_value() == side.has_value())
           return InvalidArgument(
               "resize needs either 'size' or 'shorter_side'");
         const fn::ResizeOptions options = {antialias.value_or(true), layout};
         return size ? fn::Resize(*size, options)
                     : fn::ResizeShorterSide(*side, options);
       }},
      {"center_crop",
       {"size", "layout"},
       [](ImageSize size, optional<ImageLayout> layout) {
         return fn::CenterCrop(size, {layout});
       }},
      {"random_crop",
       {"size", "seed", "layout"},
       [](ImageSize size, optional<int64_t> seed,
          optional<ImageLayout> layout) {
         return fn::RandomCrop(size, {seed, layout});
       }},
      {"random_resized_crop",
       {"size", "scale", "ratio", "antialias", "seed", "layout"},
       [](ImageSize size, optional<std::array<double, 2>> scale,
          optional<std::array<double, 2>> ratio, optional<bool> antialias,
          optional<int64_t> seed, optional<ImageLayout> layout) {
         const fn::RandomResizedCropOptions usual;
         return fn::RandomResizedCrop(
             size, {scale.value_or(usual.scale), ratio.value_or(usual.ratio),
                    antialias.value_or(true), seed, layout});
       }},
      {"random_flip",
       {"probability", "seed", "layout"},
       [](optional<double> probability, optional<int64_t> seed,
          optional<ImageLayout> layout) {
         return fn::RandomFlip({probability.value_or(0.5), seed, layout});
       }},
      {"greater", {"value"}, fn::Greater},
      {"less", {"value"}, fn::Less},
      {"equal", {"value"}, fn::Equal},
      {"mod_equal", {"divisor", "remainder"}, fn::ModEqual},
  };
  return catalog;
}

}  // namespace mirrorfeed::internal::config
