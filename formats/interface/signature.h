// Telling a file's format from its first bytes, so that one format is never
// read as another.

#ifndef MIRRORFEED_FORMATS_SIGNATURE_H_
#define MIRRORFEED_FORMATS_SIGNATURE_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

// Magic bytes, within the first kHeadBytes of a file.
struct Signature {
  // Completes "it is", as in "a Parquet file".
  std::string_view description;
  // What to do with such a file, as in "read it with tfrecord".
  std::string_view advice;
  // If it has a zero byte, write it as "..."sv.
  std::string_view magic;
  size_t offset = 0;
  // A further check, for magic so short or plain that other data could match.
  // Without one, printable magic does not count in a file that looks like text.
  bool (*confirm)(std::string_view head) = nullptr;
};

// The Format::name of the format whose signature `head` has, or empty.
std::string_view FormatOf(std::string_view head);

// Such as "gzip", "zlib" or "zstd", or empty for a file that is not compressed.
std::string_view CompressionOf(std::string_view head);

// Whether it starts as a file that decode_image takes.
bool IsEncodedImage(std::string_view head);

// Whether it has no control characters but those of text.
bool LooksLikeText(std::string_view head);

// For a file that is not `wanted`, such as "a TFRecord file": an error that
// says what it is instead, or else OK.
absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted);

// The same, for content with no signature of its own, such as "tokens", which
// the user may insist on by giving that argument.
absl::Status RefuseKnownFormat(std::string_view head, std::string_view wanted,
                               std::string_view argument);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SIGNATURE_H_
