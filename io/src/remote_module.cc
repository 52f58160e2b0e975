#include "io/src/remote_module.h"

#include <stop_token>

#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "base/interface/stop_scope.h"
#include "io/interface/environment.h"
#include "io/interface/remote_abi.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<const MirrorfeedRemoteApi*> RemoteApi() {
  static const auto& module = *new absl::StatusOr<const void*>(
      LoadModule("remote", kMirrorfeedRemoteVersion,
                 "run scripts/install-remote-dependencies and build again, or "
                 "install the wheel or the .deb"));
  if (!module.ok())
    return AsStorageFailure(Annotate("URLs cannot be read", module.status()));
  return static_cast<const MirrorfeedRemoteApi*>(*module);
}

template <typename Function, typename... Arguments>
absl::Status CallRemote(Function MirrorfeedRemoteApi::* function,
                        const std::string& url, Arguments... arguments) {
  if (url.find('\0') != std::string::npos)
    return InvalidArgument("a path cannot hold a zero byte");
  MF_ASSIGN_OR_RETURN(const MirrorfeedRemoteApi* api, RemoteApi());
  RefreshEnvironment();
  struct Context {
    std::stop_token stop = StopScope::Current();
    std::string message;
  } context;
  const MirrorfeedRemoteCall call = {
      .url = url.c_str(),
      .context = &context,
      .is_stopped =
          [](void* own) {
            return static_cast<Context*>(own)->stop.stop_requested();
          },
      .set_error =
          [](void* own, const char* message) {
            static_cast<Context*>(own)->message = message;
          },
      .environment = EnvironmentSnapshot};
  const auto code =
      static_cast<absl::StatusCode>((api->*function)(&call, arguments...));
  const absl::Status status(code, context.message);
  return status.ok() || absl::IsNotFound(status) ? status
                                                 : AsStorageFailure(status);
}

}  // namespace

absl::StatusOr<FileStamp> StatObject(const std::string& url) {
  MirrorfeedRemoteStamp stamp = {};
  MF_RETURN_IF_ERROR(CallRemote(&MirrorfeedRemoteApi::stat, url, &stamp));
  return FileStamp{stamp.size, stamp.version};
}

absl::Status ReadObject(const std::string& url, const FileStamp& stamp,
                        int64_t offset, std::span<char> out) {
  MirrorfeedRemoteStamp now = {stamp.size, stamp.version};
  absl::Status status = CallRemote(&MirrorfeedRemoteApi::read, url, &now,
                                   offset, out.data(), out.size());
  if (absl::IsNotFound(status)) return FileChanged("been removed");
  if (!absl::IsAborted(status)) return status;
  if (now.size == stamp.size) return FileChanged("been modified");
  if (now.size < 0) return FileChanged("shrunk");
  return stamp.CheckStill({now.size, now.version});
}

absl::Status ListObjects(const std::string& prefix, ListDepth depth,
                         ObjectVisitor visit) {
  const MirrorfeedRemoteListing listing = {
      .is_recursive = depth == ListDepth::kRecursive,
      .stops_at_first = depth == ListDepth::kFirstEntry,
      .context = &visit,
      .add = [](void* own, const char* rest, size_t size,
                MirrorfeedRemoteStamp stamp) {
        (*static_cast<ObjectVisitor*>(own))({rest, size},
                                            {stamp.size, stamp.version});
      }};
  return CallRemote(&MirrorfeedRemoteApi::list, prefix, &listing);
}

}  // namespace mirrorfeed::internal
