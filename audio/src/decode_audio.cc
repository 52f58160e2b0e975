#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "audio/src/decoder.h"
#include "base/interface/errors.h"
#include "mirrorfeed/audio.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/strings.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::StatusOr<Binding> BindDecodeAudio(int64_t sample_rate,
                                        const fn::DecodeAudioOptions& options,
                                        const FieldSpec& field) {
  if (sample_rate < 1 || sample_rate > kMaxSampleRate)
    return InvalidArgument("sample_rate must be from 1 to ", kMaxSampleRate,
                           ", got ", sample_rate);
  if (options.channels < 1 || options.channels > kMaxAudioChannels)
    return InvalidArgument("channels must be from 1 to ", kMaxAudioChannels,
                           ", got ", options.channels);
  MF_RETURN_IF_ERROR(NeedStrings(field));
  if (!field.shape.empty())
    return InvalidArgument("field ", field,
                           " is not one string; decode before the batch");
  MF_RETURN_IF_ERROR(CheckAudioModule());
  Shape shape = {kUnknownDim};
  if (options.channels > 1) shape.push_back(options.channels);
  return Binding{.output = {{field.name, DType::kFloat32, shape}},
                 .run = [=](const Call& call) {
                   DynamicTensor* out = AsDynamicTensors(call.out[0]);
                   for (const std::string_view file : TextsOf(call, field)) {
                     MirrorfeedAudioShape stored = {};
                     MF_ASSIGN_OR_RETURN(*out++,
                                         DecodeSound(file, sample_rate, options,
                                                     call.arena, stored));
                   }
                   return absl::OkStatus();
                 }};
}

}  // namespace
}  // namespace internal

Function fn::DecodeAudio(int64_t sample_rate,
                         const DecodeAudioOptions& options) {
  using internal::Concat;
  std::string name = Concat("decode_audio at ", sample_rate, " Hz");
  if (options.channels != 1)
    name += Concat(", ", options.channels, " channels");
  if (!options.resample) name += ", no resampling";
  if (options.allow_unknown_length) name += ", of any length";
  return internal::MakeFunction({.name = std::move(name),
                                 .bind =
                                     [=](const ElementSpec& input) {
                                       return internal::BindDecodeAudio(
                                           sample_rate, options, input[0]);
                                     },
                                 .costly = true,
                                 .usual_field = "audio"});
}

}  // namespace mirrorfeed
