#include "audio/src/decoder.h"

#include <algorithm>
#include <string>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Over all channels, in a file and in a result, where they take 4 GiB less a
// little: the most of any tensor whose shape depends on the data.
constexpr int64_t kMaxSamples = 1'000'000'000;
// The resampler's buffers grow with this, and are outside the budget.
constexpr int64_t kMaxRateRatio = 256;

absl::StatusOr<const MirrorfeedAudioApi*> AudioApi() {
  static const auto& module = *new absl::StatusOr<const void*>(
      LoadModule("sndfile", kMirrorfeedAudioVersion,
                 "run scripts/install-format-dependencies and build again, or "
                 "install the wheel or the .deb"));
  if (!module.ok()) return Annotate("audio cannot be decoded", module.status());
  return static_cast<const MirrorfeedAudioApi*>(*module);
}

absl::Status CheckSampleCount(const MirrorfeedAudioShape& shape) {
  if (SaturatingMultiply(shape.frames, shape.channels) <= kMaxSamples)
    return absl::OkStatus();
  return InvalidArgument("it would have ", shape.frames, " samples of ",
                         shape.channels, " channels at ", shape.sample_rate,
                         " Hz; the limit is ", kMaxSamples, " in all");
}

absl::StatusOr<MirrorfeedAudioShape> WantedShape(
    const MirrorfeedAudioShape& stored, int64_t rate,
    const fn::DecodeAudioOptions& options) {
  if (stored.sample_rate < 1 || stored.sample_rate > kMaxSampleRate)
    return DataLoss("its header claims a rate of ", stored.sample_rate,
                    " Hz; the limit is ", kMaxSampleRate);
  MF_RETURN_IF_ERROR(CheckSampleCount(stored));
  if (stored.sample_rate != rate && !options.resample)
    return InvalidArgument("its rate is ", stored.sample_rate, " Hz, not ",
                           rate, ", and `resample` is false");
  const auto [lower, higher] = std::minmax(stored.sample_rate, rate);
  if (higher > lower * kMaxRateRatio)
    return InvalidArgument("its rate of ", stored.sample_rate,
                           " Hz differs from ", rate, " by over ",
                           kMaxRateRatio, " times");
  if (stored.channels != options.channels && stored.channels != 1 &&
      options.channels != 1)
    return InvalidArgument("it has ", stored.channels, " channels, not ",
                           options.channels, "; `channels: 1` averages them");
  const MirrorfeedAudioShape wanted = {
      (2 * stored.frames * rate + stored.sample_rate) /
          (2 * stored.sample_rate),
      options.channels, rate};
  MF_RETURN_IF_ERROR(CheckSampleCount(wanted));
  return wanted;
}

// What the module's calls back share.
struct SoundDecoding {
  // The arena charges the budget, before a sample is decoded.
  absl::Status Prepare(MirrorfeedAudioShape& shape) {
    stored = shape;
    MF_ASSIGN_OR_RETURN(
        shape,
        WantedShape(stored, sample_rate.value_or(stored.sample_rate), options));
    Shape dims = {shape.frames};
    if (shape.channels > 1) dims.push_back(shape.channels);
    samples = DynamicTensor::Make(DType::kFloat32, dims, arena);
    return absl::OkStatus();
  }

  std::optional<int64_t> sample_rate;
  const fn::DecodeAudioOptions& options;
  Arena& arena;
  MirrorfeedAudioShape& stored;
  DynamicTensor samples = {};
  absl::Status refusal = {};
  std::string message = {};
};

}  // namespace

absl::Status CheckAudioModule() { return AudioApi().status(); }

absl::StatusOr<DynamicTensor> DecodeSound(std::string_view file,
                                          std::optional<int64_t> sample_rate,
                                          const fn::DecodeAudioOptions& options,
                                          Arena& arena,
                                          MirrorfeedAudioShape& stored) {
  MF_ASSIGN_OR_RETURN(const MirrorfeedAudioApi* api, AudioApi());
  SoundDecoding decoding = {sample_rate, options, arena, stored};
  const MirrorfeedAudioCall call = {
      .bytes = file.data(),
      .size = file.size(),
      .allow_unknown_length = options.allow_unknown_length,
      .context = &decoding,
      .prepare =
          [](void* context, MirrorfeedAudioShape* shape) {
            auto& own = *static_cast<SoundDecoding*>(context);
            own.refusal = CatchExceptions([&] { return own.Prepare(*shape); });
            return own.refusal.ok()
                       ? reinterpret_cast<float*>(own.samples.bytes())
                       : nullptr;
          },
      .set_error =
          [](void* context, const char* message) {
            auto& own = *static_cast<SoundDecoding*>(context);
            own.refusal.Update(CatchExceptions([&] {
              own.message = message;
              return absl::OkStatus();
            }));
          }};
  const auto code = static_cast<absl::StatusCode>(api->decode(&call));
  MF_RETURN_IF_ERROR(decoding.refusal);
  MF_RETURN_IF_ERROR(absl::Status(code, decoding.message));
  return decoding.samples;
}

}  // namespace mirrorfeed::internal
