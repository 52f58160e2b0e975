#include "io/interface/compression.h"

#include "base/interface/errors.h"
#include "io/src/inflater.h"

namespace mirrorfeed::internal {

bool Decompresses(std::string_view bytes, Compression compression, bool whole) {
  Inflater inflater(compression);
  std::array<char, 4096> discarded;
  do {
    std::span<char> out = discarded;
    if (!inflater.Inflate(bytes, out).ok()) return false;
  } while (!bytes.empty());
  return !whole || inflater.is_between_members();
}

absl::StatusOr<int64_t> Gunzip(std::string_view gzip, std::span<char> out) {
  Inflater inflater(Compression::kGzip);
  std::string_view in = gzip;
  std::span<char> room = out;
  while (!room.empty() && in.starts_with(kGzipMagic)) {
    const bool is_valid = inflater.InflateMember(in, room).ok();
    if (is_valid && (inflater.is_between_members() || room.empty())) continue;
    return DataLoss(is_valid ? "cut short" : "damaged", " near byte ",
                    gzip.size() - in.size(), " of its gzip data");
  }
  return out.size() - room.size();
}

}  // namespace mirrorfeed::internal
