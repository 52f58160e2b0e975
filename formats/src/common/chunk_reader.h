#ifndef MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_
#define MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/memory_pool.h"
#include "formats/src/common/chunk.h"
#include "io/interface/byte_stream.h"
#include "io/interface/stream_prefetcher.h"

namespace mirrorfeed::internal {

class IndexedChunks;
class IndexedStreams;

// What a reader draws on.
struct StreamContext {
  static StreamContext OutsideAFeed() {
    return {.reads = std::make_shared<ReadScheduler>(MemoryPool::Unlimited())};
  }

  // What one reader should hold between reads. All of them together get about
  // half of the budget.
  int64_t share() const { return pool->limit() / 2 / open_streams; }

  std::shared_ptr<MemoryPool> pool = MemoryPool::Unlimited();
  // How many readers may be open at once.
  int64_t open_streams = 1;
  // Reads remote files ahead, unless it is null.
  std::shared_ptr<ReadScheduler> reads = nullptr;
  // Null unless RunContext::prefers_indexes. It needs `reads`.
  std::shared_ptr<IndexedStreams> indexed = nullptr;
};

// Reads chunk after chunk. For one thread at a time.
class ChunkReader {
 public:
  ChunkReader(std::shared_ptr<const RecordFiles> files, FilePlace start,
              StreamContext context);
  ~ChunkReader();

  const MemoryPool& pool() const { return *context_.pool; }
  bool has_ended() const { return place_.file >= std::ssize(files_->files); }

  // It must not have ended. It throws nothing.
  Chunk Read();

 private:
  struct OpenStream {
    OpenStream(const RecordFile& file, int64_t offset,
               const StreamContext& context, StreamPrefetcher* prefetcher);

    ByteStream bytes;
    Charge overhead;
    // What has been read from `place_` on, but is in no chunk yet.
    Buffer unconsumed;
    // Whether that may hold whole records, as the last chunk was full.
    bool has_more_records = false;
    // How the last read ended.
    absl::Status status;
    bool is_at_end = false;
  };

  // Has the remote ones among the next files opened.
  void PrefetchFiles();
  Chunk ReadFromStream();
  // Returns whether the file has ended.
  absl::StatusOr<bool> ReadInto(RecordTable& table);
  // Fills `buffer` with the unconsumed bytes, and those that follow.
  absl::StatusOr<Window> NextWindow(Buffer& buffer);
  absl::Status DescribeError(const absl::Status& error,
                             const Chunk& chunk) const;

  const std::shared_ptr<const RecordFiles> files_;
  const StreamContext context_;
  FilePlace place_;
  std::optional<StreamPrefetcher> prefetcher_;
  // The file at `place_` has one of these, once it has been begun.
  std::optional<OpenStream> stream_;
  std::unique_ptr<IndexedChunks> indexed_;
  int64_t chunk_bytes_ = 0;
  int64_t last_record_bytes_ = 0;
  int64_t last_records_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_CHUNK_READER_H_
