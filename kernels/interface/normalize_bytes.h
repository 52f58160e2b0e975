// Normalising uint8 by one mean and deviation, with no division.

#ifndef MIRRORFEED_KERNELS_NORMALIZE_BYTES_H_
#define MIRRORFEED_KERNELS_NORMALIZE_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/interface/value_op.h"

namespace mirrorfeed::internal {

// As ApplyOp on `rows` of `count` bytes, and with the same bits. Their results
// follow one another. It returns false, and writes nothing, for any other
// operation, for extreme constants, or on a CPU with no fused multiply-add.
bool TryNormalizeBytes(const ValueOp& op,
                       std::span<const std::byte* const> rows, int64_t count,
                       std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_NORMALIZE_BYTES_H_
