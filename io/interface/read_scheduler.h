#ifndef MIRRORFEED_IO_INTERFACE_READ_SCHEDULER_H_
#define MIRRORFEED_IO_INTERFACE_READ_SCHEDULER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/interface/arithmetic.h"
#include "base/interface/memory_pool.h"
#include "io/interface/io_threads.h"
#include "io/interface/prefetch.h"
#include "io/interface/read_list.h"

namespace mirrorfeed::internal {

class ChunkScheduler;
class ColdDetector;

// What a feed has asked of storage.
struct StorageBytes {
  // For rows with random access: what was read, and what of it the rows needed.
  int64_t read = 0;
  int64_t used = 0;
  // Of files that are read in order.
  int64_t streamed = 0;
};

// Reads for one feed, ahead of need, on threads of its own. None starts while
// all data is in memory. Only the ordering thread may call Probe; the rest is
// thread-safe.
class ReadScheduler {
 public:
  // `host_memory` is the most that the page cache could hold. So many `threads`
  // decode chunks.
  explicit ReadScheduler(std::shared_ptr<MemoryPool> pool,
                         int64_t host_memory = kUnbounded, int threads = 1);
  // Cancels the reads.
  ~ReadScheduler();

  // For a cursor whose rows lie in files.
  void Enable(bool is_remote) {
    is_enabled_ = true;
    if (is_remote) is_remote_ = true;
  }
  // For one whose rows have to be decoded, wherever they lie.
  void EnableDecoding() { is_enabled_ = has_chunks_ = true; }
  bool is_remote() const { return is_remote_; }
  int decoding_threads() const { return decoding_threads_; }
  // Whether rows should be listed and read ahead.
  bool is_active() const;
  // If it is not active, it may look whether it should be, at a few rows that
  // `list` adds. Returns is_active().
  bool Probe(absl::FunctionRef<void(ReadList&)> list);

  // Reading ahead leaves part of the budget to what is needed sooner: an eighth
  // for a step's rows, a quarter for the blocks that they lie in, and half for
  // anything later.
  enum class Need : uint8_t { kRows = 8, kBlocks = 4, kLater = 2 };
  bool HasRoomFor(int64_t bytes, Need need = Need::kRows) const;

  bool ExceedsMemory(int64_t file_bytes) const {
    return file_bytes > host_memory_;
  }

  // Joins neighbours, and starts the reads.
  PrefetchPtr Start(ReadList list);
  // The same for the stored bytes of a chunk. It is null for local files, which
  // the decoder reads itself.
  PrefetchPtr StartForDecoding(ReadList list);
  // Finds a file's version, and reads up to `bytes` from its start.
  PendingReadPtr StartOpen(FoundFile file, int64_t bytes);
  // `file` has a stamp. Null if there is no room.
  PendingReadPtr StartRange(FoundFile file, int64_t offset, int64_t bytes);

  // Calls `then` on another thread once the reads are done, or `stop` is.
  void WhenDone(PrefetchPtr prefetch, std::stop_token stop,
                std::function<void()> then);

  const std::stop_token& stop() const { return stop_token_; }

  void CountStreamed(int64_t bytes) { streamed_bytes_ += bytes; }
  StorageBytes bytes() const;

 private:
  using Read = std::function<absl::Status(PendingRead&)>;

  void StartPages(std::vector<ReadList::Range<MappedFile>> ranges,
                  Prefetch& prefetch);
  // Reads the long ones around the page cache, and returns the rest.
  std::vector<ReadList::Range<MappedFile>> StartCopies(
      std::vector<ReadList::Range<MappedFile>> ranges, Prefetch& prefetch);
  void StartRanges(std::vector<ReadList::Range<DataFile>> ranges,
                   Prefetch& prefetch);
  void StartWholeFiles(const std::vector<FoundFile>& files, Prefetch& prefetch);
  // With room for `bytes`, or null.
  PendingReadPtr Submit(IoThreads& threads, int64_t bytes, Read read);
  absl::StatusOr<FilePtr> ReadHead(const FoundFile& file, int64_t max_bytes,
                                   PendingRead& read);
  // Runs a read of that file, and notes whether it needed storage.
  absl::Status Observe(const FoundFile& file,
                       absl::FunctionRef<absl::Status()> read);

  const std::shared_ptr<MemoryPool> pool_;
  const int64_t host_memory_;
  const int decoding_threads_;
  const std::unique_ptr<ColdDetector> detector_;
  std::atomic<bool> is_enabled_ = false;
  std::atomic<bool> is_remote_ = false;
  std::atomic<bool> has_chunks_ = false;
  std::atomic<int64_t> read_bytes_ = 0;
  std::atomic<int64_t> used_bytes_ = 0;
  std::atomic<int64_t> streamed_bytes_ = 0;
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
  // Last, since their work uses the rest.
  IoThreads page_threads_;
  IoThreads direct_threads_;
  IoThreads file_threads_;
  const std::unique_ptr<ChunkScheduler> chunks_;
  IoThreads waiters_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_READ_SCHEDULER_H_
