#include "audio/src/module/containers.h"

#include <ogg/ogg.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "audio/src/module/mp3_frames.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::audio {
namespace {

constexpr char kUnknownLengthAdvice[] =
    "; `allow_unknown_length: true` reads such a file to its end";

uint64_t BigEndian(std::string_view bytes, int bits_each = 8) {
  uint64_t value = 0;
  for (const char byte : bytes)
    value = (value << bits_each) | static_cast<uint8_t>(byte);
  return value;
}

uint64_t LittleEndian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;)
    value = (value << 8) | static_cast<uint8_t>(bytes[i]);
  return value;
}

absl::StatusOr<std::string_view> SkipId3Tags(std::string_view file) {
  while (StartsWithId3(file)) {
    const bool has_footer = (file[5] & 0x10) != 0;
    const uint64_t size =
        BigEndian(file.substr(6, 4), 7) + (has_footer ? 20 : 10);
    if (size > file.size()) return DataLoss("it is cut short, in its ID3 tag");
    file.remove_prefix(size);
    // Some programs do not count their padding.
    file.remove_prefix(std::min(file.find_first_not_of('\0'), file.size()));
  }
  return file;
}

bool StartsWithChunk(std::string_view bytes) {
  return std::ranges::all_of(bytes.substr(0, 4), absl::ascii_isprint);
}

// The samples start at `start`. The header claims `size` bytes of them, and
// `riff_size` after its own first 8.
absl::Status CheckWavData(std::string_view file, size_t start, uint64_t size,
                          uint64_t riff_size) {
  const uint64_t there = file.size() - start;
  if (size > there) {
    return DataLoss("it is cut short: its WAV header claims ", size,
                    " bytes of samples, and there are ", there);
  }
  // What follows the samples must be another chunk, unless it lies past the
  // claimed end. Not every program pads a chunk of odd size.
  const size_t end = start + size;
  const std::string_view rest = file.substr(end);
  if (rest.size() < 8 || (size > 0 && riff_size < end) ||
      StartsWithChunk(rest) || StartsWithChunk(rest.substr(size % 2)))
    return absl::OkStatus();
  return DataLoss("its WAV header claims ", size, " bytes of samples, but ",
                  there, " follow; it is damaged, or was not finished");
}

// Gives the samples from `start` on a header that has their size.
absl::StatusOr<CheckedFile> CompleteWav(std::string_view file, size_t start) {
  if (file.size() > UINT32_MAX)
    return DataLoss("its WAV header states no length, and it has over 4 GiB");
  std::string header(file.substr(0, start));
  for (const size_t end : {size_t{8}, start}) {
    for (size_t i = 0; i < 4; ++i) {
      header[file.starts_with("RIFX") ? end - 1 - i : end - 4 + i] =
          static_cast<char>((file.size() - end) >> (8 * i));
    }
  }
  return CheckedFile{AudioContainer::kWav, file.substr(start),
                     std::move(header)};
}

absl::StatusOr<CheckedFile> CheckWav(std::string_view file,
                                     bool allow_unknown_length) {
  const auto size_at = [file](size_t place) {
    const std::string_view bytes = file.substr(place, 4);
    return file.starts_with("RIFX") ? BigEndian(bytes) : LittleEndian(bytes);
  };
  uint64_t riff_size = size_at(4);
  // RF64 has its sizes in a chunk of their own.
  std::optional<uint64_t> long_size;
  for (size_t place = 12; place + 8 <= file.size();) {
    const std::string_view name = file.substr(place, 4);
    const uint64_t size = size_at(place + 4);
    place += 8;
    if (name == "data") {
      absl::Status status =
          CheckWavData(file, place, long_size.value_or(size), riff_size);
      if (status.ok()) return CheckedFile{AudioContainer::kWav, file};
      // What programs write when they cannot go back to the header.
      if (file.starts_with("RF64") || (size > 0 && size < 0x7FFF0000))
        return status;
      if (allow_unknown_length) return CompleteWav(file, place);
      return DataLoss(status.message(), ", as if it was written to a pipe",
                      kUnknownLengthAdvice);
    }
    if (name == "ds64" && file.starts_with("RF64") &&
        place + 16 <= file.size()) {
      riff_size = LittleEndian(file.substr(place, 8));
      long_size = LittleEndian(file.substr(place + 8, 8));
    }
    place += size + size % 2;
  }
  return DataLoss("it is cut short or damaged: the WAV file has no data chunk");
}

