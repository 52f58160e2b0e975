#include "formats/src/common/chunk_reader.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Chunks start small, so that the first records come soon and many open files
// cost little, and grow while they stay in the second-level cache.
constexpr int64_t kFirstChunkBytes = int64_t{16} << 10;
constexpr int64_t kMaxChunkBytes = int64_t{256} << 10;

// Large records are read a few at a time, so that few of their bytes are
// carried.
constexpr int64_t kLongestGuess = int64_t{4} << 20;

}  // namespace

Chunk ChunkReader::Read() {
  Chunk chunk = {.file = place_.file, .end = place_.offset};
  const std::shared_ptr<const RecordFile>& file = files_->files[place_.file];
  const TraceScope reading(Meter::kScanning, file->path);
  const bool opens_file = !stream_.has_value();
  const absl::StatusOr<bool> ended = CatchExceptions([&] {
    const auto table =
        std::make_shared<RecordTable>(files_->layout, file, *pool_);
    chunk.table = table;
    absl::StatusOr<bool> result = ReadInto(*table);
    chunk.end += table->records.consumed;
    return result;
  });
  if (opens_file && stream_) chunk.version = stream_->version();
  place_.offset = chunk.end;
  if (!ended.ok())
    chunk.error = Annotate(chunk.end == 0 && !absl::IsDataLoss(ended.status())
                               ? file->path
                               : file->PlaceOf(chunk.end),
                           ended.status());
  if (ended.value_or(true)) {
    place_ = {.file = place_.file + 1};
    stream_.reset();
    unconsumed_ = std::string();
  }
  chunk.next = place_;
  return chunk;
}

absl::StatusOr<bool> ChunkReader::ReadInto(RecordTable& table) {
  const RecordFile& file = *files_->files[place_.file];
  if (!stream_) stream_.emplace(file.path, file.compression, place_.offset);
  chunk_bytes_ = std::clamp(2 * chunk_bytes_, kFirstChunkBytes, kMaxChunkBytes);
  // A large record doubles the chunk until it fits, so memory follows the bytes
  // that exist, never a length that is claimed. One more shows the end.
  const int64_t carried = std::ssize(unconsumed_);
  const int64_t fresh = std::min(
      std::max({chunk_bytes_ - carried, carried, 2 * last_record_bytes_}),
      SaturatingAdd(stream_->max_left(), 1));
  MF_ASSIGN_OR_RETURN(table.bytes, pool_->Allocate(carried + fresh));
  char* const start = table.bytes.as<char>();
  unconsumed_.copy(start, carried);
  std::span<char> room(start + carried, fresh);
  const absl::Status read = stream_->Read(room);

  const Window window = {std::string_view(start, room.data()), place_.offset,
                         read.ok() && !room.empty()};
  Records& records = table.records;
  MF_RETURN_IF_ERROR(files_->format->Split(window, kUnbounded, records));
  MF_RETURN_IF_ERROR(read);
  if (records.size() > 0)
    last_record_bytes_ =
        std::min(records.consumed / records.size(), kLongestGuess);
  unconsumed_ = std::string(window.bytes.substr(records.consumed));
  // The members of a tar file that nobody asked for should not stay.
  if (2 * table.ValueBytes() < table.bytes.size())
    MF_RETURN_IF_ERROR(table.Repack());
  return window.ends_file;
}

}  // namespace mirrorfeed::internal
