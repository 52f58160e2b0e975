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
  // By default, one for each device. More replicas share the devices in turn.
  int64_t replicas = kAuto;

  // {"auto"}: the visible GPUs, or the host if there is none.
  // {"host"}, or {"cuda"}, which is an error without a GPU.
  // Or GPUs by name, such as {"cuda:0", "/device:GPU:1"}.
  std::vector<std::string> devices = {"auto"};

  // Those that fill a step. By default, the CPUs that the process may use.
  int64_t threads = kAuto;

  // The trainer's own CUDA streams, one for each replica and on its device.
  // They must outlive the strategy, its feeds and their steps.
  std::vector<CUstream_st*> streams = {};
};

class MirroredStrategy {
 public:
  static absl::StatusOr<MirroredStrategy> Create(
      const StrategyOptions& options = {});
  explicit MirroredStrategy(std::shared_ptr<internal::Mirror> mirror)
      : mirror_(std::move(mirror)) {}

  int replicas() const;
  int threads() const;
  // `replica` must be less than replicas().
  const DeviceInfo& device(int replica) const;
  CUstream_st* stream(int replica) const;

  // Allocates a feed's buffers and starts it. Each element is a global batch.
  absl::StatusOr<Feed> Distribute(const Dataset& data,
                                  const FeedOptions& options = {}) const;
  // What Distribute would do. Reads and allocates nothing.
  absl::StatusOr<Plan> Explain(const Dataset& data,
                               const FeedOptions& options = {}) const;

  // Calls `function(Replica&)` for each replica in turn, on this thread, with
  // that replica's device current. It may return void or a Status. Stops at the
  // first error, exception or failed kernel launch.
  template <typename ReplicaFunction>
  absl::Status Run(const Step& step, ReplicaFunction&& function) const {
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
