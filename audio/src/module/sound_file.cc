#include "audio/src/module/sound_file.h"

#include <algorithm>
#include <cstdio>
#include <iterator>
#include <vector>

#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::audio {
namespace {

// No checksum covers FLAC's count of frames, and a decoder stops there. So the
// decoder is shown the largest count, and CheckEnd finds out whether the true
// one was too low.
uint8_t FlacCountBits(int64_t place) {
  return place == kFlacCountStart ? 0x0F : 0xFF;
}

}  // namespace

absl::Status SoundFile::Open() {
  MF_RETURN_IF_ERROR(Start());
  if (file_.needs_count) return CountFrames();
  const int64_t stated = file_.stated_frames.value_or(shape_.frames);
  if (file_.container == AudioContainer::kFlac) shape_.frames = stated;
  if (shape_.frames < 0 || shape_.frames == SF_COUNT_MAX)
    return DataLoss("its length cannot be told from its header");
  if (shape_.frames == stated) return absl::OkStatus();
  return DataLoss("it is cut short or damaged: its header claims ", stated,
                  " samples, and there are ", shape_.frames);
}

absl::Status SoundFile::CountFrames() {
  // The caller refuses any file that has so many.
  constexpr int64_t kMaxSamples = int64_t{1} << 30;
  constexpr int64_t kFramesAtATime = 1024;
  std::vector<float> samples(kFramesAtATime * shape_.channels);
  int64_t frames = 0;
  while (frames * shape_.channels < kMaxSamples) {
    const sf_count_t count =
        sf_readf_float(handle_.get(), samples.data(), kFramesAtATime);
    frames += count;
    if (sf_error(handle_.get()) != SF_ERR_NO_ERROR) {
      return DataLoss("it is cut short or damaged near sample ", frames, ": ",
                      sf_strerror(handle_.get()));
    }
    if (count == 0) break;
  }
  MF_RETURN_IF_ERROR(Start());
  shape_.frames = frames;
  return absl::OkStatus();
}

absl::Status SoundFile::Start() {
  handle_.reset();
  position_ = 0;
  static SF_VIRTUAL_IO io = {
      .get_filelen = [](void* self) -> sf_count_t {
        return static_cast<SoundFile*>(self)->size();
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
                                              : size();
  int64_t place = 0;
  if (__builtin_add_overflow(origin, offset, &place) || place < 0) return -1;
  return position_ = place;
}

sf_count_t SoundFile::ReadBytes(char* out, sf_count_t count) {
  count = std::min(count, size() - position_);
  if (count <= 0) return 0;
  const int64_t header = std::ssize(file_.header);
  const int64_t first = std::clamp<int64_t>(header - position_, 0, count);
  if (first > 0) file_.header.copy(out, first, position_);
  if (first < count)
    file_.bytes.copy(out + first, count - first, position_ + first - header);
  if (file_.container == AudioContainer::kFlac) {
    for (int64_t i = std::max(position_, kFlacCountStart);
         i < std::min(position_ + count, kFlacCountEnd); ++i)
      out[i - position_] = static_cast<char>(file_.bytes[i] | FlacCountBits(i));
  }
  position_ += count;
  return count;
}

}  // namespace mirrorfeed::internal::audio
