#include "remote/src/call.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <thread>

#include "absl/strings/numbers.h"
#include "base/interface/errors.h"
#include "remote/src/environment.h"

namespace mirrorfeed::internal::remote {

absl::StatusOr<Call> Call::Start(const MirrorfeedRemoteCall& caller) {
  const std::string text = Environment({"MIRRORFEED_REMOTE_TIMEOUT"});
  double seconds = 60;
  if (!text.empty() && (!absl::SimpleAtod(text, &seconds) || seconds <= 0 ||
                        !std::isfinite(seconds))) {
    return InvalidArgument(
        "MIRRORFEED_REMOTE_TIMEOUT must be a number of seconds above 0, not '",
        Printable(text), "'");
  }
  return Call(caller, Seconds(seconds));
}

absl::Status Call::Check() {
  if (caller_.is_stopped(caller_.context))
    return absl::CancelledError("the read was cancelled");
  // A longer gap means that the process was suspended, which is no fault of the
  // server's.
  const auto time = std::chrono::steady_clock::now();
  now_ += std::min<Seconds>(time - checked_, Seconds(1));
  checked_ = time;
  if (now_ - progress_time_ < timeout_) return absl::OkStatus();
  return absl::DeadlineExceededError("the server is too slow");
}

absl::Status Call::Sleep(Seconds length) {
  MF_RETURN_IF_ERROR(Check());
  for (const Seconds end = now_ + length; now_ < end;) {
    std::this_thread::sleep_for(std::min<Seconds>(end - now_, kCheckInterval));
    MF_RETURN_IF_ERROR(Check());
  }
  return absl::OkStatus();
}

void Call::Advance(int64_t bytes) {
  constexpr int64_t kProgressBytes = 64 << 10;
  bytes_since_progress_ += bytes;
  if (bytes_since_progress_ >= kProgressBytes) NoteProgress();
}

void Call::NoteProgress() {
  progress_time_ = now_;
  bytes_since_progress_ = 0;
}

}  // namespace mirrorfeed::internal::remote
