// All that passes between the library and the module that decodes audio. Only
// C's types cross, since the two may have different copies of abseil and of the
// C++ runtime. Any change takes a new version. All calls are thread-safe.

#ifndef MIRRORFEED_AUDIO_AUDIO_ABI_H_
#define MIRRORFEED_AUDIO_AUDIO_ABI_H_

#include <cstddef>
#include <cstdint>

extern "C" {

// A frame is one sample of each channel.
struct MirrorfeedAudioShape {
  int64_t frames;
  int64_t channels;
  int64_t sample_rate;
};

// Its functions run on the calling thread, and do not throw.
struct MirrorfeedAudioCall {
  // A whole file.
  const char* bytes;
  size_t size;
  bool allow_unknown_length;
  void* context;
  // Is given what the header claims, and changes that to what is wanted.
  // Returns room for so many frames, or null to end the call.
  float* (*prepare)(void* context, MirrorfeedAudioShape* shape);
  // Receives the message of a failure.
  void (*set_error)(void* context, const char* message);
};

struct MirrorfeedAudioApi {
  // Returns an absl::StatusCode.
  int (*decode)(const MirrorfeedAudioCall* call);
};

inline constexpr int kMirrorfeedAudioVersion = 2;

// Returns the MirrorfeedAudioApi.
const void* mirrorfeed_sndfile_v2();

}  // extern "C"

#endif  // MIRRORFEED_AUDIO_AUDIO_ABI_H_
