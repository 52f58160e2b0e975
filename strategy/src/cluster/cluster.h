#ifndef MIRRORFEED_STRATEGY_CLUSTER_CLUSTER_H_
#define MIRRORFEED_STRATEGY_CLUSTER_CLUSTER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "runtime/interface/graph/fingerprint.h"
#include "strategy/interface/backoff.h"
#include "strategy/interface/cluster/communicator.h"
#include "strategy/src/abort_signal.h"

namespace mirrorfeed::internal {

class Cluster;

// A communicator of all workers, whose waits have a time limit. For one thread
// at a time. `what` names, in errors, what is waited for. A failure here raises
// the abort signal.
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

// A worker's connection to the others. When the abort signal of one worker is
// raised, it raises those of all.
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

  enum class MessageKind : uint8_t { kFailure, kProgressQuery, kProgressReply };

  Cluster(Clock::duration time_limit, AbortSignal& abort_signal)
      : time_limit_(time_limit), abort_signal_(abort_signal) {}

  void Listen(const std::stop_token& stop);
  void Handle(const Message& message);
  void Send(int to, MessageKind kind, int64_t number,
            std::string_view text = "");
  void SendFailureToAll();
  bool HasSentAll();
  // Asks each worker how far it has got on that channel. Returns a text such as
  // "worker 2 has not got so far".
  std::string DescribeStragglers(const Channel& channel);

  const Clock::duration time_limit_;
  AbortSignal& abort_signal_;

  Mutex mutex_;
  std::map<int64_t, const Channel*> channels_ ABSL_GUARDED_BY(mutex_);
  int64_t channels_made_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::unique_ptr<Request>> sends_ ABSL_GUARDED_BY(mutex_);
  // By worker: the exchanges that it has begun on the channel in question.
  std::map<int, int64_t> answers_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_received_failure_ = false;

  std::unique_ptr<Channel> control_;
  std::optional<std::stop_callback<std::function<void()>>> on_abort_;
  std::jthread listener_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_CLUSTER_CLUSTER_H_
