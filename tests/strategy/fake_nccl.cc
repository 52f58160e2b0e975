#include "tests/strategy/fake_nccl.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::test {
namespace {

// In the order of ncclDataType_t.
constexpr std::array kNcclTypes = {
    DType::kInt8,    DType::kUInt8,   DType::kInt32,   DType::kUInt32,
    DType::kInt64,   DType::kUInt64,  DType::kFloat16, DType::kFloat32,
    DType::kFloat64, DType::kBFloat16};

DType DTypeOfNccl(internal::NcclType type) {
  return kNcclTypes.at(static_cast<size_t>(type));
}

}  // namespace

void FakeNccl::SetMissing() {
  const Lock lock(cuda_.mutex_);
  is_missing_ = true;
}

void FakeNccl::Stall(absl::Status error) {
  const Lock lock(cuda_.mutex_);
  is_stalled_ = true;
  error_ = std::move(error);
}

void FakeNccl::StallConnections() {
  const Lock lock(cuda_.mutex_);
  connections_stall_ = true;
}

void FakeNccl::OnceHalfLaunched(std::function<void()> hook) {
  const Lock lock(cuda_.mutex_);
  half_launched_hook_ = std::move(hook);
}

void FakeNccl::DestroyGraphs() {
  const Lock lock(cuda_.mutex_);
  for (const auto& [handle, comm] : comms_) comm->is_in_a_graph = false;
  changed_.notify_all();
}

int64_t FakeNccl::collectives() const {
  const Lock lock(cuda_.mutex_);
  return collectives_;
}

int64_t FakeNccl::aborts() const {
  const Lock lock(cuda_.mutex_);
  return aborts_;
}

absl::StatusOr<internal::NcclId> FakeNccl::GetUniqueId() {
  const Lock lock(cuda_.mutex_);
  internal::NcclId id = {};
  id.fill(static_cast<char>(cliques_.size() + 1));
  cliques_[id] = std::make_shared<Clique>();
  return id;
}

absl::Status FakeNccl::CommInitRank(ncclComm** comm, int ranks,
                                    const internal::NcclId& id, int rank,
                                    bool is_blocking) {
  const Lock lock(cuda_.mutex_);
  if (version_ < 22602 &&
      groups_[std::this_thread::get_id()].has_ended_non_blocking)
    return cuda_.Violate("this NCCL crashes at a thread's second communicator");
  if (!cliques_.contains(id))
    return cuda_.Violate("an id that NCCL did not make");
  Clique& clique = *cliques_[id];
  const int device = *FakeCuda::GetDevice();
  if (clique.size == 0) clique.size = ranks;
  if (ranks != clique.size || rank < 0 || rank >= ranks ||
      clique.device_of_rank.contains(rank))
    return cuda_.Violate("ranks that do not fit together");
  if (std::ranges::any_of(clique.device_of_rank, [device](const auto& taken) {
        return taken.second == device;
      }))
    return cuda_.Violate("two ranks on one device");
  clique.device_of_rank[rank] = device;
  *comm = reinterpret_cast<ncclComm*>(++cuda_.last_handle_);
  return NoteCall(comms_[*comm] = std::make_shared<Comm>(
                      Comm{cliques_[id], rank, device, is_blocking}));
}

absl::StatusOr<internal::NcclPlace> FakeNccl::CommPlace(ncclComm* comm) {
  const Lock lock(cuda_.mutex_);
  MF_ASSIGN_OR_RETURN(const CommPtr found, FindIdle(comm));
  return internal::NcclPlace{found->clique->size, found->rank, found->device};
}

absl::StatusOr<bool> FakeNccl::CommIsReady(ncclComm* comm) {
  Lock lock(cuda_.mutex_);
  if (!comms_.contains(comm)) return cuda_.Violate("no such communicator");
  MF_RETURN_IF_ERROR(error_);
  const CommPtr found = comms_[comm];
  if (found->polls_until_ready > 0 &&
      found->caller != std::this_thread::get_id())
    return cuda_.Violate("two threads used a communicator at once");
  if (connections_stall_ || (found->is_finalized && found->is_in_a_graph) ||
      std::ssize(found->clique->device_of_rank) < found->clique->size)
    return false;
  found->polls_until_ready = std::max(found->polls_until_ready - 1, 0);
  if (found->polls_until_ready > 0) return false;
  Launch(found);
  if (half_launched_hook_ != nullptr && IsHalfLaunched(found->device)) {
    const auto hook = std::exchange(half_launched_hook_, nullptr);
    lock.unlock();
    hook();
  }
  return true;
}

