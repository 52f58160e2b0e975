// Telling the kinds of audio files apart, for the library and its module.

#ifndef MIRRORFEED_AUDIO_MAGIC_H_
#define MIRRORFEED_AUDIO_MAGIC_H_

#include <cstdint>
#include <string_view>

namespace mirrorfeed::internal {

enum class AudioContainer : uint8_t {
  kUnknown,
  kWav,
  kAiff,
  kSphere,
  kFlac,
  kOgg,
  kMp3
};

// An ID3 tag of version 2, which may come before MP3 or FLAC.
inline bool StartsWithId3(std::string_view bytes) {
  return bytes.size() >= 10 && bytes.starts_with("ID3") && bytes[3] >= 2 &&
         bytes[3] <= 4;
}

// A frame of MPEG audio's layer III.
inline bool StartsWithMp3Frame(std::string_view bytes) {
  return bytes.size() >= 4 && bytes[0] == '\xff' && (bytes[1] & 0xE6) == 0xE2;
}

// For the bytes after any ID3 tag.
inline AudioContainer ContainerOf(std::string_view bytes) {
  if (bytes.size() < 12) return AudioContainer::kUnknown;
  if ((bytes.starts_with("RIFF") || bytes.starts_with("RIFX") ||
       bytes.starts_with("RF64")) &&
      bytes.substr(8, 4) == "WAVE")
    return AudioContainer::kWav;
  if (bytes.starts_with("FORM") &&
      (bytes.substr(8, 4) == "AIFF" || bytes.substr(8, 4) == "AIFC"))
    return AudioContainer::kAiff;
  if (bytes.starts_with("NIST_1A\n")) return AudioContainer::kSphere;
  if (bytes.starts_with("fLaC") && (bytes[4] & 0x7F) == 0)
    return AudioContainer::kFlac;
  if (bytes.starts_with("OggS") && bytes[4] == 0) return AudioContainer::kOgg;
  return StartsWithMp3Frame(bytes) ? AudioContainer::kMp3
                                   : AudioContainer::kUnknown;
}

// A Xing header comes after a frame's side information, whose size varies.
inline size_t XingPlaceIn(std::string_view frame) {
  const bool is_mpeg1 = (frame[1] & 0x18) == 0x18;
  const bool is_mono = (frame[3] & 0xC0) == 0xC0;
  return 4 + (is_mpeg1 ? (is_mono ? 17 : 32) : (is_mono ? 9 : 17));
}

// The Xing or Info header in an MP3 file's first frame, with all that follows;
// or empty.
inline std::string_view XingHeaderOf(std::string_view bytes) {
  const size_t place = XingPlaceIn(bytes);
  if (bytes.size() < place + 16) return {};
  bytes.remove_prefix(place);
  return bytes.starts_with("Xing") || bytes.starts_with("Info")
             ? bytes
             : std::string_view();
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_AUDIO_MAGIC_H_
