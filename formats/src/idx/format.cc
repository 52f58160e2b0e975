// IDX, the format of MNIST.

#include "formats/interface/format.h"

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>

#include "formats/src/common/inspect_helpers.h"
#include "mirrorfeed/array_files.h"

namespace mirrorfeed::internal {
namespace {

using std::string_view_literals::operator""sv;

// After the type of bytes: the rank, and big-endian dimensions that could be
// real.
bool HasIdxDimensions(std::string_view head) {
  const size_t rank = head.size() > 3 ? head[3] : 0;
  if (rank < 1 || rank > 4 || head.size() <= 4 + 4 * rank) return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t zeros = head.substr(4 + 4 * axis, 4).find_first_not_of('\0');
    if (zeros == head.npos || zeros < (axis == 0 ? 1 : 2)) return false;
  }
  return true;
}

// The signature covers only arrays of bytes.
bool IsOtherIdxFile(const InspectedFile& file) {
  return file.head.starts_with("\0\0"sv) && ReadIdx(file.path).ok();
}

absl::StatusOr<FileInfo> InspectIdx(const InspectedFile& file) {
  return InspectArray("value", ReadIdx(file.path));
}

}  // namespace

Format IdxFormat() {
  const ArrayBuilder array = {
      "idx",
      "Reads an IDX file, which is MNIST's format. A name that ends in .gz "
      "means gzip.",
      {"idx", "mmap"},
      [](const std::filesystem::path& file, std::optional<bool> mmap) {
        return ReadIdx(file, {mmap.value_or(true)});
      }};
  return {.name = "idx",
          .signatures = {{"an IDX file", "read it as {idx: PATH}", "\0\0\x08"sv,
                          0, HasIdxDimensions}},
          .arrays = {array},
          .guess = IsOtherIdxFile,
          .inspect = InspectIdx,
          .starter = ArrayStarter};
}

}  // namespace mirrorfeed::internal
