#include "audio/src/module/mp3_frames.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "base/interface/errors.h"

namespace mirrorfeed::internal::audio {
namespace {

// Of the frame that `bytes` start with; 0 if there is none, or it has a free
// bit rate.
size_t Mp3FrameBytes(std::string_view bytes) {
  // In kbit/s, by the header's index.
  constexpr std::array<size_t, 16> kMpeg1Rates = {
      0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0};
  constexpr std::array<size_t, 16> kMpeg2Rates = {
      0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0};
  constexpr std::array<size_t, 4> kSampleRates = {44100, 48000, 32000, 0};
  // For MPEG 2.5, a reserved number, 2 and 1.
  constexpr std::array<size_t, 4> kDivisors = {4, 0, 2, 1};
  if (!StartsWithMp3Frame(bytes)) return 0;
  const size_t divisor = kDivisors[(bytes[1] >> 3) & 3];
  const size_t rate = kSampleRates[(bytes[2] >> 2) & 3];
  const size_t kbits =
      (divisor == 1 ? kMpeg1Rates : kMpeg2Rates)[(bytes[2] >> 4) & 15];
  if (divisor == 0 || rate == 0 || kbits == 0) return 0;
  return (divisor == 1 ? 144000 : 72000) * kbits / (rate / divisor) +
         ((bytes[2] >> 1) & 1);
}

// A frame like `first`, with no sound.
std::string XingFrameFor(std::string_view first, uint32_t count) {
  std::string frame(first.substr(0, 4));
  // No checksum, and a bit rate that leaves room.
  frame[1] = static_cast<char>(frame[1] | 1);
  frame[2] = static_cast<char>((frame[2] & 0x0C) | 0x90);
  const size_t size = Mp3FrameBytes(frame);
  frame.resize(XingPlaceIn(frame));
  // Its one flag says that there is a count.
  frame.append("Xing\0\0\0\1", 8);
  for (int shift = 24; shift >= 0; shift -= 8)
    frame += static_cast<char>(count >> shift);
  frame.resize(size);
  return frame;
}

bool MayFollowMp3Frames(std::string_view rest) {
  return rest.find_first_not_of('\0') == std::string_view::npos ||
         (rest.starts_with("TAG") && rest.size() <= 128 + 227) ||
         rest.starts_with("APETAGEX") || rest.starts_with("LYRICSBEGIN");
}

}  // namespace

absl::StatusOr<CheckedFile> CountMp3Frames(std::string_view file) {
  // A header with no count is a frame that holds no sound.
  const size_t start = XingHeaderOf(file).empty() ? 0 : Mp3FrameBytes(file);
  size_t end = start;
  uint32_t count = 0;
  for (; end < file.size(); ++count) {
    const size_t size = Mp3FrameBytes(file.substr(end));
    if (size == 0) break;
    end += size;
  }
  if (end > file.size())
    return DataLoss("it is cut short, within an MP3 frame");
  if (count == 0 || !MayFollowMp3Frames(file.substr(end))) {
    return DataLoss(
        "it is damaged, or has a free bit rate: there is no MP3 frame ", end,
        " bytes after the first");
  }
  const std::string_view frames = file.substr(start, end - start);
  return CheckedFile{.container = AudioContainer::kMp3,
                     .bytes = frames,
                     .header = XingFrameFor(frames, count),
                     .needs_count = true};
}

}  // namespace mirrorfeed::internal::audio
