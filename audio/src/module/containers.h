// libsndfile takes the length of a cut file for its true one. These checks come
// first, so that no file gives fewer samples than were written.

#ifndef MIRRORFEED_AUDIO_MODULE_CONTAINERS_H_
#define MIRRORFEED_AUDIO_MODULE_CONTAINERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "audio/src/magic.h"

namespace mirrorfeed::internal::audio {

struct CheckedFile {
  AudioContainer container;
  // Without the ID3 tags before them.
  std::string_view bytes;
  // A header with the length, which the decoder sees before `bytes`, for a file
  // that states none.
  std::string header = {};
  // A count that the header states, but that libsndfile passes over.
  std::optional<int64_t> stated_frames = std::nullopt;
  // Its frames must be counted by decoding them.
  bool needs_count = false;
};

// FLAC's count of frames is the last 36 bits of these bytes.
inline constexpr int64_t kFlacCountStart = 21;
inline constexpr int64_t kFlacCountEnd = 26;

// Refuses a file of another format, and one that is not whole. For FLAC, that
// shows only in decoding.
absl::StatusOr<CheckedFile> CheckContainer(std::string_view file,
                                           bool allow_unknown_length);

}  // namespace mirrorfeed::internal::audio

#endif  // MIRRORFEED_AUDIO_MODULE_CONTAINERS_H_
