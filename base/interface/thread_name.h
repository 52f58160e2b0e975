// Names for our own threads, as top, gdb and /proc show them. `mirrorfeed
// bench` adds up their CPU time by these names.

#ifndef MIRRORFEED_BASE_INTERFACE_THREAD_NAME_H_
#define MIRRORFEED_BASE_INTERFACE_THREAD_NAME_H_

#include <pthread.h>

#include <string>
#include <string_view>

namespace mirrorfeed::internal {

// One for each feed: it runs the cursors.
inline constexpr std::string_view kOrderThread = "mf-order";
// One for a feed whose filled slots need work that may block.
inline constexpr std::string_view kFinishThread = "mf-finish";
// One for each device of a feed: it queues copies and launches.
inline constexpr std::string_view kSubmitThread = "mf-submit";
// oneTBB's, once they have run one of our tasks.
inline constexpr std::string_view kWorkerThread = "mf-worker";
// A pool that reads files.
inline constexpr std::string_view kReadThread = "mf-read";
// What the host back end has in place of a GPU's stream.
inline constexpr std::string_view kHostStreamThread = "mf-host-stream";

inline void NameThisThread(std::string_view name) {
  pthread_setname_np(pthread_self(), std::string(name).c_str());
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_INTERFACE_THREAD_NAME_H_
