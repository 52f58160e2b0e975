#include "bench/src/thread_times.h"

#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

namespace mirrorfeed::bench {

ThreadTimes ReadThreadTimes() {
  ThreadTimes times;
  std::error_code has_no_proc;
  // The kernel lists them in the order in which they started.
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/self/task", has_no_proc)) {
    ThreadTime time = {.id = std::stoll(task.path().filename())};
    std::ifstream name(task.path() / "comm");
    std::ifstream schedstat(task.path() / "schedstat");
    int64_t nanoseconds = 0;
    // It may have ended since it was listed.
    if (!std::getline(name, time.name) || !(schedstat >> nanoseconds)) continue;
    time.seconds = nanoseconds * 1e-9;
    times.push_back(std::move(time));
  }
  return times;
}

bool HasThreadTimes() { return !ReadThreadTimes().empty(); }

}  // namespace mirrorfeed::bench
