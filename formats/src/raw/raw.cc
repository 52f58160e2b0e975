#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/common/stored_array.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::StatusOr<Tensor> ParseRaw(const FileBytes& file, DType dtype,
                                const Shape& row_shape,
                                std::optional<int64_t> given_offset,
                                bool drop_remainder) {
  const int64_t offset = given_offset.value_or(0);
  if (dtype == DType::kString) {
    return InvalidArgument("a raw file cannot hold strings");
  }
  if (!row_shape.is_known() || row_shape.value_count() == 0) {
    return InvalidArgument("each dimension of row_shape must be at least 1");
  }
  if (offset < 0) {
    return InvalidArgument("offset must not be negative, got ", offset);
  }
  if (!given_offset)
    MF_RETURN_IF_ERROR(RefuseKnownFormat(file.text(), "raw values", "offset"));
  if (offset > file.size()) {
    return DataLoss("ends at byte ", file.size(), ", before the offset ",
                    offset);
  }
  const int64_t row_bytes =
      SaturatingMultiply(row_shape.value_count(), DTypeSize(dtype));
  const int64_t rows = (file.size() - offset) / row_bytes;
  if (const int64_t rest = (file.size() - offset) % row_bytes;
      rest > 0 && !drop_remainder) {
    return DataLoss(
        rest, " bytes are left over after ", rows, " rows of ", dtype,
        row_shape,
        ", so the file is cut short or dtype, row_shape or offset is wrong; "
        "`drop_remainder` leaves them out");
  }
  return ToTensor(
      file,
      {.dtype = dtype, .shape = row_shape.Stacked(rows), .offset = offset});
}

}  // namespace
}  // namespace internal

absl::StatusOr<Tensor> ReadRaw(const std::filesystem::path& path, DType dtype,
                               const Shape& row_shape,
                               std::optional<int64_t> offset,
                               ArrayFileOptions options) {
  return internal::ParseFile(
      path, options.mmap, [&](const internal::FileBytes& file) {
        return internal::ParseRaw(file, dtype, row_shape, offset,
                                  options.drop_remainder);
      });
}

}  // namespace mirrorfeed
