#ifndef MIRRORFEED_REMOTE_SRC_S3_TARGET_H_
#define MIRRORFEED_REMOTE_SRC_S3_TARGET_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "remote/src/aws.h"
#include "remote/src/fetch.h"

namespace mirrorfeed::internal::remote {

struct S3Url {
  // All that follows the bucket is the key, with nothing decoded.
  static absl::StatusOr<S3Url> Parse(std::string_view url);

  std::string bucket;
  std::string key;
};

class S3Session;

// Makes signed requests to a bucket's endpoint, and follows its region.
class S3Target final : public Target {
 public:
  // `query` is encoded.
  explicit S3Target(S3Url url, std::string query = "")
      : url_(std::move(url)), query_(std::move(query)) {}

  absl::StatusOr<Request> MakeRequest(Call& call) override;
  absl::Status Redirect(Request& request, const std::string& url) override;
  absl::StatusOr<bool> Adapt(const Reply& reply, Call& call) override;
  std::string AccessHint(const Reply& reply) const override;

 private:
  absl::Status Sign(Request& request) const;

  const S3Url url_;
  const std::string query_;
  // Those of the last request.
  std::shared_ptr<S3Session> session_;
  std::string region_;
  Credentials credentials_;
  bool has_dropped_signature_ = false;
  bool has_replaced_credentials_ = false;
};

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_S3_TARGET_H_
