#ifndef MIRRORFEED_REMOTE_SRC_CALL_H_
#define MIRRORFEED_REMOTE_SRC_CALL_H_

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "io/interface/remote_abi.h"

namespace mirrorfeed::internal::remote {

using Seconds = std::chrono::duration<double>;

// The longest that any wait lasts before it asks Call::Check.
inline constexpr std::chrono::milliseconds kCheckInterval(50);

// Says how long one call of the module may go on.
class Call {
 public:
  static absl::StatusOr<Call> Start(const MirrorfeedRemoteCall& caller);

  // Cancelled if the caller has stopped, or DeadlineExceeded if there has been
  // no progress for the time limit.
  absl::Status Check();
  absl::Status Sleep(Seconds length);

  // Counts bytes that will not have to be fetched again. Only a sizeable amount
  // is progress, so that a trickle does not keep a call alive.
  void Advance(int64_t bytes);
  void NoteProgress();

  // The call's own clock, as of the last Check.
  Seconds now() const { return now_; }
  Seconds timeout() const { return timeout_; }

 private:
  Call(const MirrorfeedRemoteCall& caller, Seconds timeout)
      : caller_(caller), timeout_(timeout) {}

  const MirrorfeedRemoteCall& caller_;
  const Seconds timeout_;
  std::chrono::steady_clock::time_point checked_ =
      std::chrono::steady_clock::now();
  Seconds now_{0};
  Seconds progress_time_{0};
  int64_t bytes_since_progress_ = 0;
};

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_CALL_H_