absl::Status FakeNccl::CommFinalize(ncclComm* comm) {
  const Lock lock(cuda_.mutex_);
  MF_ASSIGN_OR_RETURN(const CommPtr found, FindIdle(comm));
  found->is_finalized = true;
  return NoteCall(found);
}

absl::Status FakeNccl::CommDestroy(ncclComm* comm) {
  Lock lock(cuda_.mutex_);
  MF_ASSIGN_OR_RETURN(const CommPtr found, FindIdle(comm));
  changed_.wait(lock, [&] { return !found->is_in_a_graph; });
  comms_.erase(comm);
  return found->finished == found->queued
             ? absl::OkStatus()
             : cuda_.Violate(
                   "a communicator was destroyed before its work ran");
}

absl::Status FakeNccl::CommAbort(ncclComm* comm) {
  Lock lock(cuda_.mutex_);
  if (!comms_.contains(comm)) return cuda_.Violate("no such communicator");
  const CommPtr found = comms_[comm];
  ++aborts_;
  found->is_aborted = true;
  found->clique->has_lost_a_rank = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !found->is_in_a_graph; });
  comms_.erase(comm);
  return absl::OkStatus();
}

absl::Status FakeNccl::GroupStart() {
  const Lock lock(cuda_.mutex_);
  ++groups_[std::this_thread::get_id()].depth;
  return absl::OkStatus();
}

absl::Status FakeNccl::GroupEnd() {
  const Lock lock(cuda_.mutex_);
  int& depth = groups_[std::this_thread::get_id()].depth;
  if (depth == 0)
    return cuda_.Violate("a group was ended that this thread had not started");
  return --depth == 0 ? EndGroup() : absl::OkStatus();
}

absl::Status FakeNccl::AllReduce(void* data, int64_t count,
                                 internal::NcclType type, internal::NcclOp op,
                                 ncclComm* comm, CUstream_st* stream) {
  return Submit({count, type, op, -1}, data, comm, stream);
}

absl::Status FakeNccl::Broadcast(void* data, int64_t count,
                                 internal::NcclType type, int root,
                                 ncclComm* comm, CUstream_st* stream) {
  return Submit({count, type, internal::NcclOp::kSum, root}, data, comm,
                stream);
}

absl::StatusOr<FakeNccl::CommPtr> FakeNccl::FindIdle(ncclComm* handle) {
  const auto found = comms_.find(handle);
  if (found == comms_.end()) return cuda_.Violate("no such communicator");
  if (found->second->polls_until_ready > 0)
    return cuda_.Violate(
        "a communicator was used while a call was in progress");
  return found->second;
}

absl::Status FakeNccl::Submit(const Kind& kind, void* data, ncclComm* handle,
                              CUstream_st* stream) {
  const Lock lock(cuda_.mutex_);
  MF_ASSIGN_OR_RETURN(const CommPtr comm, FindIdle(handle));
  MF_ASSIGN_OR_RETURN(FakeCuda::QueuePtr queue, cuda_.Find(stream));
  if (queue->device != comm->device ||
      cuda_.PlaceOf(data, kind.count * DTypeSize(DTypeOfNccl(kind.type))) !=
          comm->device)
    return cuda_.Violate("a collective on another device's stream or memory");
  if (kind.root >= comm->clique->size) return cuda_.Violate("no such root");
  MF_RETURN_IF_ERROR(refusal_);
  ++collectives_;
  if (cuda_.captured_.contains(stream)) {
    for (const auto& [other_handle, other] : comms_) {
      if (other != comm && other->clique == comm->clique &&
          other->maker == comm->maker)
        return cuda_.Violate("graphs of one thread's ranks would deadlock");
    }
    comm->is_in_a_graph = true;
    return NoteCall(comm);
  }
  comm->unqueued.push_back(
      {kind, static_cast<std::byte*>(data), std::move(queue)});
  return NoteCall(comm);
}

bool FakeNccl::IsHalfLaunched(int device) const {
  for (const auto& [handle, comm] : comms_) {
    for (const auto& [other_handle, other] : comms_) {
      if (other->clique == comm->clique && other->maker == comm->maker &&
          comm->device == device && other->queued != comm->queued)
        return true;
    }
  }
  return false;
}

