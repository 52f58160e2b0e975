// What the collectives of a MirroredStrategy work on.
//
// Any thread may copy or drop these handles. Their tensors belong to the
// replicas' streams, so only work that is queued there may use them. Dropping
// the last handle of tensors that a strategy has allocated waits for those
// streams, so never do that in work that is queued on one.

#ifndef MIRRORFEED_COLLECTIVES_H_
#define MIRRORFEED_COLLECTIVES_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/step.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {

class MirroredStrategy;

// Complex values have sums and means, and integers no means. kMin and kMax pass
// over NaN.
enum class Reduction : uint8_t { kSum, kMean, kMin, kMax };

// A tensor on each of this worker's replicas, in its device's memory; or with
// several cores, on each core of each in turn. A handle: copies share the
// tensors.
class PerReplica {
 public:
  // The trainer's own memory, which must stay until the work on it is done.
  explicit PerReplica(std::vector<MutableTensorView> tensors,
                      std::shared_ptr<const void> owner = nullptr);

  const std::vector<MutableTensorView>& tensors() const {
    return parts_->tensors;
  }
  const MutableTensorView& operator[](const Replica& replica) const {
    return tensors()[replica.replica_core()];
  }

 private:
  struct Parts {
    std::vector<MutableTensorView> tensors;
    std::shared_ptr<const void> owner;
  };

  std::shared_ptr<const Parts> parts_;
};

// A value of which every replica of every worker has a copy. A handle too.
//
// The copies stay equal, bit for bit, as long as they are changed only by Add,
// or by a deterministic kernel that reads reduced values.
class MirroredVariable {
 public:
  // A collective: all start from the first worker's `initial`.
  static absl::StatusOr<MirroredVariable> Create(
      const MirroredStrategy& strategy, const Tensor& initial);

  const PerReplica& copies() const { return copies_; }
  const MutableTensorView& operator[](const Replica& replica) const {
    return copies_[replica];
  }

  // Queues `copy += scale * reduced` on each replica, for floats and complex
  // values. `reduced` is what AllReduce or MeanOverRows has left.
  absl::Status Add(double scale, const PerReplica& reduced) const;

  // Waits, and copies the value to the host.
  absl::StatusOr<Tensor> Read() const;

  // A collective that reads every copy back: DataLoss unless all are equal.
  absl::Status CheckIdentical() const;

 private:
  MirroredVariable(std::shared_ptr<internal::StrategyState> strategy,
                   PerReplica copies)
      : state_(std::move(strategy)), copies_(std::move(copies)) {}

  std::shared_ptr<internal::StrategyState> state_;
  PerReplica copies_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_COLLECTIVES_H_
