#ifndef MIRRORFEED_TESTS_STRATEGY_FAKE_NCCL_H_
#define MIRRORFEED_TESTS_STRATEGY_FAKE_NCCL_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/nccl_api.h"
#include "tests/strategy/fake_cuda.h"

namespace mirrorfeed::test {

// A fake of NCCL on the streams of a FakeCuda, which lists its violations.
//
// It keeps the rules of nccl.h and of NCCL's user guide:
// - A communicator has one rank for each device.
// - A thread with several ranks makes each call for all of them, in one group.
// - All ranks make the same collectives in one order, with one count and type.
// - Buffers and streams are those of the rank's device.
// - A non-blocking call is only done once its communicator says so. Until then
//   its work is not on the stream, no other call may be made, and no other
//   thread may ask, since asking completes the call.
// - A thread launches its ranks one after another, and a free in between
//   deadlocks.
// - Ending a group sets the thread's device again, which makes its context.
// - Before 2.26.2, a thread that has ended a non-blocking group crashes when it
//   makes another communicator.
// - A graph launches one rank, and blocks. So a thread with several ranks
//   cannot capture them, and a communicator does not end before its graphs.
// - A collective waits for every rank, for ever, unless its own is aborted.
// - A communicator is destroyed only with its work done, and is not used after.
class FakeNccl final : public internal::NcclApi {
 public:
  explicit FakeNccl(FakeCuda& cuda) : cuda_(cuda) {}

  void SetMissing();
  // No collective ends from now on, and with an `error` communicators report
  // it.
  void Stall(absl::Status error = absl::OkStatus());
  // Communicators connect, but every collective is refused.
  void FailCollectives(absl::Status error) { refusal_ = std::move(error); }
  // The next communicators never connect.
  void StallConnections();

  void SetVersion(int version) { version_ = version; }
  // Calls it once, when a thread has launched one of its ranks and not another.
  void OnceHalfLaunched(std::function<void()> hook);
  // Destroys the graphs that have captured collectives.
  void DestroyGraphs();

  // Counted once for each rank.
  int64_t collectives() const;
  int64_t aborts() const;

  int GetVersion() override { return version_; }
  absl::StatusOr<internal::NcclId> GetUniqueId() override;
  absl::Status CommInitRank(ncclComm** comm, int ranks,
                            const internal::NcclId& id, int rank,
                            bool is_blocking) override;
  absl::StatusOr<internal::NcclPlace> CommPlace(ncclComm* comm) override;
  absl::StatusOr<bool> CommIsReady(ncclComm* comm) override;
  absl::Status CommFinalize(ncclComm* comm) override;
  absl::Status CommDestroy(ncclComm* comm) override;
  absl::Status CommAbort(ncclComm* comm) override;
  absl::Status GroupStart() override;
  absl::Status GroupEnd() override;
  absl::Status AllReduce(void* data, int64_t count, internal::NcclType type,
                         internal::NcclOp op, ncclComm* comm,
                         CUstream_st* stream) override;
  absl::Status Broadcast(void* data, int64_t count, internal::NcclType type,
                         int root, ncclComm* comm,
                         CUstream_st* stream) override;

 private:
  friend class FakeCuda;
  using Lock = LazyStreams::Lock;

  struct Kind {
    bool operator==(const Kind&) const = default;

    int64_t count;
    internal::NcclType type;
    internal::NcclOp op;
    int root;  // -1 for an all-reduce.
  };

  // One rank's part in a collective.
  struct Part {
    Kind kind;
    std::byte* data;
    FakeCuda::QueuePtr queue;
    LazyStreams::Mark before = {};
    LazyStreams::Work work = {};
  };

  struct Collective {
    std::map<int, Part> parts;
    bool is_done = false;
  };

  struct Clique {
    int size = 0;
    std::map<int, int> device_of_rank;
    std::map<int64_t, std::shared_ptr<Collective>> open;
    bool has_lost_a_rank = false;
  };

  struct Comm {
    std::shared_ptr<Clique> clique;
    int rank;
    int device;
    bool is_blocking;
    std::thread::id maker = std::this_thread::get_id();
    // Of the last call.
    std::thread::id caller = {};
    bool is_in_a_graph = false;
    bool is_finalized = false;
    int polls_until_ready = 0;
    std::vector<Part> unqueued = {};
    int64_t queued = 0;
    int64_t finished = 0;
    bool is_aborted = false;
  };
  using CommPtr = std::shared_ptr<Comm>;

  struct Group {
    int depth = 0;
    std::vector<CommPtr> called;
    bool has_ended_non_blocking = false;
  };

  absl::StatusOr<CommPtr> FindIdle(ncclComm* handle);
  absl::Status Submit(const Kind& kind, void* data, ncclComm* handle,
                      CUstream_st* stream);
  // Among the ranks of the thread that has this device. Other threads stand for
  // other processes.
  bool IsHalfLaunched(int device) const;
  void Launch(const CommPtr& comm);
  absl::Status NoteCall(const CommPtr& comm);
  absl::Status EndGroup();
  void Queue(const CommPtr& comm, Part part);
  void Meet(Comm& comm, Collective& collective, Lock& lock);
  void Compute(const Collective& collective);

  FakeCuda& cuda_;
  std::condition_variable changed_;
  std::map<internal::NcclId, std::shared_ptr<Clique>> cliques_;
  std::map<ncclComm*, CommPtr> comms_;
  std::map<std::thread::id, Group> groups_;
  int version_ = 22809;
  std::function<void()> half_launched_hook_;
  bool is_missing_ = false;
  bool is_stalled_ = false;
  bool connections_stall_ = false;
  absl::Status error_;
  absl::Status refusal_;
  int64_t collectives_ = 0;
  int64_t aborts_ = 0;
};

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_FAKE_NCCL_H_
