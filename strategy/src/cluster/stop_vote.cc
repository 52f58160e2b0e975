#include "strategy/src/cluster/stop_vote.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Far within the second that mpirun leaves between SIGTERM and SIGKILL.
constexpr std::chrono::duration<double, std::milli> kVotePeriod{20};
// It bounds the delay if steps suddenly become slow.
constexpr int64_t kLongestInterval = 1024;

}  // namespace

absl::StatusOr<bool> StopVote::Cast(bool wants_to_stop, Channel& channel) {
  wants_to_stop_ |= wants_to_stop;
  if (--calls_left_ > 0) return false;

  const double fitting =
      interval_ * (kVotePeriod / (Clock::now() - last_vote_));
  const auto proposal = static_cast<int64_t>(std::clamp<double>(
      fitting, 1, std::min(2 * interval_, kLongestInterval)));
  // The least counts, and 0 means to stop.
  const int64_t own = std::exchange(wants_to_stop_, false) ? 0 : proposal;
  calls_left_ = 1;
  MF_ASSIGN_OR_RETURN(
      const std::string least,
      channel.Finish(channel.Begin().StartAllReduce(
                         {reinterpret_cast<const char*>(&own), sizeof(own)},
                         DType::kInt64, ReduceOp::kMin),
                     "the other workers' AgreeToStop"));
  const auto agreed = Load<int64_t>(least.data());
  calls_left_ = interval_ = std::max<int64_t>(agreed, 1);
  last_vote_ = Clock::now();
  return agreed == 0;
}

}  // namespace mirrorfeed::internal
