#include "remote/src/object.h"

#include <curl/curl.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal::remote {
namespace {

// Which version of the object a reply is of, and where in it the body starts.
struct ReplyPlace {
  Stamp stamp;
  int64_t first;
};

// -1 unless it is one.
int64_t ParseCount(const std::string& text) {
  int64_t count = 0;
  return absl::SimpleAtoi(text, &count) && count >= 0 ? count : -1;
}

absl::StatusOr<ReplyPlace> PlaceOf(const Reply& reply) {
  int64_t first = 0;
  int64_t size = -1;
  if (reply.status == 200) {
    size = ParseCount(reply.Header("content-length"));
  } else if (reply.status == 206) {
    // As in "bytes 0-9/100".
    const std::vector<std::string> parts =
        absl::StrSplit(reply.Header("content-range"), absl::ByAnyChar(" -/"));
    if (parts.size() == 4) {
      first = ParseCount(parts[1]);
      size = ParseCount(parts[3]);
    }
  }
  if (size < 0 || first < 0)
    return FailedPrecondition("the server answers HTTP ", reply.status,
                              " without the file's size, so it cannot be read "
                              "by ranges; download it first");
  const std::string modified = reply.Header("last-modified");
  return ReplyPlace{MakeStamp(size, reply.Header("etag"),
                              curl_getdate(modified.c_str(), nullptr)),
                    first};
}

// A GET of the first byte, since a URL that is signed for GET refuses HEAD.
class StampDownload final : public Download {
 public:
  std::string Range() const override { return "bytes=0-0"; }
  int64_t reached() const override { return 0; }

  absl::Status OnHead(const Reply& reply) override {
    MF_ASSIGN_OR_RETURN(const ReplyPlace place, PlaceOf(reply));
    stamp_ = place.stamp;
    received_ = 0;
    return absl::OkStatus();
  }
  bool OnBytes(std::string_view bytes) override {
    received_ += bytes.size();
    return received_ <= 1;
  }
  absl::Status OnEnd(const Reply& reply) override {
    // Only an empty object has no first byte.
    if (reply.status == 416) stamp_ = MakeStamp(0, "", -1);
    return absl::OkStatus();
  }

  const Stamp& stamp() const { return stamp_; }

 private:
  Stamp stamp_ = {};
  size_t received_ = 0;
};

class RangeDownload final : public Download {
 public:
  RangeDownload(Stamp& stamp, int64_t offset, std::span<char> out)
      : stamp_(stamp), offset_(offset), out_(out) {}

  std::string Range() const override {
    // A reply may fail after its last byte, and no range can be empty.
    const int64_t last = offset_ + std::ssize(out_) - 1;
    return absl::StrCat("bytes=", std::min(offset_ + reached_, last), "-",
                        last);
  }
  int64_t reached() const override { return reached_; }

  absl::Status OnHead(const Reply& reply) override {
    MF_ASSIGN_OR_RETURN(const ReplyPlace place, PlaceOf(reply));
    if (place.stamp.size != stamp_.size ||
        place.stamp.version != stamp_.version)
      return Changed(place.stamp);
    position_ = place.first - offset_;
    if (position_ >= 0 && position_ <= reached_) return absl::OkStatus();
    if (reply.status == 206)
      return FailedPrecondition(
          "the server sends another range than was asked for");
    return FailedPrecondition(
        "the server ignores requests for a range of bytes; use one that "
        "supports Range, or download the file first");
  }

  bool OnBytes(std::string_view bytes) override {
    const size_t count = std::min(bytes.size(), out_.size() - position_);
    std::memcpy(out_.data() + position_, bytes.data(), count);
    position_ += count;
    reached_ = std::max(reached_, position_);
    return count == bytes.size();
  }

  absl::Status OnEnd(const Reply& reply) override {
    if (reply.status == 416) {
      // As in "bytes */100", which not all servers send.
      const std::string range = reply.Header("content-range");
      return Changed({ParseCount(range.substr(range.find('/') + 1)), 0});
    }
    if (reached_ == std::ssize(out_)) return absl::OkStatus();
    return absl::UnavailableError("the reply was cut short");
  }

 private:
  absl::Status Changed(const Stamp& now) {
    stamp_ = now;
    return absl::AbortedError("the object has changed");
  }

  Stamp& stamp_;
  const int64_t offset_;
  const std::span<char> out_;
  // Both count from the start of `out_`.
  int64_t position_ = 0;
  int64_t reached_ = 0;
};

}  // namespace

Stamp MakeStamp(int64_t size, std::string etag, int64_t modified) {
  // The reply for an empty object has no ETag, and nothing in it can differ.
  if (size == 0) return {0, 0};
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  if (etag.empty() && modified < 0) return {size, 0};
  if (etag.empty()) etag = std::to_string(modified);
  // FNV-1a.
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : etag) hash = (hash ^ byte) * 0x100000001b3;
  return {size, static_cast<int64_t>(hash)};
}

absl::StatusOr<Stamp> FetchStamp(Target& target, Call& call) {
  StampDownload download;
  MF_RETURN_IF_ERROR(Fetch(target, download, call));
  return download.stamp();
}

absl::Status FetchRange(Target& target, Stamp& stamp, int64_t offset,
                        std::span<char> out, Call& call) {
  // It may have expired or gone, so no failure of its own counts.
  if (const std::unique_ptr<Target> shortcut = target.Shortcut()) {
    Stamp expected = stamp;
    RangeDownload download(expected, offset, out);
    if (FetchOnce(*shortcut, download, call).ok()) return absl::OkStatus();
  }
  RangeDownload download(stamp, offset, out);
  return Fetch(target, download, call);
}

}  // namespace mirrorfeed::internal::remote
