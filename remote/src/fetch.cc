#include "remote/src/fetch.h"

#include <algorithm>
#include <pugixml.hpp>
#include <random>

#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "remote/src/url.h"

namespace mirrorfeed::internal::remote {
namespace {

constexpr int kMaxRedirects = 10;
constexpr int kMaxAdaptations = 4;
constexpr Seconds kFirstBackoff(0.05);
constexpr Seconds kLongestBackoff(5);

// Checks what all replies must meet, and counts progress.
class CheckedReceiver final : public Receiver {
 public:
  CheckedReceiver(Download& download, bool is_s3, Call& call)
      : download_(download), is_s3_(is_s3), call_(call) {}

  absl::Status OnHead(const Reply& reply) override {
    const std::string encoding =
        absl::AsciiStrToLower(reply.Header("content-encoding"));
    // S3 sends the stored bytes, with whatever label their uploader gave them.
    if (is_s3_ || encoding.empty() || encoding == "identity")
      return download_.OnHead(reply);
    return FailedPrecondition(
        "the server sends it with Content-Encoding '", Printable(encoding),
        "', which cannot be read by ranges; serve it as it is stored");
  }

  bool OnBytes(std::string_view bytes) override {
    const int64_t before = download_.reached();
    const bool wants_more = download_.OnBytes(bytes);
    call_.Advance(download_.reached() - before);
    return wants_more;
  }

 private:
  Download& download_;
  const bool is_s3_;
  Call& call_;
};

bool IsRedirect(const Reply& reply) {
  return reply.status / 100 == 3 && !reply.location.empty();
}

// The server's own message is left out, since it may quote the request.
absl::Status StatusOfRefusal(const Reply& reply, const Target& target) {
  const std::string code = ErrorField(reply, "Code");
  const std::string answer =
      Concat("HTTP ", reply.status, code.empty() ? "" : " ", code);
  if (reply.status >= 500 || reply.status == 408 || reply.status == 429 ||
      code == "RequestTimeout")
    return absl::UnavailableError("the server answers " + answer);
  if (code == "NoSuchBucket")
    return FailedPrecondition("there is no such bucket (", answer, ")");
  if (reply.status == 404 || reply.status == 410)
    return absl::NotFoundError(Concat("no such object (", answer, ")"));
  if (reply.status == 401 || reply.status == 403 || code == "ExpiredToken" ||
      code == "InvalidToken") {
    return absl::PermissionDeniedError(
        Concat("access is refused (", answer, "); ", target.AccessHint(reply)));
  }
  return FailedPrecondition("the server answers ", answer);
}

// One request, and those to which it is redirected.
absl::Status Attempt(Target& target, Download& download, Seconds stall_limit,
                     Call& call, Reply& reply) {
  const std::string range = download.Range();
  MF_ASSIGN_OR_RETURN(Request request, target.MakeRequest(call));
  CheckedReceiver receiver(download, request.is_for_s3, call);
  for (int redirects = 0, adaptations = 0;;) {
    if (!range.empty()) request.headers.push_back("Range: " + range);
    MF_RETURN_IF_ERROR(Transfer(request, stall_limit, call, receiver, reply));
    if (reply.is_success()) target.OnServed(request);
    if (reply.is_success() || (reply.status == 416 && !range.empty()))
      return download.OnEnd(reply);
    MF_ASSIGN_OR_RETURN(const bool has_adapted, target.Adapt(reply, call));
    if (has_adapted && ++adaptations <= kMaxAdaptations) {
      MF_ASSIGN_OR_RETURN(request, target.MakeRequest(call));
      continue;
    }
    if (!IsRedirect(reply)) return StatusOfRefusal(reply, target);
    if (++redirects > kMaxRedirects)
      return FailedPrecondition("the server redirects more than ",
                                kMaxRedirects, " times");
    MF_ASSIGN_OR_RETURN(const std::string url,
                        RedirectTarget(request.url, reply.location));
    MF_RETURN_IF_ERROR(target.Redirect(request, url));
  }
}

// Workers that failed together must not retry together, even if one process has
// forked them all, so there is no generator to inherit.
Seconds Jitter(Seconds backoff) {
  std::random_device device;
  return backoff * std::uniform_real_distribution(0.25, 1.0)(device);
}

Seconds FirstStallLimit(const Call& call) { return call.timeout() / 8; }

absl::Status GiveUp(const absl::Status& cause, const Call& call) {
  return absl::UnavailableError(
      Concat(cause.message(), "; gave up after ", call.timeout().count(),
             " s without progress (MIRRORFEED_REMOTE_TIMEOUT)"));
}

}  // namespace

absl::Status Fetch(Target& target, Download& download, Call& call) {
  call.NoteProgress();
  Seconds backoff = kFirstBackoff;
  Seconds stall_limit = FirstStallLimit(call);
  absl::Status fault;
  absl::Status status = call.Check();
  while (status.ok()) {
    const int64_t reached = download.reached();
    const Seconds start = call.now();
    Reply reply;
    status = Attempt(target, download, stall_limit, call, reply);
    if (!absl::IsUnavailable(status)) break;
    fault = status;
    if (download.reached() > reached) {
      backoff = kFirstBackoff;
      status = call.Check();
      continue;
    }
    // A server may just be slow to start, as one with a cold cache is.
    if (call.now() - start >= stall_limit) stall_limit *= 2;
    if (reply.retry_after >= call.timeout()) {
      return absl::UnavailableError(
          Concat(fault.message(), ", and asks for a wait of ",
                 reply.retry_after.count(),
                 " s, which is more than MIRRORFEED_REMOTE_TIMEOUT allows"));
    }
    status =
        call.Sleep(std::max(reply.retry_after, Seconds(0)) + Jitter(backoff));
    backoff = std::min({2 * backoff, kLongestBackoff, call.timeout() / 8});
  }
  if (!absl::IsDeadlineExceeded(status)) return status;
  return GiveUp(fault.ok() ? status : fault, call);
}

absl::Status FetchOnce(Target& target, Download& download, Call& call) {
  MF_RETURN_IF_ERROR(call.Check());
  Reply reply;
  return Attempt(target, download, FirstStallLimit(call), call, reply);
}

std::string ErrorField(const Reply& reply, const char* name) {
  constexpr size_t kLongest = 64;
  pugi::xml_document document;
  document.load_buffer(reply.error_body.data(), reply.error_body.size());
  const std::string text = document.child("Error").child_value(name);
  const bool is_word = std::ranges::all_of(text, [](char character) {
    return absl::ascii_isalnum(character) || character == '-';
  });
  return is_word && text.size() <= kLongest ? text : "";
}

}  // namespace mirrorfeed::internal::remote
