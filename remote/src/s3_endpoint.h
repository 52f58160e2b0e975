#ifndef MIRRORFEED_REMOTE_SRC_S3_ENDPOINT_H_
#define MIRRORFEED_REMOTE_SRC_S3_ENDPOINT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace mirrorfeed::internal::remote {

// Whether it is safe as a part of a host's name.
bool IsHostLabel(std::string_view name);

// Whether it is an https:// URL in AWS's own domain.
bool IsAwsUrl(std::string_view url);

// The URL of the bucket, with no slash at its end. `endpoint` is "" for AWS
// itself.
absl::StatusOr<std::string> BucketUrl(const std::string& endpoint,
                                      const std::string& region,
                                      const std::string& bucket);

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_S3_ENDPOINT_H_
