#include "remote/src/credential_cache.h"

#include <algorithm>
#include <thread>

#include "base/interface/errors.h"
#include "base/interface/thread_name.h"

namespace mirrorfeed::internal::remote {
namespace {

using std::chrono_literals::operator""min;
using std::chrono_literals::operator""s;

// Keys in a file have no expiry, but may be rotated.
constexpr auto kLongestUse = 15min;
constexpr auto kRenewalMargin = 5min;
constexpr auto kShortestUse = 1s;

}  // namespace

absl::StatusOr<Credentials> CredentialCache::Get(Call& call) {
  const MutexLock lock(mutex_);
  if (Clock::now() >= next_fetch_) StartFetch();
  if (!IsUsable()) MF_RETURN_IF_ERROR(AwaitFetch(call));
  if (IsUsable()) return *current_;
  return absl::UnavailableError(
      "cannot get AWS credentials from the role, program or container that is "
      "configured; try `aws sts get-caller-identity`");
}

absl::StatusOr<bool> CredentialCache::Replace(const Credentials& used,
                                              Call& call) {
  const MutexLock lock(mutex_);
  const Credentials before = current_.value_or(used);
  if (before.key_id != used.key_id || before.token != used.token) return true;
  StartFetch();
  MF_RETURN_IF_ERROR(AwaitFetch(call));
  const Credentials after = current_.value_or(used);
  return after.key_id != used.key_id || after.secret != used.secret ||
         after.token != used.token;
}

bool CredentialCache::IsUsable() const {
  return current_ && (!current_->expiry || Clock::now() < *current_->expiry);
}

void CredentialCache::StartFetch() {
  if (is_fetching_) return;
  std::thread([self = shared_from_this()] {
    NameThisThread("mf-credentials");
    self->Store(CatchExceptions([&]() -> absl::StatusOr<Credentials> {
                  return FetchCredentials(self->profile_);
                }).value_or(Credentials()));
  }).detach();
  is_fetching_ = true;
}

absl::Status CredentialCache::AwaitFetch(Call& call) {
  while (is_fetching_) {
    const absl::Status status = call.Check();
    if (absl::IsDeadlineExceeded(status))
      return absl::UnavailableError("AWS credentials are slow to come");
    MF_RETURN_IF_ERROR(status);
    fetched_.WaitUntil(mutex_,
                       std::chrono::steady_clock::now() + kCheckInterval);
  }
  return absl::OkStatus();
}

void CredentialCache::Store(const Credentials& found) {
  const MutexLock lock(mutex_);
  const Clock::time_point now = Clock::now();
  Clock::duration use = kLongestUse;
  if (found.is_anonymous() && has_provider_) {
    // The old ones serve until they expire.
    use = IsUsable() ? 10 * kShortestUse : kShortestUse;
  } else {
    current_ = found;
    has_provider_ = !found.is_anonymous();
    if (found.expiry) {
      const Clock::duration left = *found.expiry - now;
      use = std::clamp<Clock::duration>(
          std::max<Clock::duration>(left - kRenewalMargin, left / 2),
          kShortestUse, kLongestUse);
    }
  }
  next_fetch_ = now + use;
  is_fetching_ = false;
  fetched_.NotifyAll();
}

}  // namespace mirrorfeed::internal::remote
