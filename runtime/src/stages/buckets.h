#ifndef MIRRORFEED_RUNTIME_STAGES_BUCKETS_H_
#define MIRRORFEED_RUNTIME_STAGES_BUCKETS_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "runtime/interface/graph/state.h"
#include "runtime/interface/tables/block.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed::internal {

// A moment from which buckets can be filled again. What they held then is not
// recorded, only how much.
struct BucketSnapshot {
  State input;
  std::vector<int64_t> held;
  int64_t events = 0;  // The input's elements and errors before it.
  int64_t errors = 0;
};

// The elements that wait for their batch to fill.
class Bucket {
 public:
  Bucket() = default;
  Bucket(const Bucket&) = delete;
  Bucket& operator=(const Bucket&) = delete;

  int64_t size() const { return size_; }
  // From which all that it holds can be had again. Null if it is empty.
  const BucketSnapshot* snapshot() const { return snapshot_.get(); }

  void Add(const TablePtr& table, int64_t row,
           const std::shared_ptr<const BucketSnapshot>& snapshot) {
    if (size_++ == 0) snapshot_ = snapshot;
    picker_.Pick(table, row);
  }

  // Empties it into `out`, unless that is null.
  void MoveTo(Block* out) {
    picker_.Flush();
    if (out != nullptr) {
      out->Append(settled_);
      out->Append(recent_);
    }
    Reset(0);
  }

  // For a replay: it holds so many that will only be thrown away.
  void Reset(int64_t placeholders) {
    picker_.Flush();
    settled_.Clear();
    recent_.Clear();
    size_ = placeholders;
    snapshot_ = nullptr;
  }

  // A rare bucket would otherwise keep a file's chunk for each element.
  absl::Status Compact(MemoryPool& pool) {
    picker_.Flush();
    return settled_.AppendCompacted(std::exchange(recent_, {}), pool);
  }

 private:
  int64_t size_ = 0;
  std::shared_ptr<const BucketSnapshot> snapshot_;
  Block settled_;
  Block recent_;
  Picker picker_{recent_, 0};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_BUCKETS_H_
