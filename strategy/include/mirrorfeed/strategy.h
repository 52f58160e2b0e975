// Replicas of one model, each with a device and a stream, and the threads that
// feed them.
//
// A MirroredStrategy is a handle: copies share the same replicas, and any
// thread may use one. Its feeds share its threads.

#ifndef MIRRORFEED_STRATEGY_H_
#define MIRRORFEED_STRATEGY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/step.h"

namespace mirrorfeed {

namespace internal {
struct Mirror;
}  // namespace internal

struct DeviceInfo {
  // "host", or such as "cuda:0".
  std::string name;
  // The CUDA device's number, or -1 for the host.
  int ordinal = -1;
  std::string model;
  int64_t memory_bytes = 0;
};

// The visible GPUs, or an error that says why there is none.
absl::StatusOr<std::vector<DeviceInfo>> ListGpus();
// Whether this build has the CUDA back end.
bool BuiltWithCuda();

struct StrategyOptions {
  // On this worker. By default, as many as have devices of their own. More
  // share the devices in turn.
  int64_t replicas = kAuto;

  // {"auto"}: the visible GPUs, or the host if there is none.
  // {"host"}, or {"cuda"}, which is an error without a GPU.
  // Or GPUs by name, such as {"cuda:0", "/device:GPU:1"}.
  std::vector<std::string> devices = {"auto"};

  // Those that fill a step. By default, the CPUs that the process may use.
  int64_t threads = kAuto;

  // The trainer's own CUDA streams, one for each core and on its device.
  // They must outlive the strategy, its feeds and their steps.
  std::vector<CUstream_st*> streams = {};
  // For model parallelism: each replica spans so many devices, its cores. See
  // FeedOptions::shardings.
  int64_t cores_per_replica = 1;
  // This process is one of so many, which each have the same replicas and
  // pipeline.
  int64_t workers = 1;
  int64_t worker_index = 0;
};

class MirroredStrategy {
 public:
  static absl::StatusOr<MirroredStrategy> Create(
      const StrategyOptions& options = {});
  explicit MirroredStrategy(std::shared_ptr<internal::Mirror> mirror)
      : mirror_(std::move(mirror)) {}

  int replicas() const;
  int cores_per_replica() const;
  int threads() const;
  // `replica` and `core` must be less than their counts.
  const DeviceInfo& device(int replica, int core = 0) const;
  CUstream_st* stream(int replica, int core = 0) const;

  // Allocates a feed's buffers and starts it. Each element is a global batch.
  absl::StatusOr<Feed> Distribute(const Dataset& data,
                                  const FeedOptions& options = {}) const;
  // The same for the dataset that `make` builds for this worker, which is not
  // sharded further. The replicas of all workers must divide
  // `global_batch_size`.
  absl::StatusOr<Feed> DistributeFromFunction(
      int64_t global_batch_size,
      absl::FunctionRef<Dataset(const InputContext&)> make,
      const FeedOptions& options = {}) const;

  // What Distribute would do. Reads and allocates nothing.
  absl::StatusOr<Plan> Explain(const Dataset& data,
                               const FeedOptions& options = {}) const;

  // Calls `function(Replica&)` for each core of each replica in turn, on this
  // thread, with that core's device current. It may return void or a Status.
  // Stops at the first error, exception or failed kernel launch.
  template <typename Work>
  absl::Status Run(const Step& step, Work&& function) const {
    return RunEach(step, [&](Replica& replica) -> absl::Status {
      if constexpr (std::is_void_v<decltype(function(replica))>) {
        function(replica);
        return absl::OkStatus();
      } else {
        return function(replica);
      }
    });
  }

  // Waits for all that has been queued on the replicas' streams.
  absl::Status Synchronize() const;

 private:
  absl::Status RunEach(
      const Step& step,
      absl::FunctionRef<absl::Status(Replica&)> function) const;

  std::shared_ptr<internal::Mirror> mirror_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_STRATEGY_H_
