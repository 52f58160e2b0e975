#ifndef MIRRORFEED_REMOTE_SRC_CERTIFICATES_H_
#define MIRRORFEED_REMOTE_SRC_CERTIFICATES_H_

#include <curl/curl.h>

#include <compare>
#include <string>

#include "absl/status/status.h"

namespace mirrorfeed::internal::remote {

// Where the certificates of trusted authorities are. Either may be empty.
struct TrustStore {
  // By the usual variables, or else this system's. The place that libcurl was
  // built with is of no use in a wheel, which runs on other systems.
  // `bundle` takes the place of all others, unless it is empty.
  static TrustStore FromEnvironment(const std::string& bundle);

  std::string file;
  std::string folder;

  auto operator<=>(const TrustStore&) const = default;
};

// Makes `handle` trust just those. The caller has a ForkGuard.
absl::Status UseTrustStore(CURL* handle, const TrustStore& trust);

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_CERTIFICATES_H_
