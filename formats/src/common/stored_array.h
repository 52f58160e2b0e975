// Arrays that lie whole in a file.

#ifndef MIRRORFEED_FORMATS_COMMON_STORED_ARRAY_H_
#define MIRRORFEED_FORMATS_COMMON_STORED_ARRAY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

// How an array lies in a file.
struct StoredArray {
  DType dtype = DType::kUInt8;
  Shape shape;
  int64_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;

  // Saturates.
  int64_t end() const;
  absl::Status CheckWithin(int64_t file_size) const;
  // Whether its values lie in another order than a tensor's.
  bool needs_swap() const { return big_endian && DTypeSize(dtype) > 1; }
  bool needs_transpose() const { return fortran_order && shape.size() > 1; }
};

// For NumPy's code of a number or bool, such as "f4", with no byte order.
std::optional<DType> DTypeOfNumpyCode(std::string_view code);

// Between big-endian and little-endian.
void SwapByteOrder(DType dtype, std::span<std::byte> values);

// Shares the file's bytes, unless they have to be reordered.
absl::StatusOr<Tensor> ToTensor(const FileBytes& file,
                                const StoredArray& array);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_STORED_ARRAY_H_
