// One GET request and its reply, over a pool of open connections.

#ifndef MIRRORFEED_REMOTE_SRC_CONNECTION_H_
#define MIRRORFEED_REMOTE_SRC_CONNECTION_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "remote/src/call.h"

namespace mirrorfeed::internal::remote {

struct Request {
  std::string url;
  // Each is "Name: value".
  std::vector<std::string> headers;
  // Such a request keeps . and .. in its path.
  bool is_for_s3 = false;
  // The only certificates to trust, unless it is empty.
  std::string ca_bundle;
};

struct Reply {
  bool is_success() const { return status / 100 == 2; }
  // "" if there is none.
  std::string Header(const std::string& lower_case_name) const {
    const auto found = headers.find(lower_case_name);
    return found == headers.end() ? "" : found->second;
  }

  int status = 0;
  std::map<std::string, std::string> headers;
  // The start of the body, unless the status is a success.
  std::string error_body;
  // The absolute URL of a redirect.
  std::string location;
  Seconds retry_after{0};
};

// Takes the reply to a request that has succeeded.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // Comes before any of the body, which an error refuses.
  virtual absl::Status OnHead(const Reply& reply) = 0;
  // Returns false if it wants no more, which costs the connection.
  virtual bool OnBytes(std::string_view bytes) = 0;
};

// Sends `request` once. OK means that there is a reply, of any status.
// Unavailable is a fault that may pass, such as a transfer that stands still
// for `stall_limit`.
absl::Status Transfer(const Request& request, Seconds stall_limit, Call& call,
                      Receiver& receiver, Reply& reply);

// Called once, as the module is loaded.
void InitializeTransfers();

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_CONNECTION_H_
