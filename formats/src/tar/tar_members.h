#ifndef MIRRORFEED_FORMATS_TAR_TAR_MEMBERS_H_
#define MIRRORFEED_FORMATS_TAR_TAR_MEMBERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/common/archive.h"
#include "formats/src/common/record_parser.h"

namespace mirrorfeed::internal {

inline constexpr int64_t kTarBlock = 512;

// A member of a tar file, under WebDataset's rule for names.
struct TarMember {
  // Both are empty for what is no part of a sample, such as a folder or a
  // hidden file. The extension is in lower case.
  std::string key;
  std::string extension;
  // An error for one whose content does not lie in the file as it is.
  absl::StatusOr<std::string_view> content = std::string_view();
};

// The members that lie whole within some bytes, which start at a header.
class TarMembers {
 public:
  explicit TarMembers(std::string_view bytes) : bytes_(bytes) {}
  TarMembers(const TarMembers&) = delete;
  TarMembers& operator=(const TarMembers&) = delete;

  // None at the mark that ends an archive, or where the bytes run out.
  absl::StatusOr<std::optional<TarMember>> Next();

  // Where the last member that was given ends.
  int64_t end() const { return end_; }
  bool is_at_mark() const;

 private:
  absl::Status Open();

  const std::string_view bytes_;
  std::optional<Archive> archive_;
  int times_read_ = 0;  // More than once if libarchive has wanted more.
  int64_t end_ = 0;
};

// Whether `bytes` start with a whole block of zeros.
bool StartsWithZeroBlock(std::string_view bytes);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TAR_TAR_MEMBERS_H_
