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
      {"identity",
       "Returns its input unchanged. It is for testing pipelines.",
       {},
       Identity},
      {"add",
       "Adds `value`, and keeps the dtype. Integers wrap.",
       {"value"},
       fn::Add},
      {"multiply",
       "Multiplies by `value`, and keeps the dtype. Integers wrap.",
       {"value"},
       fn::Multiply},
      {"cast",
       "Converts to `dtype`. Floats round to nearest even. Converting a float "
       "to an integer truncates and saturates, and NaN becomes 0.",
       {"dtype"},
       fn::Cast},
      {"normalize",
       "Computes (x / `scale` - `mean`) / `std` as `dtype` (default float32). "
       "A list gives one value for each position on `axis` (default -1). For "
       "uint8 images with torchvision's means, set `scale` to 255. Complex "
       "values stay complex, and `imaginary_mean` (default 0) completes their "
       "mean.",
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
       "Reshapes to `shape`, in which one dimension may be -1.",
       {"shape"},
       fn::Reshape},
      {"transpose",
       "Permutes the axes: axis k of the result is axis `perm[k]` of the "
       "input.",
       {"perm"},
       fn::Transpose},
      {"one_hot",
       "Encodes integers as float32 one-hot vectors of length `depth`, on a "
       "new last axis. An index that is out of range gives zeros.",
       {"depth"},
       fn::OneHot},
      {"assert_greater",
       "Returns its input, or fails unless every value is greater than "
       "`value`. It is for testing pipelines.",
       {"value"},
       AssertGreater},
      {"stateful_random",
       "Draws an int64 from `minval` up to `maxval` for each field, from one "
       "shared generator. It is the only built-in function that is not pure, "
       "and is for testing pipelines.",
       {"minval", "maxval", "seed"},
       StatefulRandom},
      {"slice",
       "Slices `axis` (default 0) like [start:stop:step] in Python. `step` "
       "must be positive.",
       {"start", "stop", "step", "axis"},
       [](optional<int64_t> start, optional<int64_t> stop,
          optional<int64_t> step, optional<int64_t> axis) {
         return fn::Slice(
             {axis.value_or(0), start.value_or(0), stop, step.value_or(1)});
       }},
      {"log1p", "Computes log(1 + x) of floats.", {}, fn::Log1p},
      {"clip",
       "Clamps real numbers to `min` and `max`. One of them may be omitted. "
       "The dtype is kept, so integers need whole bounds. NaN stays NaN.",
       {"min", "max"},
       fn::Clip},
      {"add_noise",
       "Adds Gaussian noise with standard deviation `std` to floats or complex "
       "numbers. The noise is new in each epoch. A list gives one value for "
       "each position on `axis` (default -1).",
       {"std", "seed", "axis"},
       [](const std::vector<double>& deviation, optional<int64_t> seed,
          optional<int64_t> axis) {
         return fn::AddNoise(deviation, {seed, axis.value_or(-1)});
       }},
      {"hash_bucket",
       "Hashes strings or integers to the int64 xxh3_64(text) % `num_buckets`. "
       "A list gives one bucket count for each position on the last axis. If "
       "`mask_value` is given, such as an empty string, bucket 0 is reserved "
       "for that value.",
       {"num_buckets", "mask_value"},
       [](const std::vector<int64_t>& buckets,
          const optional<std::string>& mask) {
         return fn::HashBucket(buckets, {mask});
       }},
      {"stack",
       "Stacks `fields` along a new `axis` (default -1), and replaces them "
       "with the field `into`. They must have the same shape, and the same "
       "dtype unless `dtype` casts them.",
       {"fields", "into", "dtype", "axis"},
       [](const std::vector<std::string>& fields, const std::string& into,
          optional<DType> dtype, optional<int64_t> axis) {
         return fn::Stack(fields, into, {dtype, axis.value_or(-1)});
       }},
      {"copy",
       "Duplicates a field as the new field `into`. The values are read or "
       "computed only once.",
       {"into"},
       fn::Copy},
      NextTokenEntry<fn::NextTokenTargets>(
          "next_token_targets",
          "Replaces the field `tokens` with `inputs` and `targets`, the next "
          "token at each position, as `dtype` (default int64). A target is "
          "`ignore_index` (default -100) in padding, and where the field "
          "`mask` (default loss_mask) is 0. Unless `across_documents` is true, "
          "so is the target after the end of a segment or an `end_of_text` "
          "token."),
      NextTokenEntry<fn::NextTokenLabels>(
          "next_token_labels",
          "Like next_token_targets, but yields the fields that Hugging Face "
          "models take: `input_ids`, unshifted `labels`, and `position_ids` if "
          "the rows have positions."),
      {"arange",
       "Turns n into the int64 list 0 to n - 1. It is for testing pipelines.",
       {},
       Arange},
      {"decode_raw",
       "Reads the bytes of a string as little-endian values of `dtype`. The "
       "result has `shape`, or is a vector of any length.",
       {"dtype", "shape"},
       fn::DecodeRaw},
      {"parse_number",
       "Parses a string that holds a decimal number, such as WebDataset's "
       ".cls, as `dtype`. White space around it is allowed. A number that does "
       "not fit is an error.",
       {"dtype"},
       fn::ParseNumber},
      {"decode_npy",
       "Decodes the bytes of a .npy file, which must have this `dtype` and "
       "`shape`. A dimension of -1 may have any length.",
       {"dtype", "shape"},
       fn::DecodeNpy},
      Entry<Function>::WithParameters(
          "read_file",
          "Replaces a path with the contents of that file. A relative path "
          "starts at `folder`, which defaults to the folder of the pipeline "
          "file, or else the working directory.",
          {Parameter::Of<optional<std::filesystem::path>>("folder")},
          [](const Node& node) -> absl::StatusOr<Function> {
            optional<std::filesystem::path> folder;
            MF_RETURN_IF_ERROR(ReadArguments(node, {"folder"}, folder));
            return fn::ReadFile(folder.value_or(FolderOf(node)));
          }),
      {"parse_example",
       "Parses a serialised tf.train.Example or SequenceExample. `features` "
       "maps each name to its dtype (int64, float32 or string), shape and "
       "default. A first dimension of -1 is a list of any length, which is "
       "empty if missing and ragged after batch. Feature lists have their "
       "steps on the first dimension.",
       {"features"},
       [](const Named<Feature>& features) {
         return fn::ParseExample(features);
       }},
      {"decode_audio",
       "Decodes a WAV, AIFF, SPHERE, FLAC, Ogg or MP3 file to float32 samples "
       "at `sample_rate`. With `channels` 1, the default, it averages the "
       "file's channels into [samples]. Otherwise it gives [samples, "
       "channels]. If `resample` is false, a file with another rate is an "
       "error. `allow_unknown_length` accepts files whose header has no "
       "length, although truncation then goes unnoticed.",
       {"sample_rate", "channels", "resample", "allow_unknown_length"},
       [](int64_t rate, optional<int64_t> channels, optional<bool> resample,
          optional<bool> allow_unknown_length) {
         return fn::DecodeAudio(rate,
                                {channels.value_or(1), resample.value_or(true),
                                 allow_unknown_length.value_or(false)});
       }},
      {"length_between",
       "Tests whether a field's first dimension, or a string's length in "
       "bytes, is from `min` to `max` inclusive. One of them may be omitted.",
       {"min", "max"},
       fn::LengthBetween},
      {"greater",
       "Tests whether each value is greater than `value`.",
       {"value"},
       fn::Greater},
      {"less",
       "Tests whether each value is less than `value`.",
       {"value"},
       fn::Less},
      {"equal",
       "Tests whether each value equals `value`.",
       {"value"},
       fn::Equal},
      {"mod_equal",
       "Tests whether each integer modulo `divisor` is `remainder`. The "
       "remainder has the sign of the divisor.",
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
