#include "io/interface/chunk_store.h"

#include <atomic>
#include <utility>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

uint64_t NewStoreId() {
  static std::atomic<uint64_t> stores = 0;
  return stores++;
}

}  // namespace

absl::StatusOr<Buffer> ChunkMemory::Allocate(int64_t bytes) {
  if (min_room_ > 0 && pool_.room() - min_room_ < bytes)
    return absl::ResourceExhaustedError("no room to decode ahead");
  // Each reusable buffer is a mapping, of which a process has only so many.
  const int64_t large = is_temporary_ ? int64_t{32} << 10 : int64_t{2} << 20;
  MF_ASSIGN_OR_RETURN(Buffer buffer, bytes >= large
                                         ? pool_.AllocateReusable(bytes)
                                         : pool_.Allocate(bytes));
  MF_ASSIGN_OR_RETURN(Charge charge, Charge::Take(tally_, bytes));
  buffer.AddCharge(std::move(charge));
  return buffer;
}

ChunkStore::ChunkStore(size_t part_count)
    : id_(NewStoreId()), part_count_(part_count) {}

}  // namespace mirrorfeed::internal
