#ifndef MIRRORFEED_IO_INTERFACE_PREFETCH_H_
#define MIRRORFEED_IO_INTERFACE_PREFETCH_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "base/interface/mutex.h"
#include "io/interface/cached_chunk.h"
#include "io/interface/data_file.h"

namespace mirrorfeed::internal {

// A read on an I/O thread. It is dropped if all let go of it before it begins.
class PendingRead {
 public:
  bool is_done() const { return is_done_; }
  bool has_bytes() const { return is_done_ && status_.ok(); }
  // Cancelled if the thread's StopScope is stopped first.
  absl::Status Await() const;
  // Also returns a failure of storage, which would take as long to meet again.
  // After any other, it is false, and whoever needs the bytes reads them.
  absl::StatusOr<bool> AwaitBytes() const;
  void Finish(absl::Status status);

  // Only the I/O thread touches these until it is done.
  Buffer bytes;
  // Of a whole file, only its stamp is known.
  FileVersion version;

 private:
  std::atomic<bool> is_done_ = false;
  absl::Status status_;
  mutable Mutex mutex_;
  mutable CondVar finished_;
};

using PendingReadPtr = std::shared_ptr<const PendingRead>;

// The reads that a ReadScheduler has started for some rows. Their bytes stay in
// memory while it lives. Immutable.
class Prefetch {
 public:
  struct Range {
    DataFilePtr file;
    int64_t offset;
    int64_t end;
    PendingReadPtr read;
  };

  // These bring pages of mapped files into the page cache.
  std::vector<PendingReadPtr> page_reads;
  // Sorted, and none lies within another.
  std::vector<Range> ranges;
  // The same for copies of parts of mapped files. They have no `file`, and
  // their offsets are the addresses that they stand for.
  std::vector<Range> copies;
  absl::flat_hash_map<std::string, PendingReadPtr> whole_files;
  std::vector<CachedChunkPtr> chunks;
  // What is read, and in how many places.
  int64_t bytes = 0;
  int64_t places = 0;
  // Those of them that take memory of the feed's.
  int64_t held_bytes = 0;
  // False if there was no memory for some.
  bool is_complete = true;

  bool is_done() const;
  void AwaitAll() const;
  // A fault on a page that nobody has asked for would read all around it too.
  void AwaitPages() const;

  // Returns false if it does not have those bytes.
  absl::StatusOr<bool> Copy(const DataFile& file, int64_t offset,
                            std::span<char> out) const;
  // Null unless one read has got all those bytes. It waits for that.
  const std::byte* Peek(const DataFile& file, int64_t offset,
                        int64_t count) const;
  // Where to read those bytes of a mapped file: in a copy, or else at `first`.
  const std::byte* Redirect(const std::byte* first, int64_t count) const;
  // Null if it does not have that file.
  absl::StatusOr<const PendingRead*> Find(const std::string& path) const;
};

using PrefetchPtr = std::shared_ptr<const Prefetch>;

// While one lives, its thread's reads look there first. They lie deep within
// tables and functions, and are right without it. `prefetch` may be null.
class PrefetchScope {
 public:
  explicit PrefetchScope(const Prefetch* prefetch);
  PrefetchScope(const PrefetchScope&) = delete;
  PrefetchScope& operator=(const PrefetchScope&) = delete;
  ~PrefetchScope();

  static const Prefetch* Current();
  // The same, but null unless it has `copies`.
  static const Prefetch* WithCopies();

 private:
  const Prefetch* const outer_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_PREFETCH_H_
