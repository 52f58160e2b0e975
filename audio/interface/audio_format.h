#ifndef MIRRORFEED_AUDIO_INTERFACE_AUDIO_FORMAT_H_
#define MIRRORFEED_AUDIO_INTERFACE_AUDIO_FORMAT_H_

#include <string_view>

#include "formats/interface/format.h"

namespace mirrorfeed::internal {

inline constexpr std::string_view kAudioFormatName = "audio";

// Whether a file starts as one that decode_audio takes.
bool IsAudio(std::string_view head);

// What `inspect` says of such a file.
Format AudioFormat();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_AUDIO_INTERFACE_AUDIO_FORMAT_H_
