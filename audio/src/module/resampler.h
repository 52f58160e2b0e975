// Changes the rate of a sound that comes in parts, with libsoxr. For one thread
// at a time.

#ifndef MIRRORFEED_AUDIO_MODULE_RESAMPLER_H_
#define MIRRORFEED_AUDIO_MODULE_RESAMPLER_H_

#include <soxr.h>

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "audio/src/audio_abi.h"

namespace mirrorfeed::internal::audio {

class Resampler {
 public:
  // `out` has room for `wanted`. Equal rates leave the samples as they are.
  static absl::StatusOr<Resampler> Create(int64_t stored_rate,
                                          const MirrorfeedAudioShape& wanted,
                                          float* out);

  // They have the wanted channels.
  absl::Status Write(const float* in, size_t frames);
  absl::Status Finish();

 private:
  struct Delete {
    void operator()(soxr_t handle) const { soxr_delete(handle); }
  };

  Resampler(const MirrorfeedAudioShape& wanted, float* out)
      : channels_(wanted.channels), out_(out), room_(wanted.frames) {}

  void Advance(size_t frames);

  std::unique_ptr<soxr, Delete> handle_;
  size_t channels_;
  float* out_;
  size_t room_;  // In frames.
};

}  // namespace mirrorfeed::internal::audio

#endif  // MIRRORFEED_AUDIO_MODULE_RESAMPLER_H_
