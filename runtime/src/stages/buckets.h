#ifndef MIRRORFEED_RUNTIME_STAGES_BUCKETS_H_
#define MIRRORFEED_RUNTIME_STAGES_BUCKETS_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "runtime/interface/graph/state.h"
#include "runtime/interface/tables/block.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed::internal {

// A run of the input's events, which can be sorted into the buckets again. What
// they held at its start is not recorded, only how much.
struct BucketInterval {
  State input;
  std::vector<int64_t> held;
  Events start;
  Events end;
};

using BucketIntervalPtr = std::shared_ptr<const BucketInterval>;

// The elements that wait for their batch to fill.
class Bucket {
 public:
  Bucket() = default;
  Bucket(const Bucket&) = delete;
  Bucket& operator=(const Bucket&) = delete;

  int64_t size() const { return size_; }
  bool has_placeholders() const { return has_placeholders_; }
  // Those in which its elements came, in order.
  const std::vector<BucketIntervalPtr>& intervals() const { return intervals_; }

  void Add(const TablePtr& table, int64_t row,
           const std::shared_ptr<BucketInterval>& interval) {
    ++size_;
    if (intervals_.empty() || intervals_.back() != interval)
      intervals_.push_back(interval);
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

  // For a replay: it holds `placeholders` elements that will be thrown away.
  void Reset(int64_t placeholders) {
    picker_.Flush();
    settled_.Clear();
    recent_.Clear();
    size_ = placeholders;
    has_placeholders_ = placeholders > 0;
    intervals_.clear();
  }

  // A rare bucket would otherwise keep a file's chunk for each element.
  absl::Status Compact(MemoryPool& pool) {
    picker_.Flush();
    return settled_.AppendCompacted(std::exchange(recent_, {}), pool);
  }

 private:
  int64_t size_ = 0;
  bool has_placeholders_ = false;
  std::vector<BucketIntervalPtr> intervals_;
  Block settled_;
  Block recent_;
  Picker picker_{recent_, 0};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_BUCKETS_H_
