#include "remote/src/s3_endpoint.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal::remote {

bool IsHostLabel(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char character) {
    return absl::ascii_islower(character) || absl::ascii_isdigit(character) ||
           character == '-';
  });
}

bool IsAwsUrl(std::string_view url) {
  constexpr std::string_view kScheme = "https://";
  if (!url.starts_with(kScheme)) return false;
  url.remove_prefix(kScheme.size());
  const std::string_view host = url.substr(0, url.find_first_of("/?#\\"));
  return host.ends_with(".amazonaws.com") ||
         host.ends_with(".amazonaws.com.cn");
}

absl::StatusOr<std::string> BucketUrl(const std::string& endpoint,
                                      const std::string& region,
                                      const std::string& bucket) {
  if (!endpoint.empty()) {
    if ((!absl::StartsWithIgnoreCase(endpoint, "https://") &&
         !absl::StartsWithIgnoreCase(endpoint, "http://")) ||
        endpoint.find_first_of("@?# \r\n") != endpoint.npos)
      return InvalidArgument(
          "AWS_ENDPOINT_URL must be like https://HOST or http://HOST:PORT");
    return Concat(endpoint.substr(0, endpoint.find_last_not_of('/') + 1), "/",
                  bucket);
  }
  if (!IsHostLabel(region))
    return InvalidArgument("'", Printable(region), "' is not an AWS region");
  const std::string host = Concat("s3.", region, ".amazonaws.com",
                                  region.starts_with("cn-") ? ".cn" : "");
  // With a dot in the bucket's name, the certificate would not match.
  return IsHostLabel(bucket) ? Concat("https://", bucket, ".", host)
                             : Concat("https://", host, "/", bucket);
}

}  // namespace mirrorfeed::internal::remote
