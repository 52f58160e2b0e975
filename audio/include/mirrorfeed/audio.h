// Decoding sound. The result is a Function like any other.

#ifndef MIRRORFEED_AUDIO_H_
#define MIRRORFEED_AUDIO_H_

#include <cstdint>

#include "mirrorfeed/function.h"

namespace mirrorfeed::fn {

struct DecodeAudioOptions {
  // For 1, a file's channels are averaged. For more, a file must have so many,
  // or one, which is repeated.
  int64_t channels = 1;
  // With false, a file with another rate is an error.
  bool resample = true;
  // Accepts files that state no length, though a cut one then looks whole.
  bool allow_unknown_length = false;
};

// The bytes of a WAV, AIFF, SPHERE, FLAC, Ogg or MP3 file to float32 samples at
// `sample_rate` a second: [samples] for one channel, and otherwise [samples,
// channels]. Of several fields, it takes "audio". It needs the module that
// docs/installing.md describes.
Function DecodeAudio(int64_t sample_rate,
                     const DecodeAudioOptions& options = {});

}  // namespace mirrorfeed::fn

#endif  // MIRRORFEED_AUDIO_H_
