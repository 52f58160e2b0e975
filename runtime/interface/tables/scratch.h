#ifndef MIRRORFEED_RUNTIME_TABLES_SCRATCH_H_
#define MIRRORFEED_RUNTIME_TABLES_SCRATCH_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "base/interface/memory_pool.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// Temporary memory for one scope. It goes back to its pool, so in
// steady state it is warm in the cache and costs no allocation.
class Scratch {
 public:
  explicit Scratch(MemoryPool& pool) : pool_(pool) {}

  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  MemoryPool& pool() const { return pool_; }

  // Ends the use of all that has been taken, and keeps it for the next
  // requests.
  void Reuse() { in_use_ = 0; }

  absl::StatusOr<std::byte*> Take(int64_t bytes);

  // Room for `count` elements, in the fields that `wanted` does not leave out.
  absl::StatusOr<FieldPointers> TakeLike(Outputs wanted, const Layout& layout,
                                         int64_t count);

  // `out`, with room for `count` elements in the fields that it leaves out.
  absl::StatusOr<FieldPointers> Complete(Outputs out, const Layout& layout,
                                         int64_t count);

 private:
  MemoryPool& pool_;
  absl::InlinedVector<Buffer, 2> taken_;
  size_t in_use_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_SCRATCH_H_
