// The order of WeightedSample. Saved states rely on it, so nothing here may
// change its results. They are the same on any machine, since every draw is
// made in integers.

#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_WEIGHTED_DRAWS_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_WEIGHTED_DRAWS_H_

#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "base/interface/memory_pool.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// The running sums of the rows' weights, each rounded up to a whole number of
// units. There are about 2^62 units in all. Immutable.
class CumulativeWeights {
 public:
  // Reuses `weights`, which has `count` finite doubles. None is negative, and
  // some are positive.
  static absl::StatusOr<std::shared_ptr<const CumulativeWeights>> Make(
      Buffer weights, int64_t count, MemoryPool& pool);

  int64_t size() const { return size_; }
  int64_t bytes() const { return sums_.size() + guide_.size(); }
  uint32_t checksum() const { return checksum_; }

  uint64_t SumBefore(int64_t row) const {
    return row == 0 ? 0 : sums_.as<uint64_t>()[row - 1];
  }

  // The row that has the unit at `word` / 2^64 of the way through all.
  int64_t RowAt(uint64_t word) const;

 private:
  void SumUp();
  absl::Status MakeGuide(MemoryPool& pool);

  int64_t size_ = 0;
  Buffer sums_;
  uint32_t checksum_ = 0;
  // The first row for each value of a word's top bits, and then the last row.
  // It leaves a search of a few neighbours, where one of all would miss the
  // cache at most steps.
  Buffer guide_;
  int guide_shift_ = 63;
};

using WeightsPtr = std::shared_ptr<const CumulativeWeights>;

// The draws of one pass. Draw k uses word k of the key's Philox stream.
class WeightedDraws {
 public:
  virtual ~WeightedDraws() = default;

  // Makes the draws before `end` known. Only the ordering thread calls it, and
  // an error is fatal.
  virtual absl::Status Prepare(int64_t end, RunContext& context) = 0;

  // Replaces the numbers of known draws with their rows. Any thread may call
  // it, also while later draws are being prepared.
  virtual void Apply(std::span<int64_t> draws) const = 0;
};

// Each draw is found by itself, so there is nothing to prepare.
std::shared_ptr<WeightedDraws> DrawsWithReplacement(WeightsPtr weights,
                                                    uint64_t key);

// Each of `count` draws is among the rows that are left, in O(log rows). So
// many must have a weight.
std::shared_ptr<WeightedDraws> DrawsWithoutReplacement(WeightsPtr weights,
                                                       uint64_t key,
                                                       int64_t count);
// The most that those take from the pool.
int64_t BytesWithoutReplacement(int64_t rows, int64_t count);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_WEIGHTED_DRAWS_H_
