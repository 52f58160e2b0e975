// Replicas of one model, each with a device and a stream, and the threads that
// feed them.
//
// A MirroredStrategy is a handle: copies share the same replicas, and any
// thread may use one. Its feeds share its threads.
//
// In a cluster, all workers must make the same calls in the same order: Create,
// Distribute, a feed's Reset and Seek, and the collectives.

#ifndef MIRRORFEED_STRATEGY_H_
#define MIRRORFEED_STRATEGY_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mirrorfeed/collectives.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/device_info.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/mailbox.h"
#include "mirrorfeed/parallel_ranks.h"
#include "mirrorfeed/plan.h"
#include "mirrorfeed/step.h"

// ncclComm_t points to this.
struct ncclComm;

namespace mirrorfeed {

namespace internal {
struct Access;
struct StrategyState;

// cudaGetLastError of the CUDA runtime that the trainer links, or null. The
// shared library has another, which does not hear of the trainer's launches.
[[maybe_unused]] static int TrainersGetLastError()
    __attribute__((weakref("cudaGetLastError")));
}  // namespace internal

// The visible GPUs, or an error that says why there is none.
absl::StatusOr<std::vector<DeviceInfo>> ListGpus();

struct StrategyOptions {
  // On this worker. By default, as many as have devices of their own. More
  // share the devices in turn.
  int64_t replicas = kAuto;

  // {"auto"}: the visible GPUs, or the host if there is none. Workers on one
  // host divide them. {"host"}, or {"cuda"}, which is an error without a GPU.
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
  // pipeline. By default the launcher tells: mpirun or srun, RANK and
  // WORLD_SIZE, or TF_CONFIG. Only through MPI or a `mailbox` are workers a
  // cluster, which agrees on seeds and steps. Others that are given here or by
  // RANK divide their host by LOCAL_RANK and LOCAL_WORLD_SIZE.
  int64_t workers = kAuto;
  int64_t worker_index = 0;
  // The workers, in place of MPI_COMM_WORLD: MPI_Comm_c2f of a communicator.
  std::optional<int64_t> mpi_communicator = std::nullopt;
  // The trainer's own NCCL communicators, which the time limit needs to be
  // non-blocking: one for each device, ranked by worker and then by device;
  // with several cores, those of each core in turn. They must outlive the
  // strategy. Once that has failed they have been aborted, and must not be
  // used.
  std::vector<ncclComm*> communicators = {};
  // The longest wait for another worker, or for a collective.
  std::chrono::nanoseconds time_limit = std::chrono::minutes(10);
  // Makes the workers a cluster, in place of MPI, which is then not used.
  std::shared_ptr<Mailbox> mailbox = nullptr;

  // For model parallelism with a process for each GPU. The workers of one
  // replica get the same rows, and context ranks their own part of each; see
  // FeedOptions::context_split. The product must divide the workers, and what
  // is left are the data ranks. Tensor and pipeline ranks have no collectives
  // here.
  int64_t tensor_parallel = 1;
  int64_t context_parallel = 1;
  int64_t pipeline_parallel = 1;
  // As Megatron's: the first changes fastest with the worker's index. Those
  // with one rank may be left out. Expert ranks count as data ranks.
  std::string rank_order = "tp-cp-ep-dp-pp";
};

class MirroredStrategy {
 public:
  static absl::StatusOr<MirroredStrategy> Create(
      const StrategyOptions& options = {});

  // On this worker.
  int replicas() const;
  int64_t workers() const;
  int64_t worker_index() const;
  // Valid as long as this strategy or a copy of it.
  const ParallelRanks& ranks() const;
  // Whether there are other workers, and it can reach them.
  bool in_cluster() const;
  int cores_per_replica() const;
  int threads() const;
  // `replica` and `core` must be less than their counts. The results are valid
  // as long as this strategy or a copy of it.
  const DeviceInfo& device(int replica, int core = 0) const;
  CUstream_st* stream(int replica, int core = 0) const;

