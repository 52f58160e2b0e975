#ifndef MIRRORFEED_REMOTE_SRC_URL_H_
#define MIRRORFEED_REMOTE_SRC_URL_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace mirrorfeed::internal::remote {

// Encodes all but letters, digits, "-._~" and `kept`, as SigV4 asks.
std::string PercentEncode(std::string_view text, std::string_view kept = "");
// As S3 encodes keys in a listing, where + is a space.
std::string FormDecode(std::string_view text);

// Encodes what a user may type but a request cannot hold, such as a space.
// Whatever is already encoded stays as it is.
std::string EncodeTypedUrl(std::string_view url);

// Whether they have one scheme, host and port.
bool HaveSameOrigin(const std::string& first, const std::string& second);

// The URL to ask for after a redirect, if it may be followed. It keeps the user
// and the password only on the same server.
absl::StatusOr<std::string> RedirectTarget(const std::string& from,
                                           const std::string& to);

}  // namespace mirrorfeed::internal::remote

#endif  // MIRRORFEED_REMOTE_SRC_URL_H_
