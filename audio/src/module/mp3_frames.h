// Finding the length of an MP3 file that states none. libsndfile would estimate
// it from the first frame's bit rate, and stop there.

#ifndef MIRRORFEED_AUDIO_MODULE_MP3_FRAMES_H_
#define MIRRORFEED_AUDIO_MODULE_MP3_FRAMES_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "audio/src/module/containers.h"

namespace mirrorfeed::internal::audio {

// The frames that `file` starts with, after a Xing header that counts them.
absl::StatusOr<CheckedFile> CountMp3Frames(std::string_view file);

}  // namespace mirrorfeed::internal::audio

#endif  // MIRRORFEED_AUDIO_MODULE_MP3_FRAMES_H_
