// Arrays in files, as tensors for FromTensorSlices. Any thread may call these.
//
// A file is mapped, with no copy, unless it is compressed, big-endian or in
// Fortran order. The tensor owns the mapping, which lasts as long as any copy
// of it, or anything that is made from one. If the file changes, feeds and
// Tensor::CheckUnchanged give Aborted. Errors name the file and the cause: a
// damaged one gives DataLoss.

#ifndef MIRRORFEED_ARRAY_FILES_H_
#define MIRRORFEED_ARRAY_FILES_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {

struct ArrayFileOptions {
  // If not, the file is read into memory, and may then change.
  bool mmap = true;
  // For ReadRaw: leaves out a partial last row, which is otherwise an error.
  bool drop_remainder = false;
};

// What numpy.save writes, in formats 1 to 3, of numbers or strings.
absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path,
                               ArrayFileOptions options = {});

// One array of what numpy.savez or savez_compressed writes.
absl::StatusOr<Tensor> ReadNpz(const std::filesystem::path& path,
                               const std::string& key,
                               ArrayFileOptions options = {});

// MNIST's format, gzipped if the name ends in ".gz".
absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path,
                               ArrayFileOptions options = {});

// Little-endian values from byte `offset` on. Without one they start at 0, and
// a file of a known format is refused.
absl::StatusOr<Tensor> ReadRaw(const std::filesystem::path& path, DType dtype,
                               const Shape& row_shape = {},
                               std::optional<int64_t> offset = std::nullopt,
                               ArrayFileOptions options = {});

}  // namespace mirrorfeed

#endif  // MIRRORFEED_ARRAY_FILES_H_
