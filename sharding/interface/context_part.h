#ifndef MIRRORFEED_SHARDING_CONTEXT_PART_H_
#define MIRRORFEED_SHARDING_CONTEXT_PART_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/parallel_ranks.h"

namespace mirrorfeed::internal {

// What one context rank has of each row: some equal chunks of its first axis.
struct ContextPart {
  static ContextPart Of(const ParallelRank& context, ContextSplit split);

  // Whether the field's rows can be cut, as far as its shape is known.
  absl::Status Check(const FieldSpec& batch) const;
  // Takes that part of one field of a batch.
  Function Cut() const;

  int64_t chunks = 1;
  absl::InlinedVector<int64_t, 2> own = {0};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_SHARDING_CONTEXT_PART_H_
