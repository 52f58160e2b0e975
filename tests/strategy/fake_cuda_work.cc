// The fake's streams and events, and the work that is queued on them.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "tests/strategy/fake_cuda.h"

namespace mirrorfeed::test {

using internal::Concat;
using internal::GatherPiece;
using internal::ResidentGather;

absl::StatusOr<CUstream_st*> FakeCuda::StreamCreate() {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kStreamCreate));
  auto* const stream = reinterpret_cast<CUstream_st*>(++last_handle_);
  streams_[stream] = lazy_.Create(*GetDevice());
  return stream;
}

// As in CUDA, its work still runs.
absl::Status FakeCuda::StreamDestroy(CUstream_st* stream) {
  const Lock lock(mutex_);
  return streams_.erase(stream) > 0 ? absl::OkStatus()
                                    : Violate("no such stream");
}

// A wait that fails reports work that has failed, so that work is over too.
absl::Status FakeCuda::StreamSynchronize(CUstream_st* stream) {
  Lock lock(mutex_);
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, Find(stream));
  lazy_.Reach(LazyStreams::EndOf(queue), lock);
  return Enter(Call::kStreamSynchronize);
}

absl::Status FakeCuda::StreamWaitEvent(CUstream_st* stream, CUevent_st* event) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kStreamWaitEvent));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, FindOnCurrentDevice(stream));
  MF_ASSIGN_OR_RETURN(const Event* const awaited, Find(event));
  if (captured_.contains(stream)) {
    return Violate("a wait for an event broke a graph capture");
  }
  lazy_.Push(*queue, {.after = awaited->mark});
  return absl::OkStatus();
}

absl::StatusOr<CUevent_st*> FakeCuda::EventCreate(bool is_timed) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kEventCreate));
  auto* const event = reinterpret_cast<CUevent_st*>(++last_handle_);
  events_[event] = {.device = *GetDevice()};
  if (is_timed)
    events_[event].time =
        std::make_shared<std::chrono::steady_clock::time_point>();
  return event;
}

absl::Status FakeCuda::EventDestroy(CUevent_st* event) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Find(event).status());
  events_.erase(event);
  return absl::OkStatus();
}

absl::Status FakeCuda::EventRecord(CUevent_st* event, CUstream_st* stream) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kEventRecord));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, Find(stream));
  MF_ASSIGN_OR_RETURN(Event* const recorded, Find(event));
  if (recorded->device != queue->device) {
    return Violate("an event was recorded on another device's stream");
  }
  if (captured_.contains(stream)) {
    return Violate("an event was recorded into a graph capture");
  }
  if (recorded->time != nullptr) {
    lazy_.Push(*queue, {.run = [time = recorded->time](const Work&, Lock&) {
      *time = std::chrono::steady_clock::now();
    }});
  }
  recorded->mark = LazyStreams::EndOf(queue);
  return absl::OkStatus();
}

absl::StatusOr<float> FakeCuda::EventElapsedTime(CUevent_st* start,
                                                 CUevent_st* end) {
  const Lock lock(mutex_);
  MF_ASSIGN_OR_RETURN(const Event* const first, Find(start));
  MF_ASSIGN_OR_RETURN(const Event* const last, Find(end));
  for (const Event* event : {first, last}) {
    if (event->time == nullptr || event->mark.queue == nullptr ||
        event->mark.queue->finished < event->mark.count) {
      return Violate("the time of an event that is not timed, or not done");
    }
  }
  return std::chrono::duration<float, std::milli>(*last->time - *first->time)
      .count();
}

absl::Status FakeCuda::EventSynchronize(CUevent_st* event) {
  Lock lock(mutex_);
  MF_ASSIGN_OR_RETURN(const Event* const awaited, Find(event));
  lazy_.Reach(awaited->mark, lock);
  return Enter(Call::kEventSynchronize);
}

