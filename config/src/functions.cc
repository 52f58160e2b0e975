// The functions that pipeline files can name.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "config/src/catalog.h"
#include "config/src/sections.h"
#include "mirrorfeed/audio.h"
#include "mirrorfeed/next_token.h"
#include "runtime/interface/functions/conformance.h"

namespace mirrorfeed::internal::config {

using std::optional;

namespace {

template <Function (*kMake)(const fn::NextTokenOptions&)>
Entry<Function> NextTokenEntry(const char* name, const char* summary) {
  return {
      name,
      summary,
      {"tokens", "mask", "ignore_index", "dtype", "across_documents",
       "end_of_text"},
      [](const optional<std::string>& tokens, const optional<std::string>& mask,
         optional<int64_t> ignore_index, optional<DType> dtype,
         optional<bool> across_documents, optional<int64_t> end_of_text) {
        const fn::NextTokenOptions usual;
        return kMake({tokens, mask, ignore_index.value_or(usual.ignore_index),
                      dtype.value_or(usual.dtype),
                      across_documents.value_or(false), end_of_text});
      }};
}

std::vector<Entry<Function>> GeneralFunctions() {
  return {
      {"identity", "Its input, unchanged.", {}, Identity},
      {"add",
       "Adds `value`, and keeps the dtype. Integers wrap.",
       {"value"},
       fn::Add},
      {"multiply",
       "Multiplies by `value`, and keeps the dtype. Integers wrap.",
       {"value"},
       fn::Multiply},
      {"cast",
       "Converts to `dtype`. Floats round to nearest even; into integers they "
       "truncate and saturate.",
       {"dtype"},
       fn::Cast},
      {"normalize",
       "(x / scale - mean) / std, as `dtype` (float32). Lists run along `axis` "
       "(-1). For uint8 values with torchvision's means, give `scale` 255.",
       {"mean", "std", "dtype", "axis", "scale", "imaginary_mean"},
       [](const std::vector<double>& mean, const std::vector<double>& deviation,
          optional<DType> dtype, optional<int64_t> axis, optional<double> scale,
          const optional<std::vector<double>>& imaginary_mean) {
         return fn::Normalize(
             mean, deviation,
             {dtype.value_or(DType::kFloat32), axis.value_or(-1), scale,
              imaginary_mean.value_or(std::vector<double>())});
       }},
      {"reshape",
       "The same values in `shape`, of which one dimension may be -1.",
       {"shape"},
       fn::Reshape},
      {"transpose",
       "Axis k of the result is axis `perm[k]` of the input.",
       {"perm"},
       fn::Transpose},
      {"one_hot",
       "Integers to float32, with a new last axis of `depth`. An index out of "
       "range gives zeros.",
       {"depth"},
       fn::OneHot},
      {"assert_greater",
       "Its input, or an error unless all of it is greater than `value`.",
       {"value"},
       AssertGreater},
      {"stateful_random",
       "An int64 from `minval` up to `maxval` for each field, from one "
       "generator. It serves to check pipelines.",
       {"minval", "maxval", "seed"},
       StatefulRandom},
      {"slice",
       "As [start:stop:step] in Python, on `axis` (0), with a positive step.",
       {"start", "stop", "step", "axis"},
       [](optional<int64_t> start, optional<int64_t> stop,
          optional<int64_t> step, optional<int64_t> axis) {
         return fn::Slice(
             {axis.value_or(0), start.value_or(0), stop, step.value_or(1)});
       }},
      {"log1p", "log(1 + x) of floats.", {}, fn::Log1p},
      {"clip",
       "Brings real numbers within `min` and `max`, of which one may be left "
       "out. It keeps the dtype, and NaN stays NaN.",
       {"min", "max"},
       fn::Clip},
      {"add_noise",
       "Adds Gaussian noise of deviation `std` to floats or complex numbers, "
       "with new draws in each epoch. A list runs along `axis` (-1).",
       {"std", "seed", "axis"},
       [](const std::vector<double>& deviation, optional<int64_t> seed,
          optional<int64_t> axis) {
         return fn::AddNoise(deviation, {seed, axis.value_or(-1)});
       }},
      {"hash_bucket",
       "Strings or integers to the int64 xxh3_64(text) % num_buckets. A list "
       "runs along the last axis. With a `mask_value`, such as an empty "
       "string, only that value goes to bucket 0.",
       {"num_buckets", "mask_value"},
       [](const std::vector<int64_t>& buckets,
          const optional<std::string>& mask) {
         return fn::HashBucket(buckets, {mask});
       }},
      {"stack",
       "Replaces `fields`, which have one shape, by the field `into`, which "
       "has them along the new `axis` (-1). With a `dtype`, each is cast "
       "first.",
       {"fields", "into", "dtype", "axis"},
       [](const std::vector<std::string>& fields, const std::string& into,
          optional<DType> dtype, optional<int64_t> axis) {
         return fn::Stack(fields, into, {dtype, axis.value_or(-1)});
       }},
      {"copy",
       "Keeps a field, and adds the field `into` with the same values. They "
       "are read or computed once for both.",
       {"into"},
       fn::Copy},
      NextTokenEntry<fn::NextTokenTargets>(
          "next_token_targets",
          "Replaces `tokens` by inputs and shifted targets of `dtype` (int64). "
          "A target is `ignore_index` (-100) in padding, where the field "
          "`mask` (loss_mask) is 0, and unless `across_documents`, after the "
          "end of a segment or an `end_of_text`."),
      NextTokenEntry<fn::NextTokenLabels>(
          "next_token_labels",
          "As next_token_targets, but it gives Hugging Face's input_ids, "
          "unshifted labels and position_ids."),
      {"arange", "n to the int64s from 0 to n - 1.", {}, Arange},
      {"decode_raw",
       "A string's bytes as little-endian values of `dtype`: in `shape`, or "
       "else as a vector of any length.",
       {"dtype", "shape"},
       fn::DecodeRaw},
      {"parse_number",
       "The decimal number in a string, as `dtype`. One that does not fit is "
       "an error.",
       {"dtype"},
       fn::ParseNumber},
      {"decode_npy",
       "The array in the bytes of a .npy file, which must have that `dtype` "
       "and `shape`. A dimension of -1 may have any length.",
       {"dtype", "shape"},
       fn::DecodeNpy},
      Entry<Function>::WithParameters(
          "read_file",
          "A path to that file's content. A relative one starts at `folder`.",
          {Parameter::Of<optional<std::filesystem::path>>("folder")},
          [](const Node& node) -> absl::StatusOr<Function> {
            optional<std::filesystem::path> folder;
            MF_RETURN_IF_ERROR(ReadArguments(node, {"folder"}, folder));
            return fn::ReadFile(folder.value_or(FolderOf(node)));
          }),
      {"parse_example",
       "Replaces a serialised tf.train.Example by its `features`, each a name "
       "with its dtype, shape and default. A first dimension of -1 is a list "
       "of any length.",
       {"features"},
       [](const Named<Feature>& features) {
         return fn::ParseExample(features);
       }},
      {"decode_audio",
       "A WAV, AIFF, SPHERE, FLAC, Ogg or MP3 file to float32 samples at "
       "`sample_rate`: "
       "[samples] for `channels` (1) of 1, which averages a file's, and "
       "otherwise [samples, channels]. With `resample` false, a file of "
       "another rate is an error. `allow_unknown_length` accepts files that "
       "state no length, though a cut one then looks whole.",
       {"sample_rate", "channels", "resample", "allow_unknown_length"},
       [](int64_t rate, optional<int64_t> channels, optional<bool> resample,
          optional<bool> allow_unknown_length) {
         return fn::DecodeAudio(rate,
                                {channels.value_or(1), resample.value_or(true),
                                 allow_unknown_length.value_or(false)});
       }},
      {"length_between",
       "Whether a field's first dimension, or the bytes of a string, are from "
       "`min` to `max`. Both are included, and one may be left out.",
       {"min", "max"},
       fn::LengthBetween},
      {"greater",
       "Whether each value is greater than `value`.",
       {"value"},
       fn::Greater},
      {"less", "Whether each value is less than `value`.", {"value"}, fn::Less},
      {"equal", "Whether each value equals `value`.", {"value"}, fn::Equal},
      {"mod_equal",
       "Whether each integer leaves `remainder` when it is divided by "
       "`divisor`.",
       {"divisor", "remainder"},
       fn::ModEqual},
  };
}

}  // namespace

const std::vector<Entry<Function>>& BuiltInFunctions() {
  static const auto& catalog = *new auto(
      Joined({GeneralFunctions(), ImageFunctions(), AugmentationFunctions()}));
  return catalog;
}

}  // namespace mirrorfeed::internal::config
