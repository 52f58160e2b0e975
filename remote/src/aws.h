// All that is taken from AWS's C libraries: profiles, the chain of credential
// providers, and SigV4. Without those libraries, each function fails.

#ifndef MIRRORFEED_REMOTE_SRC_AWS_H_
#define MIRRORFEED_REMOTE_SRC_AWS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace mirrorfeed::internal::remote {

struct Credentials {
  bool is_anonymous() const { return key_id.empty(); }

  std::string key_id;
  std::string secret;
  std::string token;
  std::optional<std::chrono::system_clock::time_point> expiry;
};

// Where the credentials come from, unless variables hold them.
enum class CredentialSource : uint8_t {
  // The profile's keys, or else a container's or the machine's role.
  kDefaultChain,
  kProfilesRole,
  kProgram,
  kWebIdentity,
};

// What AWS's variables say, or else the chosen profile of the shared config
// files. Any may be empty.
struct AwsProfile {
  std::string region;
  // That for S3.
  std::string endpoint;
  std::string ca_bundle;
  CredentialSource source = CredentialSource::kDefaultChain;
};

// The caller has a ForkGuard.
absl::StatusOr<AwsProfile> ReadAwsProfile();

// That may take long, and cannot be cancelled. Anonymous if the profile's
// source has none.
Credentials FetchCredentials(const AwsProfile& profile);

// The headers that sign a GET from S3. `target` is its path and query, encoded.
absl::StatusOr<std::vector<std::string>> SignS3Request(
    const Credentials& credentials, const std::string& region,
    const std::string& host, const std::string& target);

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_AWS_H_