// It is on the default stream, which does not wait for non-blocking ones.
absl::Status FakeCuda::MemcpyToHost(void* to, const void* from, int64_t bytes) {
  Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kMemcpyToHost));
  lazy_.Reach(LazyStreams::EndOf(default_streams_[*GetDevice()]), lock);
  const Work work = {.device = *GetDevice(), .number = INT64_MAX};
  if (PlaceOf(from, bytes) != work.device) {
    return Violate("a read of memory that is not the current device's");
  }
  CheckOrder(work, {from, bytes});
  std::memcpy(to, from, bytes);
  return absl::OkStatus();
}

absl::Status FakeCuda::MemcpyAsync(void* to, const void* from, int64_t bytes,
                                   CUstream_st* stream) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kMemcpyAsync));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, FindOnCurrentDevice(stream));
  for (const int place : {PlaceOf(from, bytes), PlaceOf(to, bytes)}) {
    if (place == kPageable) {
      return Violate("an asynchronous copy from or to pageable memory");
    }
    if (place != kPinned && place != queue->device) {
      return Violate("a copy of another device's memory");
    }
  }
  // The host's writes make no call, so they can be found only by their effect.
  std::string queued;
  if (PlaceOf(from, bytes) == kPinned) {
    queued.assign(static_cast<const char*>(from), bytes);
  }
  auto copy = [this, to, from, bytes, queued = std::move(queued)](
                  const Work& work, Lock& /*lock*/) {
    std::this_thread::sleep_for(copy_time_.load());
    if (std::memcmp(queued.data(), from, queued.size()) != 0) {
      Violate("pinned memory was rewritten before its copy ran").IgnoreError();
    }
    for (const Access& access : work.accesses) CheckOrder(work, access);
    std::memcpy(to, from, bytes);
    if (damages_copies_ && !queued.empty())
      static_cast<std::byte*>(to)[bytes / 2] ^= std::byte{1};
  };
  lazy_.Push(*queue, {.accesses = {{from, bytes}, {to, bytes, /*writes=*/true}},
                      .run = std::move(copy)});
  return absl::OkStatus();
}

absl::Status FakeCuda::LaunchHostFunc(CUstream_st* stream,
                                      void (*function)(void*), void* data) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kLaunchHostFunc));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, FindOnCurrentDevice(stream));
  lazy_.Push(*queue, {.run = [=](const Work& /*work*/, Lock& held) {
    held.unlock();
    function(data);
    held.lock();
  }});
  return absl::OkStatus();
}

absl::Status FakeCuda::LaunchGather(const ResidentGather& gather,
                                    CUstream_st* stream) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kLaunchGather));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, FindOnCurrentDevice(stream));
  // The rest of what it touches is written in pieces that have yet to arrive.
  const int64_t piece_bytes = gather.piece_count * int64_t{sizeof(GatherPiece)};
  lazy_.Push(*queue,
             {.accesses = {{gather.source, 1}, {gather.pieces, piece_bytes}},
              .run = [this, gather](const Work& work, Lock& /*lock*/) {
                if (CheckGather(work, gather)) RunResidentGather(gather);
              }});
  return absl::OkStatus();
}

absl::Status FakeCuda::LaunchCombine(const internal::Combine& combine,
                                     CUstream_st* stream) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Enter(Call::kLaunchCombine));
  MF_ASSIGN_OR_RETURN(const QueuePtr queue, FindOnCurrentDevice(stream));
  const int size = static_cast<int>(DTypeSize(combine.dtype));
  std::vector<Access> accesses;
  for (const std::byte* in : std::span(combine.in, combine.in_count))
    accesses.push_back({in, combine.count * size});
  for (const std::byte* out : std::span(combine.out, combine.out_count))
    accesses.push_back({out, combine.count * size, /*writes=*/true});
  lazy_.Push(
      *queue,
      {.accesses = std::move(accesses),
       .run = [this, combine, size](const Work& work, Lock& /*lock*/) {
         if (std::ranges::all_of(work.accesses, [&](const Access& access) {
               return CheckKernelAccess(work, access, size);
             }))
           RunCombine(combine);
       }});
  return absl::OkStatus();
}

