// Telling a file's format from its first bytes, so that one format is never
// read as another.

#ifndef MIRRORFEED_FORMATS_SIGNATURE_H_
#define MIRRORFEED_FORMATS_SIGNATURE_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

// How many of a file's first bytes tell its format.
inline constexpr size_t kHeadBytes = 4096;

enum class FileFormat : uint8_t {
  kNpy,
  kZip,
  kIdx,
  kLlmcTokens,
  kTFRecord,
  kTar,
  kImage,
  kCompressed,
  // One that no source reads.
  kOther,
  kUnknown,
};

struct Signature {
  FileFormat format;
  // As in "it is a Parquet file"; for kCompressed, such as "gzip".
  std::string_view name;
  // What to do with such a file.
  std::string_view advice;
  std::string_view magic;
  size_t offset = 0;
  // For a format whose `magic` is short or plain, so that tokens could match
  // it.
  bool (*confirm)(std::string_view head) = nullptr;
};

// Null if the format is not known.
const Signature* FindSignature(std::string_view head);
FileFormat FormatOf(std::string_view head);

// Such as "gzip", "zlib" or "zstd", or empty for a file that is not compressed.
std::string_view CompressionOf(std::string_view head);

// Whether it has no control characters but those of text.
bool LooksLikeText(std::string_view head);

// For a file that is not `wanted`, such as "a TFRecord file": an error that
// says what it is instead, or else OK.
absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted);

// The same for content with no signature of its own, such as "tokens", which
// the user may insist on by giving that argument.
absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted,
                               std::string_view argument);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SIGNATURE_H_
