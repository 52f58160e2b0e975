// A request with its redirects and retries.

#ifndef MIRRORFEED_REMOTE_SRC_FETCH_H_
#define MIRRORFEED_REMOTE_SRC_FETCH_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "remote/src/call.h"
#include "remote/src/connection.h"

namespace mirrorfeed::internal::remote {

// What is asked for.
class Target {
 public:
  virtual ~Target() = default;

  // Is called for each attempt, since signatures expire.
  virtual absl::StatusOr<Request> MakeRequest(Call& call) = 0;
  // Turns `request` into one for `url`, to which it has been redirected.
  virtual absl::Status Redirect(Request& request, const std::string& url) {
    request.url = url;
    request.headers.clear();
    return absl::OkStatus();
  }
  // Whether a refusal has taught it to make a better request.
  virtual absl::StatusOr<bool> Adapt(const Reply& /*reply*/, Call& /*call*/) {
    return false;
  }
  // `request` is the one that has succeeded, after any redirects.
  virtual void OnServed(const Request& /*request*/) {}
  // Where it was last redirected, or null. That may no longer serve it.
  virtual std::unique_ptr<Target> Shortcut() const { return nullptr; }
  // What the user might do about a 401 or a 403.
  virtual std::string AccessHint(const Reply& reply) const = 0;
};

// Where the replies go. It keeps its place from one attempt to the next.
class Download : public Receiver {
 public:
  // The value of the next request's Range header, or "".
  virtual std::string Range() const { return ""; }
  // How far it has ever come, in bytes.
  virtual int64_t reached() const = 0;
  // After a reply that has succeeded, or a 416. Unavailable asks for another.
  virtual absl::Status OnEnd(const Reply& reply) = 0;
};

// Retries what may pass, for as long as `call` allows.
absl::Status Fetch(Target& target, Download& download, Call& call);

// With no retries.
absl::Status FetchOnce(Target& target, Download& download, Call& call);

// An element of the XML with which S3 and its like report an error, such as
// "Code". It is "" unless it is one word, so it is safe to show.
std::string ErrorField(const Reply& reply, const char* name);

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_FETCH_H_