absl::StatusOr<bool> FakeCuda::StreamIsCapturing(CUstream_st* stream) {
  const Lock lock(mutex_);
  MF_RETURN_IF_ERROR(Find(stream).status());
  return captured_.contains(stream);
}

absl::StatusOr<bool> FakeCuda::EventQuery(CUevent_st* event) {
  const Lock lock(mutex_);
  MF_ASSIGN_OR_RETURN(const Event* const asked, Find(event));
  return asked->mark.queue == nullptr ||
         asked->mark.queue->finished >= asked->mark.count;
}

absl::StatusOr<FakeCuda::QueuePtr> FakeCuda::Find(CUstream_st* stream) {
  if (stream == nullptr) return default_streams_[*GetDevice()];
  const auto found = streams_.find(stream);
  if (found == streams_.end()) return Violate("no such stream");
  return found->second;
}

absl::StatusOr<FakeCuda::Event*> FakeCuda::Find(CUevent_st* event) {
  const auto found = events_.find(event);
  if (found == events_.end()) return Violate("no such event");
  return &found->second;
}

absl::StatusOr<FakeCuda::QueuePtr> FakeCuda::FindOnCurrentDevice(
    CUstream_st* stream) {
  MF_ASSIGN_OR_RETURN(QueuePtr queue, Find(stream));
  if (queue->device == *GetDevice()) return queue;
  return Violate(Concat("wrong current device: ", *GetDevice(),
                        " for a stream of ", queue->device));
}

void FakeCuda::CheckOrder(const Work& work, const Access& access) {
  if (!lazy_.Overtakes(work, access)) return;
  Violate(access.writes
              ? "device memory was rewritten before the work that uses it ran"
              : "device memory was read before the work that writes it ran")
      .IgnoreError();
}

bool FakeCuda::CheckKernelAccess(const Work& work, const Access& access,
                                 int alignment) {
  if (PlaceOf(access.data, access.bytes) != work.device ||
      reinterpret_cast<intptr_t>(access.data) % alignment != 0) {
    Violate("a kernel touched memory that is misaligned or not its device's")
        .IgnoreError();
    return false;
  }
  CheckOrder(work, access);
  return true;
}

// On the CPU the kernel would get away with any pointer, so each is checked.
bool FakeCuda::CheckGather(const Work& work, const ResidentGather& gather) {
  if (!CheckKernelAccess(work, work.accesses[1], alignof(GatherPiece))) {
    return false;
  }
  for (const internal::ValueOp& op : std::span(gather.ops, gather.op_count)) {
    if (op.constants != nullptr &&
        !CheckKernelAccess(work, {op.constants, op.constants_bytes()}, 8)) {
      return false;
    }
  }
  int64_t source_rows = 0;
  for (const GatherPiece& piece :
       std::span(gather.pieces, gather.piece_count)) {
    if (piece.padded_rows > gather.max_rows) {
      Violate("the kernel's grid does not cover a piece").IgnoreError();
      return false;
    }
    const Access list = {piece.rows.list, piece.rows.count * 8};
    const Access out = {
        piece.out,
        piece.padded_rows * gather.units_per_row * gather.unit_bytes_out,
        /*writes=*/true};
    if ((list.data != nullptr && !CheckKernelAccess(work, list, 8)) ||
        !CheckKernelAccess(work, out, gather.unit_bytes_out)) {
      return false;
    }
    for (int64_t i = 0; i < piece.rows.count; ++i) {
      source_rows = std::max(source_rows, piece.rows[i] + 1);
    }
  }
  const int64_t row_bytes = gather.units_per_row * gather.unit_bytes_in;
  return CheckKernelAccess(work, {gather.source, source_rows * row_bytes},
                           gather.unit_bytes_in);
}

}  // namespace mirrorfeed::test
