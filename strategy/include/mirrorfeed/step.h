// One global batch, lying on the replicas' devices.
//
// A Step keeps its buffers for as long as it is held, even past its feed. They
// are its own, so writing to them changes no source and no other step. It may
// be moved, read and released on any thread. A Replica is a view of a step, and
// is valid while the step is held.

#ifndef MIRRORFEED_STEP_H_
#define MIRRORFEED_STEP_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/placement.h"
#include "mirrorfeed/position.h"
#include "mirrorfeed/tensor.h"

// cudaStream_t points to this. Declared here, so that no toolkit is needed.
struct CUstream_st;

namespace mirrorfeed {

namespace internal {
class Device;
class ExportedTensor;
class Ring;
class Stream;

struct CoreTensor;
struct StrategyState;
struct Route;
struct Slot;
}  // namespace internal

// A replica's share of a step, as one of its cores has it.
class Replica {
 public:
  int index() const { return index_; }
  int core() const { return core_; }
  // The CUDA device's number, or -1 on the host.
  int device() const;
  // Work that is queued here finds the step's tensors complete, and they stay
  // until that work is done, even if the step is released first. Null on the
  // host, where the tensors can be read at once, or through Enqueue.
  CUstream_st* stream() const;

  // The real rows. Under Remainder::kPad the tensors may have more.
  int64_t rows() const { return rows_; }
  // With those that pad it.
  int64_t padded_rows() const { return padded_rows_; }
  // The real rows of all replicas of all workers: what to divide a sum by.
  // Unless Step::has_global_rows(), it throws absl::BadStatusOrAccess, which
  // Run turns back into a Status.
  int64_t global_rows() const;

  // These four are known on the host, and wait for nothing. Without their
  // FeedOptions they throw, as global_rows does.
  //
  // With `loss_tokens`: those of these rows, in this context rank's part.
  int64_t loss_tokens() const;
  // Those of the whole step, each counted once: what to divide a summed loss
  // by. It is known where global_rows is.
  int64_t global_loss_tokens() const;
  // With `cu_seqlens`: how many sequences that has, and the longest, padding
  // too. They are of whole rows on any context rank.
  int64_t sequences() const;
  int64_t max_seqlen() const;

  // The field, on the device unless it goes only to the host. Its first
  // dimension is this replica's rows, and but for a Slice it is aligned to 256
  // bytes.
  //
  // A ragged field, or one of strings on a device, is instead the values of all
  // its rows along that dimension. Row i runs from entry i to entry i + 1 of
  // the int64 field NAME.offsets. A Slice has all the values, and its own
  // offsets.
  absl::StatusOr<TensorView> Field(std::string_view name) const;
  // The same, but an unknown name throws absl::BadStatusOrAccess, which Run
  // turns back into a Status.
  TensorView operator[](std::string_view name) const {
    return Field(name).value();
  }
  // Which part of the replica's tensor this core has; none if it does not hold
  // the field, which is then an error to ask for.
  absl::StatusOr<std::optional<Tile>> TileOf(std::string_view name) const;

  // The field in host memory, if it is delivered there; it can be read at once.
  absl::StatusOr<TensorView> HostField(std::string_view name) const;

  // With FeedOptions::row_sources, for each real row: where it was read, such
  // as "web.bin, document 7"; or an empty text, if nobody knows.
  std::span<const std::string> sources() const;

  // Up to `count` rows from `first` on, for accumulating gradients. It has no
  // field that is cut along its rows, or has been through a ReplicaFunction.
  // For its cu_seqlens, see FeedOptions::micro_batch_size.
  Replica Slice(int64_t first, int64_t count) const;

  // Queues a copy of the field into `capacity` bytes of the trainer's own
  // memory on this device, for a CUDA graph that needs a fixed address.
  absl::Status CopyTo(std::string_view name, void* destination,
                      int64_t capacity) const;

  // Waits for the stream, and copies the field to the host. For inspection.
  absl::StatusOr<Tensor> Read(std::string_view name) const;

  // Calls `work` on another thread, in the stream's order. It must not throw,
  // call CUDA or own a Step. It needs none: what a view points to stays.
  absl::Status Enqueue(std::function<void()> work) const;

 private:
  friend class internal::ExportedTensor;
  friend class PerReplica;
  friend class Step;

  Replica(const internal::Ring& ring, const internal::Slot& slot, int64_t step,
          int index, int core);
  internal::Device& back_end() const;
  internal::Stream& queue() const;
  bool should_copy_exports() const;
  // A copy of one of its views, in memory that does not hold the step. On a GPU
  // it is complete, and stays, as the step's own tensors do.
  absl::StatusOr<std::shared_ptr<const std::byte>> CopyOut(
      const TensorView& view, bool on_gpu) const;
  absl::StatusOr<size_t> Find(std::string_view name) const;
  const internal::Route& RouteOf(size_t field) const;
  bool GoesToDevice(size_t field) const;
  TensorView View(size_t field, bool on_device) const;
  const internal::CoreTensor& TensorOfCore(size_t field) const;
  int replica_core() const;

  const internal::Ring* ring_;
  const internal::Slot* slot_;
  int64_t step_;
  int index_;
  int core_;
  bool is_slice_ = false;
  int64_t first_ = 0;
  int64_t rows_;
  int64_t padded_rows_;
};

class Step {
 public:
  Step(Step&& other) noexcept
      : ring_(std::exchange(other.ring_, nullptr)),
        slot_(other.slot_),
        step_(other.step_) {}
  Step& operator=(Step&& other) noexcept;
  // Gives the buffers back, for after the work that is on the replicas' streams
  // by now. It does not wait.
  ~Step();

  int64_t epoch() const;
  // From 0 in each epoch.
  int64_t index() const;
  // As Replica::global_rows.
  int64_t global_rows() const;
  // False only where workers have rows of their own and no cluster: under FILE,
  // HINT or OFF, or with DistributeFromFunction. Sum rows() over them instead.
  bool has_global_rows() const;
  // As Replica::global_loss_tokens.
  int64_t global_loss_tokens() const;
  // Whether those FeedOptions are set.
  bool has_loss_tokens() const;
  bool has_cu_seqlens() const;
  // The real rows of this worker's replicas.
  int64_t rows() const;

  // As those of the strategy: on this worker.
  int replicas() const;
  int cores_per_replica() const;
  // `index` and `core` must be less than their counts.
  Replica replica(int index, int core = 0) const;

  // The place right after this step, whatever has been prefetched.
  Position position() const;

 private:
  friend class Feed;
  friend class MirroredStrategy;
  Step(internal::Ring& ring, internal::Slot& slot, int64_t step)
      : ring_(&ring), slot_(&slot), step_(step) {}
  absl::Status CheckIsFrom(const internal::StrategyState& strategy) const;

  // Null once moved from. The slot keeps it alive.
  internal::Ring* ring_;
  internal::Slot* slot_;
  int64_t step_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_STEP_H_
