#ifndef MIRRORFEED_IO_INFLATER_H_
#define MIRRORFEED_IO_INFLATER_H_

#include <zlib.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::internal {

// Decompresses gzip or zlib data of any number of members.
class Inflater {
 public:
  // What zlib allocates for one: a window of 32 KiB, and 7 KiB of tables.
  static constexpr int64_t kMemoryBytes = int64_t{40} << 10;

  explicit Inflater(Compression compression);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Takes from the front of `in`, and fills the front of `out`, until either is
  // used up. Both are left at what remains.
  absl::Status Inflate(std::string_view& in, std::span<char>& out);
  // The same, but it also stops at the end of a member.
  absl::Status InflateMember(std::string_view& in, std::span<char>& out);

  // Whether the data may end here.
  bool is_between_members() const { return is_between_members_; }

 private:
  z_stream stream_ = {};
  bool is_between_members_ = true;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INFLATER_H_
