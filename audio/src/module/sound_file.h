// An audio file in memory, read by libsndfile. For one thread at a time.

#ifndef MIRRORFEED_AUDIO_MODULE_SOUND_FILE_H_
#define MIRRORFEED_AUDIO_MODULE_SOUND_FILE_H_

#include <sndfile.h>

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "audio/src/audio_abi.h"
#include "audio/src/module/containers.h"

namespace mirrorfeed::internal::audio {

class SoundFile {
 public:
  explicit SoundFile(const CheckedFile& file) : file_(file) {}
  // libsndfile keeps its address.
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  absl::Status Open();
  // What the header claims.
  const MirrorfeedAudioShape& shape() const { return shape_; }

  // Reads exactly so many frames.
  absl::Status Read(int64_t frames, float* out);
  // For after the frames that the header claims.
  absl::Status CheckEnd();

 private:
  struct Close {
    void operator()(SNDFILE* handle) const { sf_close(handle); }
  };

  sf_count_t Seek(sf_count_t offset, int whence);
  sf_count_t ReadBytes(char* out, sf_count_t count);

  const CheckedFile file_;
  int64_t position_ = 0;
  int64_t frames_read_ = 0;
  MirrorfeedAudioShape shape_ = {};
  std::unique_ptr<SNDFILE, Close> handle_;
};

}  // namespace mirrorfeed::internal::audio

#endif  // MIRRORFEED_AUDIO_MODULE_SOUND_FILE_H_
