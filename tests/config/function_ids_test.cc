// Saved states hold these texts, so never change one. If a function's name is
// reworded, give it the old text as its state_id.

#include <set>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "config/interface/bindings.h"
#include "config/src/sections.h"
#include "config/src/yaml.h"
#include "gtest/gtest.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::test {
namespace {

struct SavedFunction {
  const char* call;
  const char* id;
  const char* constants = "";
};

constexpr SavedFunction kSavedFunctions[] = {
    {"identity:", "identity"},
    {"add: {value: 1.5}", "add 1.5"},
    {"multiply: {value: 2}", "multiply 2"},
    {"cast: {dtype: float16}", "cast to float16"},
    {"normalize: {mean: [1, 2], std: [3, 4], scale: 255}",
     "normalize to float32", ", mean 1, 2, std 3, 4, scale 255"},
    {"reshape: {shape: [2, -1]}", "reshape to [2, -1]"},
    {"transpose: {perm: [1, 0]}", "transpose by [1, 0]"},
    {"one_hot: {depth: 5}", "one_hot of depth 5"},
    {"assert_greater: {value: 0}", "assert_greater 0"},
    {"stateful_random: {minval: 1, maxval: 9, seed: 7}",
     "stateful_random from 1 to 9, seed 7"},
    {"slice: {start: 1, stop: 8, step: 2, axis: 1}", "slice 1:8:2 of axis 1"},
    {"log1p:", "log1p"},
    {"clip: {min: 0, max: 1}", "clip from 0 to 1"},
    {"add_noise: {std: 0.5, seed: 7}", "add_noise, seed 7",
     ", std 0.5, axis -1"},
    {"hash_bucket: {num_buckets: 10, mask_value: x}", "hash_bucket",
     ", num_buckets 10, mask_value x"},
    {"stack: {fields: [a, b], into: c, dtype: float32}", "stack of 2 into c",
     ", fields a, b, axis -1, dtype float32"},
    {"copy: {into: b}", "copy into b"},
    {"next_token_targets: {end_of_text: 2}", "next_token_targets",
     ", tokens , mask , ignore_index -100, dtype int64, end_of_text 2"},
    {"next_token_labels: {across_documents: true}", "next_token_labels",
     ", tokens , mask , ignore_index -100, dtype int64, across_documents"},
    {"arange:", "arange"},
    {"decode_raw: {dtype: int16, shape: [4]}", "decode_raw to int16[4]"},
    {"parse_number: {dtype: int32}", "parse_number to int32"},
    {"decode_npy: {dtype: uint8, shape: [-1, 3]}", "decode_npy to uint8[?, 3]"},
    {"read_file: {folder: /data}", "read_file"},
    {"parse_example: {features: {a: {dtype: int64, default: 1}}}",
     "parse_example", ", a: int64[] or #a988dff7"},
    {"decode_audio: {sample_rate: 16000, channels: 2, resample: false}",
     "decode_audio at 16000 Hz, 2 channels, no resampling"},
    {"length_between: {min: 1, max: 5}", "length from 1 to 5"},
    {"greater: {value: 1}", "greater 1"},
    {"less: {value: 1}", "less 1"},
    {"equal: {value: 1}", "equal 1"},
    {"mod_equal: {divisor: 3, remainder: 1}", "modulo 3 is 1"},
    {"decode_image:", "decode_image"},
    {"decode_image: {channels: 1, exif_orientation: true, reduced_scale: true}",
     "decode_image to grey upright at reduced scale"},
    {"decode_image: {channels: 4, dtype: uint16}",
     "decode_image with alpha as uint16"},
    {"decode_mask:", "decode_mask"},
    {"resize: {size: [4, 6], interpolation: bicubic, antialias: false}",
     "resize to 4x6, bicubic without antialiasing"},
    {"resize: {shorter_side: 8, layout: chw}",
     "resize to a shorter side of 8, layout chw"},
    {"center_crop: {size: 4, masks: [m], boxes: [b], box_format: xywh}",
     "center_crop to 4x4, masks [m], boxes [b]", ", xywh"},
    {"pad: {padding: 2, padding_mode: edge}", "pad by 2, 2, 2, 2",
     ", edge, fill 0"},
    {"random_crop: {size: 4, padding: 1, pad_if_needed: true, seed: 7}",
     "random_crop to 4x4, padding 1, 1, 1, 1, padded if needed, seed 7",
     ", constant, fill 0"},
    {"random_resized_crop: {size: 4, seed: 7}",
     "random_resized_crop to 4x4, seed 7",
     ", scale and ratio 0.08, 1, 0.75, 1.3333333333333333"},
    {"random_flip: {masks: [m], layout: chw, seed: 7}",
     "random_flip, seed 7, masks [m], layout chw", ", probability 0.5"},
    {"color_jitter: {brightness: 0.5, hue: 0.25, seed: 7}",
     "color_jitter, seed 7",
     ", probability 1, brightness 0.5, 1.5, contrast 1, 1, saturation 1, 1, "
     "hue -0.25, 0.25"},
    {"grayscale: {num_output_channels: 3}", "grayscale in 3 channels"},
    {"random_grayscale: {seed: 7}", "random_grayscale, seed 7",
     ", probability 0.1"},
    {"gaussian_blur: {kernel_size: 3, seed: 7}", "gaussian_blur of 3x3, seed 7",
     ", probability 1, sigma 0.1, 2"},
    {"rand_augment: {seed: 7}", "rand_augment, 2 of magnitude 9, seed 7",
     ", 31 bins, nearest, fill 0"},
    {"trivial_augment: {seed: 7}", "trivial_augment, seed 7",
     ", 31 bins, nearest, fill 0"},
    {"random_erasing: {value: random, seed: 7}", "random_erasing, seed 7",
     ", probability 0.5, scale 0.02, 0.33, ratio 0.3, 3.3, value random"},
};

auto ParseCall(const char* text) {
  return internal::config::ParseYaml(text, internal::config::Place::OfCall())
      .value()
      .children.at(0);
}

TEST(FunctionIds, AreThoseThatSavedStatesHold) {
  for (const auto& [call, id, constants] : kSavedFunctions) {
    const absl::StatusOr<Function> function =
        internal::config::BuildFunction(ParseCall(call));
    EXPECT_TRUE(function.ok()) << call << ": " << function.status();
    if (!function.ok()) continue;
    EXPECT_EQ(function->def()->id(), id) << call;
    EXPECT_EQ(function->def()->constants, constants) << call;
    if (!std::string_view(call).ends_with("seed: 7}")) continue;
    const Function drawn = function->def()->reseeded(internal::Seed::Drawn(7));
    EXPECT_EQ(drawn.def()->id(), id) << call;
  }
}

TEST(FunctionIds, CoverTheCatalog) {
  std::set<std::string> covered;
  for (const SavedFunction& saved : kSavedFunctions)
    covered.insert(ParseCall(saved.call).key);
  for (const auto& entry : internal::config::BuiltInFunctions())
    EXPECT_TRUE(covered.contains(entry.name())) << entry.name();
}

}  // namespace
}  // namespace mirrorfeed::test
