// The entry points of the module that reads URLs.

#include <memory>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "base/interface/errors.h"
#include "io/interface/remote_abi.h"
#include "remote/src/call.h"
#include "remote/src/connection.h"
#include "remote/src/environment.h"
#include "remote/src/fetch.h"
#include "remote/src/fork_guard.h"
#include "remote/src/http_target.h"
#include "remote/src/object.h"
#include "remote/src/s3_listing.h"
#include "remote/src/s3_target.h"
#include "remote/src/url.h"

namespace mirrorfeed::internal::remote {
namespace {

absl::StatusOr<std::unique_ptr<Target>> TargetOf(const char* url) {
  if (absl::StartsWithIgnoreCase(url, "https://") ||
      absl::StartsWithIgnoreCase(url, "http://"))
    return std::make_unique<HttpTarget>(EncodeTypedUrl(url));
  MF_ASSIGN_OR_RETURN(S3Url object, S3Url::Parse(url));
  return std::make_unique<S3Target>(std::move(object));
}

// No status and no exception may leave the module.
template <typename Function>
int Serve(const MirrorfeedRemoteCall& caller, Function function) {
  UseEnvironmentOf(caller);
  const absl::Status status = CatchExceptions([&]() -> absl::Status {
    MF_ASSIGN_OR_RETURN(Call call, Call::Start(caller));
    return function(call);
  });
  if (!status.ok())
    caller.set_error(caller.context, std::string(status.message()).c_str());
  return static_cast<int>(status.code());
}

int ServeStat(const MirrorfeedRemoteCall* caller, Stamp* stamp) {
  return Serve(*caller, [&](Call& call) -> absl::Status {
    MF_ASSIGN_OR_RETURN(const auto target, TargetOf(caller->url));
    MF_ASSIGN_OR_RETURN(*stamp, FetchStamp(*target, call));
    return absl::OkStatus();
  });
}

int ServeRead(const MirrorfeedRemoteCall* caller, Stamp* stamp, int64_t offset,
              char* out, size_t size) {
  return Serve(*caller, [&](Call& call) -> absl::Status {
    MF_ASSIGN_OR_RETURN(const auto target, TargetOf(caller->url));
    return FetchRange(*target, *stamp, offset, {out, size}, call);
  });
}

int ServeList(const MirrorfeedRemoteCall* caller,
              const MirrorfeedRemoteListing* listing) {
  return Serve(*caller, [&](Call& call) -> absl::Status {
    MF_ASSIGN_OR_RETURN(const S3Url prefix, S3Url::Parse(caller->url));
    return ListBucket(prefix, *listing, call);
  });
}

const MirrorfeedRemoteApi* StartModule() {
  // A process may hold several copies of the library, which each call this.
  static const MirrorfeedRemoteApi api = [] {
    ForkGuard::Install();
    InitializeTransfers();
    return MirrorfeedRemoteApi{ServeStat, ServeRead, ServeList};
  }();
  return &api;
}

}  // namespace
}  // namespace mirrorfeed::internal::remote

const void* mirrorfeed_remote_v2() {
  return mirrorfeed::internal::remote::StartModule();
}