void FakeNccl::Launch(const CommPtr& comm) {
  for (Part& part : std::exchange(comm->unqueued, {}))
    Queue(comm, std::move(part));
}

absl::Status FakeNccl::NoteCall(const CommPtr& comm) {
  Group& group = groups_[std::this_thread::get_id()];
  group.called.push_back(comm);
  return group.depth == 0 ? EndGroup() : absl::OkStatus();
}

absl::Status FakeNccl::EndGroup() {
  cuda_.InitializeThread();
  Group& group = groups_[std::this_thread::get_id()];
  const std::vector<CommPtr> called = std::exchange(group.called, {});
  for (const CommPtr& comm : std::set(called.begin(), called.end())) {
    comm->caller = std::this_thread::get_id();
    comm->polls_until_ready = comm->is_blocking ? 0 : 2;
    group.has_ended_non_blocking |= !comm->is_blocking;
    if (comm->is_blocking) Launch(comm);
    for (const auto& [handle, other] : comms_) {
      if (other->clique == comm->clique && other->maker == comm->maker &&
          std::ranges::count(called, other) !=
              std::ranges::count(called, comm)) {
        return cuda_.Violate("one thread's ranks were not called in one group");
      }
    }
  }
  return absl::OkStatus();
}

void FakeNccl::Queue(const CommPtr& comm, Part part) {
  Clique& clique = *comm->clique;
  const int64_t number = comm->queued++;
  if (clique.open[number] == nullptr)
    clique.open[number] = std::make_shared<Collective>();
  const std::shared_ptr<Collective> collective = clique.open[number];
  part.before = LazyStreams::EndOf(part.queue);
  part.work.accesses = {
      {part.data, part.kind.count * DTypeSize(DTypeOfNccl(part.kind.type)),
       /*writes=*/true}};
  cuda_.lazy_.Push(*part.queue,
                   {.accesses = part.work.accesses,
                    .run = [this, comm, collective](
                               const LazyStreams::Work& /*work*/, Lock& lock) {
                      Meet(*comm, *collective, lock);
                      ++comm->finished;
                    }});
  part.work.device = comm->device;
  part.work.number = part.queue->waiting.back().number;
  collective->parts.emplace(comm->rank, std::move(part));
  if (std::ssize(collective->parts) == clique.size) clique.open.erase(number);
  changed_.notify_all();
}

void FakeNccl::Meet(Comm& comm, Collective& collective, Lock& lock) {
  const Clique& clique = *comm.clique;
  const auto can_run = [&] {
    return std::ssize(collective.parts) == clique.size && !is_stalled_ &&
           !clique.has_lost_a_rank;
  };
  while (!collective.is_done && !comm.is_aborted) {
    if (!can_run()) {
      changed_.wait(lock);
      continue;
    }
    for (const auto& [rank, part] : collective.parts)
      cuda_.lazy_.Reach(part.before, lock);
    if (can_run() && !std::exchange(collective.is_done, true))
      Compute(collective);
  }
}

void FakeNccl::Compute(const Collective& collective) {
  const Kind& kind = collective.parts.at(0).kind;
  for (const auto& [rank, part] : collective.parts) {
    cuda_.CheckOrder(part.work, part.work.accesses[0]);
    if (part.kind == kind) continue;
    cuda_.Violate("ranks made collectives that do not match").IgnoreError();
    return;
  }
  // NCCL promises no order, so this is not the back end's own.
  const int first = kind.root >= 0
                        ? kind.root
                        : static_cast<int>(collective.parts.size()) - 1;
  std::byte* const result = collective.parts.at(first).data;
  constexpr std::array kReduceOps = {
      internal::ReduceOp::kSum, internal::ReduceOp::kSum,
      internal::ReduceOp::kMax, internal::ReduceOp::kMin};
  for (int rank = first - 1; rank >= 0 && kind.root < 0; --rank) {
    internal::RunCombine({.dtype = DTypeOfNccl(kind.type),
                          .op = kReduceOps.at(static_cast<size_t>(kind.op)),
                          .count = kind.count,
                          .in_count = 2,
                          .out_count = 1,
                          .in = {result, collective.parts.at(rank).data},
                          .out = {result}});
  }
  for (const auto& [rank, part] : collective.parts)
    std::memmove(part.data, result, part.work.accesses[0].bytes);
}

}  // namespace mirrorfeed::test