  // Allocates a feed's buffers and starts it. Each element is a global batch.
  absl::StatusOr<Feed> Distribute(const Dataset& data,
                                  const FeedOptions& options = {}) const;
  // The same for the dataset that `make` builds for this worker, which is not
  // sharded further. The replicas of all workers must divide
  // `global_batch_size`. The context's workers are the data ranks.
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
    return RunEach(
        step, internal::TrainersGetLastError,
        [&](Replica& replica) -> absl::Status {
          if constexpr (std::is_void_v<decltype(function(replica))>) {
            function(replica);
            return absl::OkStatus();
          } else {
            return function(replica);
          }
        });
  }

  // Waits for all that has been queued on the replicas' streams. Only this
  // tells that a collective has succeeded.
  absl::Status Synchronize() const;

  // Zeros on each replica. It waits for the streams, as does letting go of the
  // result.
  absl::StatusOr<PerReplica> Allocate(DType dtype, const Shape& shape) const;
  // Waits, and copies one tensor to the host.
  absl::StatusOr<Tensor> Read(const PerReplica& values, int replica = 0,
                              int core = 0) const;

  // Collectives work in place, among the replicas of all workers, and on each
  // core apart. Call them between Runs. They are queued on the replicas'
  // streams; on the host they also finish before they return. Every replica
  // gets the same bits. Several tensors in one call cost about as much as one.

  absl::Status AllReduce(Reduction reduction,
                         absl::Span<const PerReplica> values) const;

  // Turns each replica's sum over its rows of `step` into the mean over all the
  // step's rows, however they are shared out. With no rows it leaves the sum.
  absl::Status MeanOverRows(const Step& step,
                            absl::Span<const PerReplica> sums) const;

  // `root` counts the replicas of all workers.
  absl::Status Broadcast(absl::Span<const PerReplica> values,
                         int64_t root = 0) const;

  // Gives every replica all the parts, one after another. They may differ in
  // their first dimension. It allocates, and so waits.
  absl::StatusOr<PerReplica> AllGather(
      absl::Span<const TensorView> parts) const;
  // It does neither, given the first dimension of each replica of all workers.
  absl::Status AllGatherInto(const PerReplica& whole,
                             absl::Span<const TensorView> parts,
                             absl::Span<const int64_t> rows) const;

  // Joins each worker's own position, after the same step, into one that serves
  // them all. Under DATA, or with no cluster, it is `own` as it is.
  absl::StatusOr<Position> GatherPosition(const Position& own) const;

  // For stopping all workers after the same step, as when a scheduler's SIGTERM
  // reaches them at different times. Each calls it after every step, and says
  // whether it wants to stop. Once any has, it returns true on all at the same
  // call: the next, or with quick steps one some 20 ms later. With no cluster
  // it returns `wants_to_stop`. mirrorfeed installs no signal handler.
  absl::StatusOr<bool> AgreeToStop(bool wants_to_stop) const;

  // Each worker's bytes, which may differ in size. It waits, and is for small
  // things such as settings. Several workers must be a cluster.
  absl::StatusOr<std::vector<std::string>> AllGatherBytes(
      std::string own) const;

  // Waits on the host until every worker has called it. Several workers must be
  // a cluster.
  absl::Status Barrier() const;

  // Ends the feeds and collectives of this strategy for good, on every worker,
  // with this error. Any thread may call it.
  void Abort(const absl::Status& reason) const;

 private:
  friend class MirroredVariable;
  friend struct internal::Access;

  explicit MirroredStrategy(std::shared_ptr<internal::StrategyState> strategy)
      : state_(std::move(strategy)) {}

  absl::Status RunEach(
      const Step& step, int (*get_last_error)(),
      absl::FunctionRef<absl::Status(Replica&)> function) const;

  std::shared_ptr<internal::StrategyState> state_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_STRATEGY_H_
