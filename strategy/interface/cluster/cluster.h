#ifndef MIRRORFEED_STRATEGY_CLUSTER_CLUSTER_H_
#define MIRRORFEED_STRATEGY_CLUSTER_CLUSTER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/interface/graph/fingerprint.h"
#include "strategy/interface/abort_signal.h"
#include "strategy/interface/backoff.h"
#include "strategy/interface/cluster/communicator.h"

namespace mirrorfeed::internal {

class Cluster;

// A private line among the workers, for one thread at a time. `what` says, for
// errors, what is waited for. A failure here raises the abort signal.
class Channel {
 public:
  Channel(Cluster& cluster, std::unique_ptr<Communicator> communicator);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int rank() const { return communicator_->rank(); }
  int size() const { return communicator_->size(); }

  // Counts an exchange, so that a worker that falls behind can be named.
  Communicator& Begin() {
    ++exchanges_;
    return *communicator_;
  }

  // The time limit starts again whenever `is_urgent` says no. Stopping is
  // Cancelled, and raises nothing.
  absl::Status Await(Request& request, std::string_view what,
                     const std::stop_token& stop = {},
                     const std::function<bool()>& is_urgent = nullptr);
  absl::StatusOr<std::string> Finish(RequestOr request, std::string_view what);

  // Raises the abort signal for a wait that has reached the time limit.
  absl::Status GiveUp(std::string_view what);

  // Each worker's bytes, which may differ in size. An error of any is returned
  // on all, and raises nothing.
  absl::StatusOr<std::vector<std::string>> Gather(
      const absl::StatusOr<std::string>& own, std::string_view what);
  // The same, and an error unless all are equal.
  absl::Status Compare(const absl::StatusOr<Fingerprint>& own,
                       std::string_view what);

  absl::StatusOr<std::unique_ptr<Channel>> Duplicate(std::string_view what);

 private:
  friend class Cluster;

  Cluster& cluster_;
  const std::unique_ptr<Communicator> communicator_;
  std::atomic<int64_t> exchanges_ = 0;
  int64_t number_ = 0;  // The same on every worker.
};

// A worker's tie to the others. It tells them when its abort signal is raised,
// and raises that when they tell it.
class Cluster {
 public:
  // All workers call it. `abort_signal` outlives it.
  static absl::StatusOr<std::unique_ptr<Cluster>> Join(
      Communicator& world, Clock::duration time_limit,
      AbortSignal& abort_signal);
  ~Cluster();

  // For what the workers agree as strategies and feeds begin.
  Channel& control() { return *control_; }

 private:
  friend class Channel;

  enum class NoteKind : uint8_t { kFailure, kRollCall, kAnswer };

  Cluster(Clock::duration time_limit, AbortSignal& abort_signal)
      : time_limit_(time_limit), abort_signal_(abort_signal) {}

  void Listen(const std::stop_token& stop);
  void Hear(const Note& note);
  void Send(int to, NoteKind kind, int64_t number, std::string_view text = "");
  void TellOfFailure();
  bool HasSentAll();
  // Such as "worker 2 has not got so far".
  std::string CallRoll(const Channel& channel);

  const Clock::duration time_limit_;
  AbortSignal& abort_signal_;

  std::mutex mutex_;
  std::map<int64_t, const Channel*> channels_;
  int64_t channels_made_ = 0;
  std::vector<std::unique_ptr<Request>> sends_;
  // By worker: the exchanges that it has begun on the channel in question.
  std::map<int, int64_t> answers_;
  std::atomic<bool> has_heard_of_failure_ = false;

  std::unique_ptr<Channel> control_;
  std::optional<std::stop_callback<std::function<void()>>> on_abort_;
  std::jthread listener_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_CLUSTER_H_