absl::StatusOr<CheckedFile> CheckAiff(std::string_view file) {
  std::optional<int64_t> frames;
  bool has_sound = false;
  for (size_t place = 12; place + 8 <= file.size();) {
    const std::string_view name = file.substr(place, 4);
    const uint64_t size = BigEndian(file.substr(place + 4, 4));
    place += 8;
    if (size > file.size() - place) {
      return DataLoss("it is cut short: its AIFF chunk '", Printable(name),
                      "' claims ", size, " bytes, and there are ",
                      file.size() - place);
    }
    if (name == "COMM" && size >= 18) {
      // Apple's ADPCM counts packets.
      const bool has_packets =
          size >= 22 && file.substr(place + 18, 4) == "ima4";
      frames = BigEndian(file.substr(place + 2, 4)) * (has_packets ? 64 : 1);
    }
    has_sound |= name == "SSND";
    if (frames && has_sound) {
      return CheckedFile{.container = AudioContainer::kAiff,
                         .bytes = file,
                         .stated_frames = frames};
    }
    place += size + size % 2;
  }
  return DataLoss(
      "it is cut short or damaged: the AIFF file lacks its COMM or SSND chunk");
}

// Its header is text, with a line "NAME -TYPE VALUE" for each field.
absl::StatusOr<CheckedFile> CheckSphere(std::string_view file,
                                        bool allow_unknown_length) {
  const size_t end = file.find("\nend_head");
  if (end == std::string_view::npos)
    return DataLoss("it is cut short or damaged: its SPHERE header has no end");
  const std::string_view header = file.substr(0, end);
  if (header.find(",embedded-") != std::string_view::npos) {
    return DataLoss(
        "it is a compressed SPHERE file, which is not read; `sph2pipe -f wav` "
        "converts it");
  }
  CheckedFile checked = {AudioContainer::kSphere, file};
  constexpr std::string_view kCount = "\nsample_count -i ";
  const size_t place = header.find(kCount);
  if (place == std::string_view::npos) {
    if (allow_unknown_length) return checked;
    return DataLoss("its SPHERE header states no length", kUnknownLengthAdvice);
  }
  const std::string count(
      header.substr(place + kCount.size(),
                    header.find('\n', place + 1) - place - kCount.size()));
  if (!absl::SimpleAtoi(count, &checked.stated_frames.emplace()))
    return DataLoss("its SPHERE header has the sample_count '",
                    Printable(count), "'");
  return checked;
}

absl::StatusOr<CheckedFile> CheckFlac(std::string_view file,
                                      bool allow_unknown_length) {
  if (std::ssize(file) < kFlacCountEnd)
    return DataLoss("it is cut short, in its FLAC header");
  const auto frames = static_cast<int64_t>(
      BigEndian(file.substr(kFlacCountStart, kFlacCountEnd - kFlacCountStart)) &
      0xFFFFFFFFF);
  if (frames == 0 && !allow_unknown_length) {
    return DataLoss(
        "its header states no length, as if it was written to a pipe",
        kUnknownLengthAdvice);
  }
  return CheckedFile{.container = AudioContainer::kFlac,
                     .bytes = file,
                     .stated_frames = frames,
                     .needs_count = frames == 0};
}

// A decoder passes over a page whose checksum is wrong.
absl::Status CheckOgg(std::string_view file) {
  constexpr int kBytesAtATime = 1 << 16;
  ogg_sync_state sync;
  ogg_sync_init(&sync);
  const absl::Cleanup clear = [&sync] { ogg_sync_clear(&sync); };
  ogg_page page;
  size_t place = 0;
  size_t given = 0;
  int serial = 0;
  for (int64_t number = 0;;) {
    const int64_t size = ogg_sync_pageseek(&sync, &page);
    if (size < 0)
      return DataLoss("its Ogg page at byte ", place, " is damaged");
    if (size == 0) {
      if (given == file.size())
        return DataLoss("it is cut short: its Ogg stream has no last page");
      char* const room = ogg_sync_buffer(&sync, kBytesAtATime);
      if (room == nullptr) return absl::ResourceExhaustedError("out of memory");
      const size_t count = file.copy(room, kBytesAtATime, given);
      ogg_sync_wrote(&sync, static_cast<int>(count));
      given += count;
      continue;
    }
    if (number == 0) serial = ogg_page_serialno(&page);
    if (ogg_page_serialno(&page) != serial) break;
    if (ogg_page_pageno(&page) != number++)
      return DataLoss("an Ogg page is missing before byte ", place);
    place += size;
    if (ogg_page_eos(&page) == 0) continue;
    if (file.substr(place).starts_with("OggS")) break;
    return absl::OkStatus();
  }
  return DataLoss("it has a second Ogg stream at byte ", place,
                  ", and only files of one are read");
}

