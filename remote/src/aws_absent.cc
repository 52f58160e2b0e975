#include "base/interface/errors.h"
#include "remote/src/aws.h"

namespace mirrorfeed::internal::remote {
namespace {

absl::Status AwsIsAbsent() {
  return FailedPrecondition(
      "this build cannot read s3://, since it lacks AWS's C libraries; run "
      "scripts/get-aws and then scripts/build, or use the wheel or the .deb");
}

}  // namespace

absl::StatusOr<AwsProfile> ReadAwsProfile() { return AwsIsAbsent(); }

Credentials FetchCredentials(const AwsProfile& /*profile*/) { return {}; }

absl::StatusOr<std::vector<std::string>> SignS3Request(
    const Credentials& /*credentials*/, const std::string& /*region*/,
    const std::string& /*host*/, const std::string& /*target*/) {
  return AwsIsAbsent();
}

}  // namespace mirrorfeed::internal::remote
