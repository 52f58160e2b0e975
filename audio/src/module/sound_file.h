// An audio file in memory, read by libsndfile. For one thread at a time.

#ifndef MIRRORFEED_AUDIO_MODULE_SOUND_FILE_H_
#define MIRRORFEED_AUDIO_MODULE_SOUND_FILE_H_

#include <sndfile.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "audio/src/audio_abi.h"
#include "audio/src/module/containers.h"

namespace mirrorfeed::internal::audio {

class SoundFile {
 public:
  explicit SoundFile(CheckedFile file) : file_(std::move(file)) {}
  // libsndfile keeps its address.
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  absl::Status Open();
  // What the header claims, or what has been counted.
  const MirrorfeedAudioShape& shape() const { return shape_; }

  // Reads exactly so many frames.
  absl::Status Read(int64_t frames, float* out);
  // For after the frames that the header claims.
  absl::Status CheckEnd();

 private:
  struct Close {
    void operator()(SNDFILE* handle) const { sf_close(handle); }
  };

  absl::Status Start();
  // Decodes to the end, and starts again.
  absl::Status CountFrames();
  int64_t size() const {
    return std::ssize(file_.header) + std::ssize(file_.bytes);
  }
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