// Without a count of frames, a decoder only estimates the length.
absl::StatusOr<CheckedFile> CheckMp3(std::string_view file,
                                     bool allow_unknown_length) {
  constexpr uint64_t kHasFrames = 1;
  constexpr uint64_t kHasBytes = 2;
  const std::string_view xing = XingHeaderOf(file);
  const uint64_t flags = xing.empty() ? 0 : BigEndian(xing.substr(4, 4));
  if ((flags & kHasFrames) == 0 || BigEndian(xing.substr(8, 4)) == 0) {
    if (allow_unknown_length) return CountMp3Frames(file);
    return DataLoss(
        "the MP3 file has no Xing or Info header that states its length",
        kUnknownLengthAdvice);
  }
  CheckedFile checked = {AudioContainer::kMp3, file};
  if ((flags & kHasBytes) == 0) return checked;
  const uint64_t size = BigEndian(xing.substr(12, 4));
  // Some programs count an ID3 tag too, so a shortfall is left to the decoder.
  if (size >= file.size()) return checked;
  // Others leave the header's own frame out.
  constexpr size_t kLargestFrameAndTag = 1441 + 128;
  const std::string_view rest = SkipId3Tags(file.substr(size)).value_or("");
  if (rest.size() <= kLargestFrameAndTag || !StartsWithMp3Frame(rest))
    return checked;
  return DataLoss("its MP3 header claims ", size,
                  " bytes, but more audio follows them");
}

// Empty if it is not known.
std::string_view NameOfOtherAudio(std::string_view bytes) {
  struct Kind {
    std::string_view name;
    std::string_view magic;
    size_t place = 0;
  };
  constexpr auto kKinds =
      std::to_array<Kind>({{"an MP4 or M4A", "ftyp", 4},
                           {"a WebM or Matroska", "\x1A\x45\xDF\xA3"},
                           {"a WMA", "\x30\x26\xB2\x75"},
                           {"an AMR", "#!AMR"},
                           {"an AU", ".snd"},
                           {"a CAF", "caff"},
                           {"a Wave64", "riff"},
                           {"a WavPack", "wvpk"},
                           {"a Monkey's Audio", "MAC "},
                           {"a Shorten", "ajkg"}});
  if (bytes.size() < 12) return {};
  for (const auto& [name, magic, place] : kKinds) {
    if (bytes.substr(place).starts_with(magic)) return name;
  }
  if (bytes[0] != '\xff') return {};
  if ((bytes[1] & 0xF6) == 0xF0) return "an AAC";
  return (bytes[1] & 0xF6) == 0xF4 ? "an MP2" : "";
}

absl::Status RefuseOtherContent(std::string_view bytes) {
  constexpr size_t kMaxPathBytes = 4096;
  const std::string_view line =
      bytes.substr(0, bytes.find_last_not_of("\r\n") + 1);
  const bool is_text = !line.empty() && line.size() <= kMaxPathBytes &&
                       std::ranges::none_of(line, absl::ascii_iscntrl);
  if (const std::string_view name = NameOfOtherAudio(bytes);
      !is_text && !name.empty()) {
    return DataLoss(
        "it is ", name,
        " file, which is not read; `ffmpeg -i IN OUT.flac` converts it");
  }
  return DataLoss(
      "it is not a WAV, AIFF, SPHERE, FLAC, Ogg or MP3 file, but starts with '",
      Printable(bytes.substr(0, 32)), "'",
      is_text ? "; if that is a path, apply read_file first" : "");
}

}  // namespace

absl::StatusOr<CheckedFile> CheckContainer(std::string_view file,
                                           bool allow_unknown_length) {
  if (file.empty()) return DataLoss("it is empty, and so no audio file");
  MF_ASSIGN_OR_RETURN(const std::string_view bytes, SkipId3Tags(file));
  if (bytes.empty()) return DataLoss("it has an ID3 tag, but no audio");
  switch (ContainerOf(bytes)) {
    case AudioContainer::kWav:
      return CheckWav(bytes, allow_unknown_length);
    case AudioContainer::kAiff:
      return CheckAiff(bytes);
    case AudioContainer::kSphere:
      return CheckSphere(bytes, allow_unknown_length);
    case AudioContainer::kFlac:
      return CheckFlac(bytes, allow_unknown_length);
    case AudioContainer::kOgg:
      MF_RETURN_IF_ERROR(CheckOgg(bytes));
      return CheckedFile{AudioContainer::kOgg, bytes};
    case AudioContainer::kMp3:
      return CheckMp3(bytes, allow_unknown_length);
    case AudioContainer::kUnknown:
      break;
  }
  return RefuseOtherContent(bytes);
}

}  // namespace mirrorfeed::internal::audio
