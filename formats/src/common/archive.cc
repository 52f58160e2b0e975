#include "formats/src/common/archive.h"

#include <archive_entry.h>

#include <clocale>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {

Archive::Archive() : handle_(archive_read_new(), archive_read_free) {
  if (handle_ == nullptr) throw std::bad_alloc();
}

absl::StatusOr<std::optional<Archive::Member>> Archive::Next() {
  // Names are converted to the thread's locale, which must not show in results.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const absl::Cleanup restore = [own = uselocale(utf8)] { uselocale(own); };

  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(handle_.get(), &entry);
  if (result == ARCHIVE_EOF) return std::nullopt;
  // A warning is about a name's encoding or an attribute.
  if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return Error();
  const char* const name = archive_entry_pathname(entry);
  if (name == nullptr) return DataLoss("a member's name cannot be read");
  return Member{.name = name,
                .size = archive_entry_size(entry),
                .is_file = archive_entry_filetype(entry) == AE_IFREG,
                .is_link = archive_entry_hardlink(entry) != nullptr ||
                           archive_entry_filetype(entry) == AE_IFLNK,
                .is_sparse = archive_entry_sparse_count(entry) > 0};
}

absl::Status Archive::Read(std::span<std::byte> content) {
  const la_ssize_t count =
      archive_read_data(handle_.get(), content.data(), content.size());
  if (count < 0) return Error();
  // Asking for a byte more reaches the checksum, if there is one.
  std::byte extra;
  const la_ssize_t extras = archive_read_data(handle_.get(), &extra, 1);
  if (extras < 0) return Error();
  if (count + extras == std::ssize(content) && extras == 0) {
    return absl::OkStatus();
  }
  return DataLoss("the data is not as long as its header says");
}

absl::Status Archive::Verify() {
  const void* block = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  int result = ARCHIVE_OK;
  while (result == ARCHIVE_OK)
    result = archive_read_data_block(handle_.get(), &block, &size, &offset);
  return result == ARCHIVE_EOF ? absl::OkStatus() : Error();
}

absl::Status Archive::Error() const {
  const char* const cause = archive_error_string(get());
  return DataLoss("damaged or cut short (",
                  cause != nullptr ? cause : "no cause is given", ")");
}

}  // namespace mirrorfeed::internal
