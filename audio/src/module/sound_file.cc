#include "audio/src/module/sound_file.h"

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <vector>

#include "base/interface/errors.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal::audio {
namespace {

// FLAC's count of frames is the last 36 bits of these bytes. No checksum covers
// it, and a decoder stops there. So the decoder is shown the largest count, and
// CheckEnd finds out whether the true one was too low.
constexpr int64_t kFlacCountStart = 21;
constexpr int64_t kFlacCountEnd = 26;

uint8_t FlacCountBits(int64_t place) {
  return place == kFlacCountStart ? 0x0F : 0xFF;
}

int64_t FlacFrameCount(std::string_view bytes) {
  int64_t count = 0;
  for (int64_t i = kFlacCountStart;
       i < std::min(kFlacCountEnd, std::ssize(bytes)); ++i)
    count = (count << 8) | (bytes[i] & FlacCountBits(i));
  return count;
}

}  // namespace

absl::Status SoundFile::Open() {
  static SF_VIRTUAL_IO io = {
      .get_filelen = [](void* self) -> sf_count_t {
        return std::ssize(static_cast<SoundFile*>(self)->file_.bytes);
      },
      .seek =
          [](sf_count_t offset, int whence, void* self) {
            return static_cast<SoundFile*>(self)->Seek(offset, whence);
          },
      .read =
          [](void* out, sf_count_t count, void* self) {
            return static_cast<SoundFile*>(self)->ReadBytes(
                static_cast<char*>(out), count);
          },
      .write = nullptr,
      .tell = [](void* self) -> sf_count_t {
        return static_cast<SoundFile*>(self)->position_;
      }};
  SF_INFO info = {};
  {
    // It guards libsndfile's one global for the error of an opening.
    static Mutex& opening = *new Mutex;
    const MutexLock lock(opening);
    handle_.reset(sf_open_virtual(&io, SFM_READ, &info, this));
    if (handle_ == nullptr)
      return DataLoss("its header cannot be read: ", sf_strerror(nullptr));
  }
  shape_ = {info.frames, info.channels, info.samplerate};
  const bool is_flac = file_.container == AudioContainer::kFlac;
  if (is_flac) shape_.frames = FlacFrameCount(file_.bytes);
  if ((is_flac && shape_.frames == 0) || shape_.frames < 0 ||
      shape_.frames == SF_COUNT_MAX)
    return DataLoss(
        "its header states no length, as if it was written to a pipe");
  return absl::OkStatus();
}

absl::Status SoundFile::Read(int64_t frames, float* out) {
  const sf_count_t count = sf_readf_float(handle_.get(), out, frames);
  frames_read_ += count;
  const bool has_failed = sf_error(handle_.get()) != SF_ERR_NO_ERROR;
  if (count == frames && !has_failed) return absl::OkStatus();
  return DataLoss("it is cut short or damaged near sample ", frames_read_,
                  " of ", shape_.frames, has_failed ? ": " : "",
                  has_failed ? sf_strerror(handle_.get()) : "");
}

absl::Status SoundFile::CheckEnd() {
  std::vector<float> frame(shape_.channels);
  // An error here is of what follows the audio, such as a tag.
  if (sf_readf_float(handle_.get(), frame.data(), 1) == 0)
    return absl::OkStatus();
  return DataLoss("it has more than the ", shape_.frames,
                  " samples that its header claims");
}

sf_count_t SoundFile::Seek(sf_count_t offset, int whence) {
  const int64_t origin = whence == SEEK_SET   ? 0
                         : whence == SEEK_CUR ? position_
                                              : std::ssize(file_.bytes);
  int64_t place = 0;
  if (__builtin_add_overflow(origin, offset, &place) || place < 0) return -1;
  return position_ = place;
}

sf_count_t SoundFile::ReadBytes(char* out, sf_count_t count) {
  count = std::min(count, std::ssize(file_.bytes) - position_);
  if (count <= 0) return 0;
  file_.bytes.copy(out, count, position_);
  if (file_.container == AudioContainer::kFlac) {
    for (int64_t i = std::max(position_, kFlacCountStart);
         i < std::min(position_ + count, kFlacCountEnd); ++i)
      out[i - position_] = static_cast<char>(file_.bytes[i] | FlacCountBits(i));
  }
  position_ += count;
  return count;
}

}  // namespace mirrorfeed::internal::audio
