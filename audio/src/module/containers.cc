#include "audio/src/module/containers.h"

#include <ogg/ogg.h>

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::audio {
namespace {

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
    // What programs write when they cannot go back to the header.
    const bool is_placeholder = size >= 0x7FFF0000 && size <= 0xFFFFFFFF;
    return DataLoss("it is cut short",
                    is_placeholder ? ", or was written to a pipe" : "",
                    ": its WAV header claims ", size,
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

absl::Status CheckWav(std::string_view file) {
  uint64_t riff_size = LittleEndian(file.substr(4, 4));
  // RF64 has its sizes in a chunk of their own.
  std::optional<uint64_t> long_size;
  for (size_t place = 12; place + 8 <= file.size();) {
    const std::string_view name = file.substr(place, 4);
    const uint64_t size = LittleEndian(file.substr(place + 4, 4));
    place += 8;
    if (name == "data")
      return CheckWavData(file, place, long_size.value_or(size), riff_size);
    if (name == "ds64" && file.starts_with("RF64") &&
        place + 16 <= file.size()) {
      riff_size = LittleEndian(file.substr(place, 8));
      long_size = LittleEndian(file.substr(place + 8, 8));
    }
    place += size + size % 2;
  }
  return DataLoss("it is cut short or damaged: the WAV file has no data chunk");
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
absl::Status CheckMp3(std::string_view file) {
  constexpr uint64_t kHasFrames = 1;
  constexpr uint64_t kHasBytes = 2;
  const std::string_view xing = XingHeaderOf(file);
  const uint64_t flags = xing.empty() ? 0 : BigEndian(xing.substr(4, 4));
  if ((flags & kHasFrames) == 0 || BigEndian(xing.substr(8, 4)) == 0) {
    return DataLoss(
        "the MP3 file has no Xing or Info header that states its length; "
        "`ffmpeg -i IN -c copy OUT.mp3` adds one");
  }
  if ((flags & kHasBytes) == 0) return absl::OkStatus();
  const uint64_t size = BigEndian(xing.substr(12, 4));
  // Some programs count an ID3 tag too, so a shortfall is left to the decoder.
  if (size >= file.size()) return absl::OkStatus();
  // Others leave the header's own frame out.
  constexpr size_t kLargestFrameAndTag = 1441 + 128;
  const std::string_view rest = SkipId3Tags(file.substr(size)).value_or("");
  if (rest.size() <= kLargestFrameAndTag || !StartsWithMp3Frame(rest))
    return absl::OkStatus();
  return DataLoss("its MP3 header claims ", size,
                  " bytes, but more audio follows them");
}

}  // namespace

absl::StatusOr<CheckedFile> CheckContainer(std::string_view file) {
  if (file.empty()) return DataLoss("it is empty, and so no audio file");
  MF_ASSIGN_OR_RETURN(const std::string_view bytes, SkipId3Tags(file));
  const AudioContainer container = ContainerOf(bytes);
  switch (container) {
    case AudioContainer::kWav:
      MF_RETURN_IF_ERROR(CheckWav(bytes));
      break;
    case AudioContainer::kOgg:
      MF_RETURN_IF_ERROR(CheckOgg(bytes));
      break;
    case AudioContainer::kMp3:
      MF_RETURN_IF_ERROR(CheckMp3(bytes));
      break;
    case AudioContainer::kFlac:
      break;
    case AudioContainer::kUnknown:
      return DataLoss(
          "it is not a WAV, FLAC, Ogg or MP3 file, but starts with '",
          Printable(bytes.substr(0, 32)),
          "'; if that is a path, apply read_file first");
  }
  return CheckedFile{container, bytes};
}

}  // namespace mirrorfeed::internal::audio
