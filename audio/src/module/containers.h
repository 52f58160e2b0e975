// libsndfile takes the length of a cut file for its true one. These checks come
// first, so that no file gives fewer samples than were written.

#ifndef MIRRORFEED_AUDIO_MODULE_CONTAINERS_H_
#define MIRRORFEED_AUDIO_MODULE_CONTAINERS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "audio/src/magic.h"

namespace mirrorfeed::internal::audio {

struct CheckedFile {
  AudioContainer container;
  // Without the ID3 tags before them.
  std::string_view bytes;
};

// Refuses a file of another format, and one that is not whole or does not state
// its length. For FLAC, that shows only in decoding.
absl::StatusOr<CheckedFile> CheckContainer(std::string_view file);

}  // namespace mirrorfeed::internal::audio

#endif  // MIRRORFEED_AUDIO_MODULE_CONTAINERS_H_
