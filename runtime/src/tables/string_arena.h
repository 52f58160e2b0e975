#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_STRING_ARENA_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_STRING_ARENA_H_

#include <algorithm>
#include <memory_resource>
#include <mutex>
#include <string_view>

namespace mirrorfeed::internal {

// Holds the text that functions make. A string value is only a view, so that
// every row has a fixed size. Thread-safe.
class StringArena {
 public:
  std::string_view Keep(std::string_view text) {
    char* const copy = Allocate(text.size());
    std::ranges::copy(text, copy);
    return {copy, text.size()};
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    memory_.release();
  }

 private:
  char* Allocate(size_t bytes) {
    const std::lock_guard lock(mutex_);
    return static_cast<char*>(memory_.allocate(bytes, 1));
  }

  std::mutex mutex_;
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_STRING_ARENA_H_
