// Several workers: which data each one reads, and which one it is.

#ifndef MIRRORFEED_WORKERS_H_
#define MIRRORFEED_WORKERS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"

namespace mirrorfeed {

// How several workers, each with its own copy of a pipeline, divide the data.
enum class AutoShardPolicy : uint8_t {
  // kFile for streams where every worker can have a file, and otherwise kData.
  // A feed takes kFile only in a cluster, and if it is restored, the policy of
  // its state.
  kAuto,
  // Every worker has everything.
  kOff,
  // Each reads every n-th file.
  kFile,
  // All follow one order, and each computes only its rows of every batch.
  kData,
  // Each takes every n-th element at Dataset::ShardHint.
  kHint,
};

// Turns a dataset into one worker's part of it. MirroredStrategy::Distribute
// does that by itself. Immutable.
class AutoShardRewriter {
 public:
  // Apply checks the numbers. Under kData a worker's rows are those of its
  // `replicas`.
  AutoShardRewriter(AutoShardPolicy policy, int64_t workers, int64_t index,
                    int64_t replicas = 1)
      : policy_(policy),
        workers_(workers),
        index_(index),
        replicas_(replicas) {}

  // For the number of a tf.data service's sharding policy: 0 (OFF) and 1
  // (DYNAMIC) give kOff, 2 kFile, 3 kData, 4 (FILE_OR_DATA) kAuto, and 5 kHint.
  // Any other is an Internal error.
  static absl::StatusOr<AutoShardRewriter> ForServicePolicy(int policy,
                                                            int64_t workers,
                                                            int64_t index);

  // Under kData, elements that are not batches are dealt out in turn.
  absl::StatusOr<Dataset> Apply(const Dataset& data) const;

 private:
  AutoShardPolicy policy_;
  int64_t workers_;
  int64_t index_;
  int64_t replicas_;
};

// For a trainer that builds each worker's dataset itself.
struct InputContext {
  // What its batches hold: they are shared among this worker's replicas.
  int64_t worker_batch_size() const {
    return per_replica_batch_size * replicas;
  }

  int64_t workers = 1;
  int64_t worker_index = 0;
  // On this worker.
  int64_t replicas = 1;
  int64_t per_replica_batch_size = 1;
};

// Gives workers their indexes, by their addresses. For one thread at a time.
//
// A slot is "host:port", or is open: "host", "host:%port%" or
// "host:%port_NAME%". A worker at any port of that host can claim an open one.
// Addresses are compared byte for byte.
class WorkerIndexResolver {
 public:
  explicit WorkerIndexResolver(std::vector<std::string> slots)
      : slots_(std::move(slots)) {}

  // FailedPrecondition unless the worker has a slot or can claim one, or there
  // are no slots. A fixed slot that is listed twice fails every worker.
  absl::Status ValidateWorker(std::string_view address) const;

  // Claims the first open slot that fits, unless the worker has one.
  void AddWorker(std::string_view address);

  // The position of its slot, or NotFound.
  absl::StatusOr<int64_t> GetWorkerIndex(std::string_view address) const;

 private:
  // That of its own slot, or else of the first that it can claim.
  std::optional<size_t> SlotFor(std::string_view address) const;
  absl::Status CheckSlots() const;

  std::vector<std::string> slots_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_WORKERS_H_
