#include <atomic>
#include <chrono>
#include <cstddef>
#include <future>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/units.h"
#include "devices/interface/machine.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/collectives/nccl_communicators.h"
#include "strategy/src/collectives/transport.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::chrono::milliseconds kWatchingPeriod{50};
constexpr std::chrono::seconds kEndingTime{3};

NcclType NcclTypeOf(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kInt8:     return NcclType::kInt8;
    case DType::kInt32:    return NcclType::kInt32;
    case DType::kUInt32:   return NcclType::kUint32;
    case DType::kInt64:    return NcclType::kInt64;
    case DType::kUInt64:   return NcclType::kUint64;
    case DType::kFloat16:  return NcclType::kFloat16;
    case DType::kBFloat16: return NcclType::kBfloat16;
    case DType::kFloat32:  return NcclType::kFloat32;
    case DType::kFloat64:  return NcclType::kFloat64;
    default:               return NcclType::kUint8;
  }
  // clang-format on
}

NcclOp NcclOpOf(ReduceOp op) {
  if (op == ReduceOp::kSum) return NcclOp::kSum;
  return op == ReduceOp::kMin ? NcclOp::kMin : NcclOp::kMax;
}

// A collective that waits for a lost rank spins on its GPU for ever, and so
// does whoever waits for that stream. Only aborting ends it, so a thread
// watches.
class NcclTransport final : public Transport {
 public:
  NcclTransport(NcclSettings settings, AbortSignal& abort_signal)
      : settings_(std::move(settings)),
        ranks_(settings_.ranks),
        abort_signal_(abort_signal) {}
  NcclTransport(const NcclTransport&) = delete;
  NcclTransport& operator=(const NcclTransport&) = delete;

  ~NcclTransport() override {
    for (const auto& event : finished_) event->Synchronize().IgnoreError();
    watchdog_ = {};
    if (abort_signal_.status().ok() && is_borrowed()) return;
    End(abort_signal_.status().ok() && is_connected_
            ? &NcclCommunicators::Close
            : &NcclCommunicators::Abort);
  }

  absl::Status Start() {
    {
      const MutexLock lock(mutex_);
      MF_RETURN_IF_ERROR(is_borrowed() ? Adopt() : Connect());
    }
    for (const Rank& rank : ranks_) {
      MF_ASSIGN_OR_RETURN(auto event, rank.device->CreateEvent());
      finished_.push_back(std::move(event));
    }
    watchdog_ =
        std::jthread([this](const std::stop_token& stop) { Watch(stop); });
    return absl::OkStatus();
  }

  absl::Status Run(std::span<const Exchange> exchanges) override {
    if (settings_.channel != nullptr) settings_.channel->Begin();
    // CollectiveGroup has refused a capture of several ranks.
    MF_ASSIGN_OR_RETURN(
        const bool is_captured,
        ranks_.size() == 1 ? ranks_[0].stream->IsCapturing() : false);
    MF_RETURN_IF_ERROR(Launch(exchanges, is_captured));
    last_call_ = Clock::now();
    // To ask after an event in a graph would end its capture.
    for (size_t i = 0; i < ranks_.size() && !is_captured; ++i)
      MF_RETURN_IF_ERROR(ranks_[i].stream->Record(*finished_[i]));
    return absl::OkStatus();
  }

 private:
  bool is_borrowed() const { return !settings_.communicators.empty(); }
  int all_ranks() const {
    return static_cast<int>(settings_.workers * std::ssize(ranks_));
  }
  int RankOf(size_t own) const {
    return static_cast<int>(settings_.worker_index * ranks_.size() + own);
  }

