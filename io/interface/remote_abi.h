// All that passes between the library and the module for remote storage. Only
// C's types cross, since the two may have different copies of abseil and of the
// C++ runtime. Any change takes a new version. All calls are thread-safe.

#ifndef MIRRORFEED_IO_INTERFACE_REMOTE_ABI_H_
#define MIRRORFEED_IO_INTERFACE_REMOTE_ABI_H_

#include <cstddef>
#include <cstdint>

extern "C" {

// As FileStamp. A size of -1 is unknown.
struct MirrorfeedRemoteStamp {
  int64_t size;
  int64_t version;
};

// What each call takes. Its functions run on the calling thread.
struct MirrorfeedRemoteCall {
  const char* url;
  void* context;
  // Is asked many times a second while the call waits.
  bool (*is_stopped)(void* context);
  // Receives the message of a failure.
  void (*set_error)(void* context, const char* message);
  // The variables to use in place of `environ`. Unlike the others, any thread
  // may call it at any time, and its result stays valid.
  const char* const* (*environment)();
};

struct MirrorfeedRemoteListing {
  // If not, what lies within a folder is reported as that folder, with a slash
  // at its end.
  bool is_recursive;
  // If so, one entry is enough.
  bool stops_at_first;
  void* context;
  // `rest` is what follows the URL that was listed.
  void (*add)(void* context, const char* rest, size_t rest_size,
              MirrorfeedRemoteStamp stamp);
};

// Each returns an absl::StatusCode, and has retried what may pass.
struct MirrorfeedRemoteApi {
  int (*stat)(const MirrorfeedRemoteCall* call, MirrorfeedRemoteStamp* stamp);
  // Fills `out`, for a range that is within the object and not empty. If the
  // object has another stamp, it stores that and returns kAborted.
  int (*read)(const MirrorfeedRemoteCall* call, MirrorfeedRemoteStamp* stamp,
              int64_t offset, char* out, size_t size);
  // The objects whose URLs start with the call's, which is of a bucket.
  int (*list)(const MirrorfeedRemoteCall* call,
              const MirrorfeedRemoteListing* listing);
};

inline constexpr int kMirrorfeedRemoteVersion = 2;

// Returns the MirrorfeedRemoteApi.
const void* mirrorfeed_remote_v2();

}  // extern "C"

#endif  // MIRRORFEED_IO_INTERFACE_REMOTE_ABI_H_
