// How a global batch is shared among replicas.

#ifndef MIRRORFEED_REMAINDER_H_
#define MIRRORFEED_REMAINDER_H_

#include <cstdint>

namespace mirrorfeed {

// Of a batch's n rows, replica r of R gets a run of n / R, and one more if
// r < n % R. This says what happens where that is uneven. The batch size is
// that of the last Batch stage.
enum class Remainder : uint8_t {
  // Replicas may differ by a row, and may have none.
  kKeep,
  // A step whose batch is short is left out.
  kDrop,
  // Zeros fill each replica's tensors up to ceil(batch size / R) rows.
  kPad,
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_REMAINDER_H_