  absl::Status Adopt() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    MF_ASSIGN_OR_RETURN(all_.nccl, LoadSafeNccl(*ranks_[0].device));
    for (size_t i = 0; i < ranks_.size(); ++i) {
      MF_ASSIGN_OR_RETURN(const NcclPlace place,
                          all_.nccl->CommPlace(settings_.communicators[i]));
      const DeviceInfo& device = ranks_[i].device->info();
      if (place.ranks == all_ranks() && place.rank == RankOf(i) &&
          place.device == device.ordinal)
        continue;
      return InvalidArgument("NCCL communicator ", i, " must be rank ",
                             RankOf(i), " of ", all_ranks(), " on ",
                             device.name, ", but is rank ", place.rank, " of ",
                             place.ranks, " on cuda:", place.device);
    }
    all_.comms = settings_.communicators;
    return absl::OkStatus();
  }

  // The first worker's is the one that counts.
  absl::StatusOr<std::string> MakeId() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    MF_ASSIGN_OR_RETURN(all_.nccl, LoadSafeNccl(*ranks_[0].device));
    if (settings_.worker_index != 0) return "";
    MF_ASSIGN_OR_RETURN(const NcclId id, all_.nccl->GetUniqueId());
    return std::string(id.begin(), id.end());
  }

  absl::Status CheckOwnCards() const {
    std::string own;
    for (const Rank& rank : ranks_)
      own += Concat(rank.device->bus_id(), " of ", HostName(), "\n");
    MF_ASSIGN_OR_RETURN(const auto all, settings_.channel->Gather(
                                            own, "the other workers' GPUs"));
    std::set<std::string> cards;
    for (const std::string& each : all) {
      for (const auto card : absl::StrSplit(each, '\n', absl::SkipEmpty())) {
        if (cards.emplace(card).second) continue;
        return FailedPrecondition("two workers share the GPU ", card,
                                  ", which NCCL does not allow; start fewer, "
                                  "with more replicas each");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Connect() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    absl::StatusOr<std::string> bytes = MakeId();
    if (settings_.channel != nullptr) {
      MF_RETURN_IF_ERROR(CheckOwnCards());
      MF_ASSIGN_OR_RETURN(const auto all,
                          settings_.channel->Gather(bytes, "NCCL's id"));
      bytes = all[0];
    }
    MF_RETURN_IF_ERROR(bytes.status());
    const auto id = Load<NcclId>(bytes->data());
    all_.comms.resize(ranks_.size());
    MF_RETURN_IF_ERROR(
        all_.InGroup([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
          for (size_t i = 0; i < ranks_.size(); ++i) {
            NcclApi& nccl = *all_.nccl;
            auto& comm = all_.comms[i];
            MF_RETURN_IF_ERROR(ranks_[i].device->RunOn([&] {
              return nccl.CommInitRank(&comm, all_ranks(), id, RankOf(i),
                                       /*is_blocking=*/false);
            }));
          }
          return absl::OkStatus();
        }));
    MF_RETURN_IF_ERROR(AwaitReady("NCCL to connect"));
    is_connected_ = true;
    return absl::OkStatus();
  }

  absl::Status Launch(std::span<const Exchange> exchanges, bool is_captured) {
    // See Device::memory_mutex. They come first, since a free may be waiting
    // for a collective that only the watchdog can end.
    absl::InlinedVector<std::unique_lock<Mutex>, 8> no_frees;
    if (ranks_.size() > 1) {
      for (const DevicePtr& device : settings_.all_devices)
        no_frees.emplace_back(device->memory_mutex());
    }
    is_launching_ = true;
    const absl::Cleanup launched = [this] { is_launching_ = false; };
    const MutexLock lock(mutex_);
    MF_RETURN_IF_ERROR(abort_signal_.status());
    was_captured_ |= is_captured;
    const auto enqueue = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
      return Enqueue(exchanges);
    };
    // One call needs no group.
    MF_RETURN_IF_ERROR(exchanges.size() * ranks_.size() == 1
                           ? all_.device->RunOn(enqueue)
                           : all_.InGroup(enqueue));
    return AwaitReady("NCCL to queue a collective");
  }

  absl::Status Enqueue(std::span<const Exchange> exchanges)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const Exchange& exchange : exchanges) {
      const NcclType type = NcclTypeOf(exchange.dtype);
      for (size_t i = 0; i < ranks_.size(); ++i) {
        CUstream_st* const stream = ranks_[i].stream->handle();
        MF_RETURN_IF_ERROR(
            exchange.root
                ? all_.nccl->Broadcast(exchange.data[i], exchange.count, type,
                                       *exchange.root, all_.comms[i], stream)
                : all_.nccl->AllReduce(exchange.data[i], exchange.count, type,
                                       NcclOpOf(exchange.op), all_.comms[i],
                                       stream));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AwaitReady(std::string_view what)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const Backoff backoff;; backoff.Pause()) {
      MF_ASSIGN_OR_RETURN(const bool are_ready, all_.AreReady());
      if (are_ready) return absl::OkStatus();
      MF_RETURN_IF_ERROR(abort_signal_.status());
      if (backoff.waited() > settings_.time_limit) return GiveUp(what);
    }
  }

  absl::Status GiveUp(std::string_view what) const {
    if (settings_.channel != nullptr) return settings_.channel->GiveUp(what);
    return absl::DeadlineExceededError(
        Concat("waited for ", what, " past the time limit of ",
               FormatTime(settings_.time_limit)));
  }

  void Watch(const std::stop_token& stop) {
    absl::Status status = ranks_[0].device->AttachThread();
    for (; status.ok(); status = CheckHealth()) {
      if (!SleepUnlessStopped(kWatchingPeriod, stop)) return;
    }
    abort_signal_.Raise(status).IgnoreError();
    End(&NcclCommunicators::Abort);
  }

  absl::Status CheckHealth() {
    MF_RETURN_IF_ERROR(abort_signal_.status());
    // A launch polls the communicators itself. Polling completes a call that is
    // in progress, so it must not race with the trainer's use of borrowed ones.
    if (!is_borrowed() && !is_launching_) {
      const MutexLock lock(mutex_);
      MF_RETURN_IF_ERROR(all_.AreReady().status());
    }
    // A trainer whose GPU is stuck soon makes no more calls.
    const Clock::time_point last_call = last_call_;
    if (Clock::now() - last_call < settings_.time_limit)
      return absl::OkStatus();
    for (size_t i = 0; i < ranks_.size(); ++i) {
      MF_ASSIGN_OR_RETURN(const bool is_done, finished_[i]->IsDone());
      if (!is_done && last_call == last_call_.load())
        return GiveUp("a collective on " + ranks_[i].device->info().name);
    }
    return absl::OkStatus();
  }

  // NCCL would keep this thread until the trainer has destroyed its graphs,
  // which it may do only after the strategy.
  void End(void (NcclCommunicators::*end)()) {
    const MutexLock lock(mutex_);
    if (all_.comms.empty()) return;
    if (!was_captured_) return (all_.*end)();
    std::packaged_task<void()> ending([all = all_, end]() mutable {
      all.device->AttachThread().IgnoreError();
      (all.*end)();
    });
    const std::future<void> ended = ending.get_future();
    std::thread(std::move(ending)).detach();
    // If the graphs are gone, it should not run on into the process's exit.
    ended.wait_for(kEndingTime);
    all_.comms.clear();
  }

  const NcclSettings settings_;
  const std::vector<Rank>& ranks_;
  AbortSignal& abort_signal_;
  bool is_connected_ = false;

  // NCCL lets one thread at a time use a communicator.
  Mutex mutex_;
  NcclCommunicators all_ ABSL_GUARDED_BY(mutex_) = {.device = ranks_[0].device};
  bool was_captured_ ABSL_GUARDED_BY(mutex_) = false;
  // Keeps the watchdog from queueing for the mutex behind a slow launch.
  std::atomic<bool> is_launching_ = false;

  // By rank: recorded after the last call.
  std::vector<std::unique_ptr<Event>> finished_;
  std::atomic<Clock::time_point> last_call_ = Clock::now();
  std::jthread watchdog_;
};

}  // namespace

TransportOr MakeNcclTransport(NcclSettings settings,
                              AbortSignal& abort_signal) {
  auto transport =
      std::make_unique<NcclTransport>(std::move(settings), abort_signal);
  MF_RETURN_IF_ERROR(transport->Start());
  return transport;
}

}  // namespace mirrorfeed::internal
