#include "formats/src/tar/tar_members.h"

#include <archive.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// WebDataset keeps names such as __meta__/ for what is no sample.
bool IsTarMetadata(std::string_view path) {
  const std::string_view first = path.substr(0, path.find('/'));
  return first.size() >= 4 && first.starts_with("__") && first.ends_with("__");
}

TarMember Named(const Archive::Member& member) {
  const std::string& path = member.name;
  const size_t base = path.rfind('/') + 1;
  const size_t dot = path.find('.', base);
  if ((!member.is_file && !member.is_link) || dot == base ||
      dot == std::string::npos || IsTarMetadata(path))
    return {};
  return {path.substr(0, dot), absl::AsciiStrToLower(path.substr(dot + 1))};
}

}  // namespace

bool StartsWithZeroBlock(std::string_view bytes) {
  return std::ssize(bytes) >= kTarBlock &&
         bytes.substr(0, kTarBlock).find_first_not_of('\0') ==
             std::string_view::npos;
}

bool TarMembers::is_at_mark() const {
  return StartsWithZeroBlock(bytes_.substr(end_));
}

absl::StatusOr<std::optional<TarMember>> TarMembers::Next() {
  if (std::ssize(bytes_) - end_ < kTarBlock || is_at_mark())
    return std::nullopt;
  if (!archive_) MF_RETURN_IF_ERROR(Open());
  const int reads_before = times_read_;
  const absl::StatusOr<std::optional<Archive::Member>> next = archive_->Next();
  if (!next.ok() || !next->has_value()) {
    if (times_read_ > reads_before) return std::nullopt;
    return DataLoss("a tar header is damaged, or this is not a tar file");
  }
  const Archive::Member& header = **next;
  if (header.size < 0 || header.size > kLargestRecord) {
    return DataLoss("member '", Printable(header.name), "' has ", header.size,
                    " bytes; the limit is ", FormatBytes(kLargestRecord));
  }
  if (header.is_sparse)
    return DataLoss("member '", Printable(header.name),
                    "' is sparse; write the archive without --sparse");
  const int64_t start = archive_filter_bytes(archive_->get(), 0);
  if (archive_read_data_skip(archive_->get()) != ARCHIVE_OK)
    return std::nullopt;
  end_ = archive_filter_bytes(archive_->get(), 0);

  TarMember member = Named(header);
  member.content = bytes_.substr(start, std::min(header.size, end_ - start));
  if (header.is_link) {
    member.content = DataLoss(
        "member '", Printable(header.name),
        "' is a link; write the archive with --dereference --hard-dereference");
  }
  return member;
}

absl::Status TarMembers::Open() {
  const auto read = [](archive* /*reader*/, void* context,
                       const void** bytes) -> la_ssize_t {
    auto& self = *static_cast<TarMembers*>(context);
    *bytes = self.bytes_.data();
    return self.times_read_++ == 0 ? std::ssize(self.bytes_) : 0;
  };
  archive* const reader = archive_.emplace().get();
  // Unlike detection, this treats the first header as it does every other.
  archive_read_set_format(reader, ARCHIVE_FORMAT_TAR);
  return archive_read_open(reader, this, nullptr, read, nullptr) == ARCHIVE_OK
             ? absl::OkStatus()
             : archive_->Error();
}

}  // namespace mirrorfeed::internal
