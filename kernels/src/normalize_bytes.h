// Normalising uint8 by one mean and deviation, with no division.

#ifndef MIRRORFEED_KERNELS_NORMALIZE_BYTES_H_
#define MIRRORFEED_KERNELS_NORMALIZE_BYTES_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/value_op.h"

namespace mirrorfeed::internal {

// As ApplyOp, and with the same bits. It returns false, and writes nothing, for
// any other operation, for extreme constants, or on a CPU with no fused
// multiply-add.
bool TryNormalizeBytes(const ValueOp& op, const std::byte* in, int64_t count,
                       std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_NORMALIZE_BYTES_H_
