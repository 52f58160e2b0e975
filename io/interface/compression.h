#ifndef MIRRORFEED_IO_COMPRESSION_H_
#define MIRRORFEED_IO_COMPRESSION_H_

#include <zlib.h>

#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::internal {

// Decompresses gzip or zlib data of any number of members.
class Inflater {
 public:
  explicit Inflater(Compression compression);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Takes from the front of `in`, and fills the front of `out`, until either is
  // used up. Both are left at what remains.
  absl::Status Inflate(std::string_view& in, std::span<char>& out);

  // Whether the data may end here.
  bool is_between_members() const { return is_between_members_; }

 private:
  z_stream stream_ = {};
  bool is_between_members_ = true;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_COMPRESSION_H_
