#include "remote/src/url.h"

#include <curl/curl.h>

#include <algorithm>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal::remote {
namespace {

class ParsedUrl {
 public:
  // Has no parts if `url` is not valid.
  explicit ParsedUrl(const std::string& url) { Set(CURLUPART_URL, url); }

  std::string Get(CURLUPart part, unsigned flags = 0) const {
    char* text = nullptr;
    if (curl_url_get(url_.get(), part, &text, flags) != CURLUE_OK) return "";
    return std::unique_ptr<char, void (*)(void*)>(text, curl_free).get();
  }
  // An empty text removes the part.
  void Set(CURLUPart part, const std::string& text) {
    curl_url_set(url_.get(), part, text.empty() ? nullptr : text.c_str(), 0);
  }

  std::string Origin() const {
    return Concat(Get(CURLUPART_SCHEME), " ",
                  absl::AsciiStrToLower(Get(CURLUPART_HOST)), " ",
                  Get(CURLUPART_PORT, CURLU_DEFAULT_PORT));
  }

 private:
  std::unique_ptr<CURLU, void (*)(CURLU*)> url_{curl_url(), curl_url_cleanup};
};

}  // namespace

std::string PercentEncode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char character : text) {
    if (absl::ascii_isalnum(character) || kept.find(character) != kept.npos ||
        std::string_view("-._~").find(character) != kept.npos) {
      encoded += character;
    } else {
      absl::StrAppendFormat(&encoded, "%%%02X",
                            static_cast<unsigned char>(character));
    }
  }
  return encoded;
}

std::string FormDecode(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '%' && at + 2 < text.size() &&
        absl::ascii_isxdigit(text[at + 1]) &&
        absl::ascii_isxdigit(text[at + 2])) {
      decoded += static_cast<char>(
          std::stoi(std::string(text.substr(at + 1, 2)), nullptr, 16));
      at += 2;
    } else {
      decoded += text[at] == '+' ? ' ' : text[at];
    }
  }
  return decoded;
}

std::string EncodeTypedUrl(std::string_view url) {
  const size_t path =
      std::min(url.find_first_of("/?", url.find("://") + 3), url.size());
  return std::string(url.substr(0, path)) +
         PercentEncode(url.substr(path), "%/?#[]@:!$&'()*+,;=");
}

bool HaveSameOrigin(const std::string& first, const std::string& second) {
  return ParsedUrl(first).Origin() == ParsedUrl(second).Origin();
}

absl::StatusOr<std::string> RedirectTarget(const std::string& from,
                                           const std::string& to) {
  const ParsedUrl source(from);
  ParsedUrl target(to);
  const std::string scheme = target.Get(CURLUPART_SCHEME);
  if (scheme != "https" && scheme != "http")
    return FailedPrecondition(
        "the server redirects to a URL that is neither https:// nor http://");
  if (scheme == "http" && source.Get(CURLUPART_SCHEME) == "https")
    return FailedPrecondition(
        "the server redirects from https:// to http://, which is not safe");
  const bool is_same_server = target.Origin() == source.Origin();
  for (const CURLUPart part : {CURLUPART_USER, CURLUPART_PASSWORD}) {
    const std::string own = source.Get(part);
    if (own.empty()) continue;
    // A redirect such as //other/path may have inherited them.
    target.Set(part, is_same_server ? own : "");
  }
  return target.Get(CURLUPART_URL);
}

}  // namespace mirrorfeed::internal::remote
