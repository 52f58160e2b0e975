// The folder in which all of a user's processes on a host keep remote data and
// indexes. docs/reference/storage.md has its settings.

#ifndef MIRRORFEED_IO_INTERFACE_CACHE_FOLDER_H_
#define MIRRORFEED_IO_INTERFACE_CACHE_FOLDER_H_

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

// Remote data is fetched and cached in whole pages. They are small, so that a
// worker fetches few bytes beyond its own.
inline constexpr int64_t kCachePageBytes = int64_t{16} << 10;

// Its files may go at any time. Thread-safe.
class CacheFolder {
 public:
  // As the environment has it now. Null if it is switched off, or if no folder
  // can be had that is this user's alone. The error is for a mistaken setting.
  static absl::StatusOr<std::shared_ptr<const CacheFolder>> Get();

  CacheFolder(std::filesystem::path path, int64_t limit)
      : path_(std::move(path)), limit_(limit) {}

  std::filesystem::path data() const { return path_ / "data"; }
  // These are evicted after all data.
  std::filesystem::path indexes() const { return path_ / "indexes"; }

  // Evicts the files that were modified longest ago until there is room for one
  // of `bytes`, and calls `create`, which gives it that size. It does not call
  // if there is no room, if the disk is nearly full, or if others are adding
  // for all of `patience`.
  void Add(int64_t bytes, std::chrono::milliseconds patience,
           absl::FunctionRef<void()> create) const;

 private:
  // Returns the bytes that are left.
  int64_t EvictDownTo(int64_t bytes) const;

  const std::filesystem::path path_;
  const int64_t limit_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_CACHE_FOLDER_H_
