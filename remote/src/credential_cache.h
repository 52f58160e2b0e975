#ifndef MIRRORFEED_REMOTE_SRC_CREDENTIAL_CACHE_H_
#define MIRRORFEED_REMOTE_SRC_CREDENTIAL_CACHE_H_

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "remote/src/aws.h"
#include "remote/src/call.h"

namespace mirrorfeed::internal::remote {

// Keeps AWS credentials, and renews them on a thread of its own before they
// expire, so that reads do not wait. It is thread-safe.
class CredentialCache : public std::enable_shared_from_this<CredentialCache> {
 public:
  // If `has_provider`, finding no credentials is a fault that may pass.
  // Otherwise it means anonymous access.
  CredentialCache(AwsProfile profile, bool has_provider)
      : profile_(std::move(profile)), has_provider_(has_provider) {}

  absl::StatusOr<Credentials> Get(Call& call);
  // For when a server has refused `used`. Returns whether there are others now.
  absl::StatusOr<bool> Replace(const Credentials& used, Call& call);

 private:
  using Clock = std::chrono::system_clock;

  bool IsUsable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartFetch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AwaitFetch(Call& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Store(const Credentials& found);

  const AwsProfile profile_;
  Mutex mutex_;
  CondVar fetched_;
  bool has_provider_ ABSL_GUARDED_BY(mutex_);
  bool is_fetching_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Credentials> current_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point next_fetch_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_CREDENTIAL_CACHE_H_
