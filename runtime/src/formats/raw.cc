#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/files/compression.h"
#include "runtime/src/formats/file_bytes.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::StatusOr<Tensor> ReadRawFile(const std::filesystem::path& path,
                                   DType dtype, const Shape& row_shape,
                                   int64_t offset, ArrayFileOptions options) {
  if (dtype == DType::kString) {
    return InvalidArgument("a raw file cannot hold strings");
  }
  if (!row_shape.is_known() || row_shape.value_count() == 0) {
    return InvalidArgument("each dimension of row_shape must be at least 1");
  }
  if (offset < 0) {
    return InvalidArgument("offset must not be negative, got ", offset);
  }
  MF_ASSIGN_OR_RETURN(const FileBytes file, MapFile(path, options.mmap));
  MF_RETURN_IF_ERROR(RefuseCompressed(file.text()));
  if (offset > file.size()) {
    return DataLoss("ends at byte ", file.size(), ", before the offset ",
                    offset);
  }
  const int64_t row_bytes =
      SaturatingMultiply(row_shape.value_count(), DTypeSize(dtype));
  const int64_t rows = (file.size() - offset) / row_bytes;
  return ToTensor(
      file,
      {.dtype = dtype, .shape = row_shape.Stacked(rows), .offset = offset});
}

}  // namespace
}  // namespace internal

absl::StatusOr<Tensor> ReadRaw(const std::filesystem::path& path, DType dtype,
                               const Shape& row_shape, int64_t offset,
                               ArrayFileOptions options) {
  return internal::Within(
      path.native(),
      internal::ReadRawFile(path, dtype, row_shape, offset, options));
}

}  // namespace mirrorfeed
