#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/state.h"
#include "strategy/src/cluster/cluster.h"

namespace mirrorfeed::internal {

Channel::Channel(Cluster& cluster, std::unique_ptr<Communicator> communicator)
    : cluster_(cluster), communicator_(std::move(communicator)) {
  const MutexLock lock(cluster_.mutex_);
  number_ = cluster_.channels_made_++;
  cluster_.channels_[number_] = this;
}

Channel::~Channel() {
  const MutexLock lock(cluster_.mutex_);
  cluster_.channels_.erase(number_);
}

absl::Status Channel::Await(Request& request, std::string_view what,
                            const std::stop_token& stop,
                            const std::function<bool()>& is_urgent) {
  const Backoff backoff;
  for (Clock::time_point since = Clock::now();; backoff.Pause()) {
    const absl::StatusOr<bool> is_done = request.Test();
    if (!is_done.ok())
      return cluster_.abort_signal_.Raise(Annotate(what, is_done.status()));
    if (*is_done) return absl::OkStatus();
    MF_RETURN_IF_ERROR(cluster_.abort_signal_.status());
    if (stop.stop_requested()) return absl::CancelledError("cancelled");
    if (is_urgent != nullptr && !is_urgent()) since = Clock::now();
    if (Clock::now() - since > cluster_.time_limit_) return GiveUp(what);
  }
}

absl::StatusOr<std::string> Channel::Finish(RequestOr request,
                                            std::string_view what) {
  if (!request.ok())
    return cluster_.abort_signal_.Raise(Annotate(what, request.status()));
  MF_RETURN_IF_ERROR(Await(**request, what));
  return std::move((*request)->bytes());
}

absl::Status Channel::GiveUp(std::string_view what) {
  return cluster_.abort_signal_.Raise(absl::DeadlineExceededError(
      Concat("waited for ", what, " past the time limit of ",
             FormatTime(cluster_.time_limit_), ": ",
             cluster_.DescribeStragglers(*this))));
}

absl::StatusOr<std::vector<std::string>> Channel::Gather(
    const absl::StatusOr<std::string>& own, std::string_view what) {
  MF_RETURN_IF_ERROR(cluster_.abort_signal_.status());
  State message;
  message.Write(static_cast<int64_t>(own.status().code()));
  message.Write(own.ok() ? *own : std::string(own.status().message()));
  std::string padded(message.bytes());
  const int64_t own_size = std::ssize(padded);
  MF_ASSIGN_OR_RETURN(
      const std::string largest,
      Finish(Begin().StartAllReduce(
                 {reinterpret_cast<const char*>(&own_size), sizeof(own_size)},
                 DType::kInt64, ReduceOp::kMax),
             what));
  padded.resize(Load<int64_t>(largest.data()));
  MF_ASSIGN_OR_RETURN(const std::string all,
                      Finish(Begin().StartAllGather(padded), what));
  MF_RETURN_IF_ERROR(own.status());
  std::vector<std::string> each;
  for (int worker = 0; worker < size(); ++worker) {
    StateReader reader(
        std::string_view(all).substr(worker * padded.size(), padded.size()));
    const auto code = static_cast<absl::StatusCode>(reader.ReadInt());
    MF_RETURN_IF_ERROR(
        Annotate(Concat("worker ", worker),
                 absl::Status(code, each.emplace_back(reader.ReadBytes()))));
  }
  return each;
}

absl::Status Channel::Compare(const absl::StatusOr<Fingerprint>& own,
                              std::string_view what) {
  State state;
  if (own.ok()) own->Write(state);
  MF_ASSIGN_OR_RETURN(
      const std::vector<std::string> all,
      Gather(
          own.ok() ? absl::StatusOr<std::string>(state.bytes()) : own.status(),
          what));
  for (int worker = 1; worker < size(); ++worker) {
    StateReader first(all[0]);
    StateReader other(all[worker]);
    if (const auto difference = Fingerprint::Read(first).Difference(
            Fingerprint::Read(other), "on worker 0",
            Concat("on worker ", worker))) {
      return InvalidArgument("the workers differ: ", *difference);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Channel>> Channel::Duplicate(
    std::string_view what) {
  std::unique_ptr<Communicator> copy;
  MF_RETURN_IF_ERROR(Finish(Begin().StartDuplicate(copy), what).status());
  return std::make_unique<Channel>(cluster_, std::move(copy));
}

}  // namespace mirrorfeed::internal
