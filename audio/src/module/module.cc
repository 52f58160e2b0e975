// The entry point of the module that decodes audio.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "audio/src/audio_abi.h"
#include "audio/src/module/containers.h"
#include "audio/src/module/resampler.h"
#include "audio/src/module/sound_file.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::audio {
namespace {

// So a file takes little memory besides its result.
constexpr int64_t kSamplesAtATime = 16384;

// Each frame's mean, in each of `channels`.
void Remix(const float* in, int64_t frames, int64_t stored_channels,
           int64_t channels, float* out) {
  for (int64_t i = 0; i < frames; ++i, in += stored_channels) {
    const float sum = std::accumulate(in, in + stored_channels, 0.0F);
    std::fill_n(out + i * channels, channels,
                sum / static_cast<float>(stored_channels));
  }
}

absl::Status Decode(const MirrorfeedAudioCall& call) {
  MF_ASSIGN_OR_RETURN(
      const CheckedFile checked,
      CheckContainer({call.bytes, call.size}, call.allow_unknown_length));
  SoundFile file(checked);
  MF_RETURN_IF_ERROR(file.Open());
  const MirrorfeedAudioShape& stored = file.shape();
  MirrorfeedAudioShape wanted = stored;
  float* const out = call.prepare(call.context, &wanted);
  if (out == nullptr) return absl::CancelledError("the caller has refused it");
  MF_ASSIGN_OR_RETURN(Resampler resampler,
                      Resampler::Create(stored.sample_rate, wanted, out));

  const bool remixes = stored.channels != wanted.channels;
  const int64_t part =
      CeilDivide(kSamplesAtATime, std::max(stored.channels, wanted.channels));
  std::vector<float> decoded(part * stored.channels);
  std::vector<float> mixed(remixes ? part * wanted.channels : 0);
  for (int64_t first = 0; first < stored.frames; first += part) {
    const int64_t frames = std::min(part, stored.frames - first);
    MF_RETURN_IF_ERROR(file.Read(frames, decoded.data()));
    if (remixes)
      Remix(decoded.data(), frames, stored.channels, wanted.channels,
            mixed.data());
    MF_RETURN_IF_ERROR(
        resampler.Write((remixes ? mixed : decoded).data(), frames));
  }
  MF_RETURN_IF_ERROR(file.CheckEnd());
  return resampler.Finish();
}

// No status and no exception may leave the module.
int Serve(const MirrorfeedAudioCall* call) {
  const absl::Status status = CatchExceptions([&] { return Decode(*call); });
  if (!status.ok())
    call->set_error(call->context, std::string(status.message()).c_str());
  return static_cast<int>(status.code());
}

}  // namespace
}  // namespace mirrorfeed::internal::audio

const void* mirrorfeed_sndfile_v2() {
  static constexpr MirrorfeedAudioApi kApi = {
      mirrorfeed::internal::audio::Serve};
  return &kApi;
}
