#include "remote/src/s3_listing.h"

#include <algorithm>
#include <pugixml.hpp>
#include <set>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "base/interface/errors.h"
#include "remote/src/fetch.h"
#include "remote/src/object.h"
#include "remote/src/url.h"

namespace mirrorfeed::internal::remote {
namespace {

// A page has 1,000 keys of at most 1 KiB each.
constexpr size_t kMaxPageBytes = 32 << 20;

absl::Status NotAListing() {
  return FailedPrecondition(
      "the reply is not a listing of a bucket; check AWS_ENDPOINT_URL");
}

class PageDownload final : public Download {
 public:
  int64_t reached() const override { return reached_; }

  absl::Status OnHead(const Reply& /*reply*/) override {
    text_.clear();
    return absl::OkStatus();
  }

  bool OnBytes(std::string_view bytes) override {
    text_ += bytes;
    reached_ = std::max<int64_t>(reached_, std::ssize(text_));
    return text_.size() <= kMaxPageBytes;
  }

  absl::Status OnEnd(const Reply& /*reply*/) override {
    // A key may be nothing but spaces.
    const bool is_whole = document_.load_buffer(
        text_.data(), text_.size(),
        pugi::parse_default | pugi::parse_ws_pcdata_single);
    if (text_.size() > kMaxPageBytes) return NotAListing();
    // S3 sends its status before it knows whether it can finish.
    if (document_.child("Error")) return ErrorInBody();
    if (!page() && !EndsBeforeItsRoot()) return NotAListing();
    if (is_whole) return absl::OkStatus();
    return absl::UnavailableError("the listing was cut short");
  }

  pugi::xml_node page() const { return document_.child("ListBucketResult"); }

 private:
  absl::Status ErrorInBody() const {
    const std::string code = ErrorField({.error_body = text_}, "Code");
    const std::string answer =
        Concat("the server answers with the error ", code, " for a listing");
    return code == "InternalError" || code == "SlowDown" ||
                   code == "ServiceUnavailable" || code == "RequestTimeout"
               ? absl::UnavailableError(answer)
               : absl::FailedPreconditionError(answer);
  }

  bool EndsBeforeItsRoot() const {
    const auto text = absl::StripAsciiWhitespace(text_);
    return text.empty() ||
           (absl::StartsWith(text, "<?xml") && !document_.document_element());
  }

  std::string text_;
  int64_t reached_ = 0;
  pugi::xml_document document_;
};

Stamp StampOfEntry(pugi::xml_node entry) {
  absl::Time time;
  const bool has_time = absl::ParseTime(
      absl::RFC3339_full, entry.child_value("LastModified"), &time, nullptr);
  return MakeStamp(entry.child("Size").text().as_llong(-1),
                   entry.child_value("ETag"),
                   has_time ? absl::ToUnixSeconds(time) : -1);
}

// Returns whether the page has any entry.
absl::StatusOr<bool> ReportPage(pugi::xml_node page, const std::string& prefix,
                                const MirrorfeedRemoteListing& listing) {
  // Not all servers encode when they are asked to.
  const bool is_encoded =
      std::string_view(page.child_value("EncodingType")) == "url";
  bool has_entry = false;
  for (const pugi::xml_node entry : page.children()) {
    const std::string_view kind = entry.name();
    const bool is_object = kind == "Contents";
    if (!is_object && kind != "CommonPrefixes") continue;
    std::string key = entry.child_value(is_object ? "Key" : "Prefix");
    if (is_encoded) key = FormDecode(key);
    const Stamp stamp = is_object ? StampOfEntry(entry) : Stamp{};
    if (!key.starts_with(prefix) || stamp.size < 0) return NotAListing();
    listing.add(listing.context, key.data() + prefix.size(),
                key.size() - prefix.size(), stamp);
    has_entry = true;
  }
  return has_entry;
}

}  // namespace

absl::Status ListBucket(const S3Url& prefix,
                        const MirrorfeedRemoteListing& listing, Call& call) {
  // XML cannot hold every key unless it is encoded.
  const std::string query = Concat(listing.is_recursive ? "" : "delimiter=%2F&",
                                   "encoding-type=url&list-type=2",
                                   listing.stops_at_first ? "&max-keys=1" : "",
                                   "&prefix=", PercentEncode(prefix.key));
  std::set<std::string> tokens;
  for (std::string from;;) {
    S3Target target({prefix.bucket}, from + query);
    PageDownload download;
    const absl::Status status = Fetch(target, download, call);
    // A prefix with no keys has an empty listing.
    if (absl::IsNotFound(status)) return NotAListing();
    MF_RETURN_IF_ERROR(status);
    const pugi::xml_node page = download.page();
    MF_ASSIGN_OR_RETURN(const bool has_entry,
                        ReportPage(page, prefix.key, listing));
    // Any page may be empty, even if more follow.
    if (!page.child("IsTruncated").text().as_bool() ||
        (has_entry && listing.stops_at_first))
      return absl::OkStatus();
    const std::string token = page.child_value("NextContinuationToken");
    if (token.empty() || !tokens.insert(token).second)
      return FailedPrecondition(
          "the server does not tell where its listing goes on; it must support "
          "ListObjectsV2");
    from = Concat("continuation-token=", PercentEncode(token), "&");
  }
}

}  // namespace mirrorfeed::internal::remote
