#ifndef MIRRORFEED_REMOTE_SRC_HTTP_TARGET_H_
#define MIRRORFEED_REMOTE_SRC_HTTP_TARGET_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "remote/src/fetch.h"

namespace mirrorfeed::internal::remote {

// An http:// or https:// URL. The process remembers where it was redirected, or
// each range would cost two requests, and a part of a hub's quota.
class HttpTarget final : public Target {
 public:
  // `url` is encoded.
  explicit HttpTarget(std::string url) : url_(std::move(url)) {}

  absl::StatusOr<Request> MakeRequest(Call& /*call*/) override {
    return Request{url_};
  }
  void OnServed(const Request& request) override;
  std::unique_ptr<Target> Shortcut() const override;
  std::string AccessHint(const Reply& /*reply*/) const override {
    return "check the URL's user and password, or whether its signature has "
           "expired";
  }

 private:
  const std::string url_;
};

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_HTTP_TARGET_H_
