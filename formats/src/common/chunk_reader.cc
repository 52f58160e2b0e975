#include "formats/src/common/chunk_reader.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "base/interface/urls.h"
#include "formats/src/common/compression_check.h"
#include "formats/src/common/indexed_chunks.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Chunks start small, so that the first records come soon and many open files
// cost little, and grow while they stay in the second-level cache.
constexpr int64_t kMinChunkBytes = int64_t{1} << 10;
constexpr int64_t kFirstChunkBytes = int64_t{16} << 10;
constexpr int64_t kMaxChunkBytes = int64_t{256} << 10;

// Large records are read a few at a time, so that few of their bytes are
// carried.
constexpr int64_t kLongestGuess = int64_t{4} << 20;

// A gigabyte a second, at 30 ms for each request.
constexpr int64_t kMaxRemoteBytesAhead = int64_t{48} << 20;

// For the objects around an open stream: its cursor, nodes and queues.
constexpr int64_t kStreamOverheadBytes = int64_t{5} << 10;

// A reader may hold several chunks, each with its lists, and a decompressor.
int64_t MaxChunkBytes(const StreamContext& context) {
  return std::clamp<int64_t>(context.share() / 8, kMinChunkBytes,
                             kMaxChunkBytes);
}

// Where memory is short, a chunk's lists must not outgrow its bytes.
int64_t MaxChunkRecords(const StreamContext& context) {
  constexpr int64_t kListBytesPerRecord = 32;
  if (MaxChunkBytes(context) == kMaxChunkBytes) return kUnbounded;
  return MaxChunkBytes(context) / kListBytesPerRecord;
}

}  // namespace

ChunkReader::OpenStream::OpenStream(const RecordFile& file, int64_t offset,
                                    const StreamContext& context,
                                    StreamPrefetcher* prefetcher)
    : bytes(
          file.found(),
          {.compression = file.compression,
           .offset = offset,
           .memory_share = context.share() / 4 * 3,
           .check_head = file.is_compression_from_name ? CheckNamedCompression
                                                       : CheckGivenCompression,
           .reads = context.reads.get(),
           .prefetcher = prefetcher},
          *context.pool) {}

ChunkReader::ChunkReader(std::shared_ptr<const RecordFiles> files,
                         FilePlace start, StreamContext context)
    : files_(std::move(files)), context_(std::move(context)), place_(start) {
  PrefetchFiles();
}

ChunkReader::~ChunkReader() = default;

Chunk ChunkReader::Read() {
  if (context_.indexed != nullptr && !stream_ && indexed_ == nullptr &&
      !files_->parser->counts_lines())
    indexed_ = context_.indexed->Open(*files_, place_);
  Chunk chunk = indexed_ != nullptr
                    ? indexed_->Next(context_.reads->is_active())
                    : ReadFromStream();
  place_ = chunk.next;
  if (place_.file != chunk.file) {
    stream_.reset();
    indexed_.reset();
    PrefetchFiles();
  }
  return chunk;
}

void ChunkReader::PrefetchFiles() {
  if (context_.reads == nullptr || has_ended() ||
      !IsUrl(files_->files[place_.file]->path))
    return;
  if (!prefetcher_)
    prefetcher_.emplace(context_.reads,
                        std::min(context_.share() / 2, kMaxRemoteBytesAhead));
  std::vector<FoundFile> upcoming;
  const auto rest = std::span(files_->files).subspan(place_.file);
  for (const auto& file :
       rest.first(std::min(std::ssize(rest), prefetcher_->files_ahead()))) {
    if (IsUrl(file->path)) upcoming.push_back(file->found());
  }
  prefetcher_->Expect(upcoming);
}

Chunk ChunkReader::ReadFromStream() {
  Chunk chunk = {
      .file = place_.file, .end = place_.offset, .line_ends = place_.line_ends};
  const std::shared_ptr<const RecordFile>& file = files_->files[place_.file];
  const TraceScope reading(Meter::kScanning, file->path);
  const bool opens_file = !stream_.has_value();
  const absl::StatusOr<bool> ended = CatchExceptions([&] {
    const auto table =
        std::make_shared<RecordTable>(files_->layout, file, *context_.pool);
    table->records.line_ends = place_.line_ends;
    absl::StatusOr<bool> result = ReadInto(*table);
    chunk.table = table;
    chunk.starts = table->records.starts;
    chunk.lines = table->records.lines;
    chunk.line_ends = table->records.line_ends;
    chunk.bytes = table->bytes.size() + table->ListBytes();
    chunk.end += table->records.consumed;
    return result;
  });
  if (opens_file && stream_) chunk.version = stream_->bytes.version();
  if (!ended.ok()) chunk.error = DescribeError(ended.status(), chunk);
  chunk.next = ended.value_or(true)
                   ? FilePlace{.file = chunk.file + 1}
                   : FilePlace{chunk.file, chunk.end, chunk.line_ends};
  return chunk;
}

absl::StatusOr<bool> ChunkReader::ReadInto(RecordTable& table) {
  MemoryPool& pool = *context_.pool;
  if (!stream_) {
    const RecordFile& file = *files_->files[place_.file];
    stream_.emplace(file, place_.offset, context_,
                    prefetcher_ && IsUrl(file.path) ? &*prefetcher_ : nullptr);
    MF_ASSIGN_OR_RETURN(stream_->overhead,
                        pool.TakeCharge(kStreamOverheadBytes));
  }
  MF_ASSIGN_OR_RETURN(const Window window, NextWindow(table.bytes));
  Records& records = table.records;
  const int64_t most = MaxChunkRecords(context_);
  if (most != kUnbounded) {
    // Lists that grow would leave holes of every size in the heap.
    const int64_t expected = std::min(most, last_records_);
    records.starts.reserve(expected);
    records.values.reserve(expected * table.values_per_row());
  }
  MF_RETURN_IF_ERROR(files_->parser->Split(window, most, records));
  last_records_ = records.size();
  stream_->has_more_records = records.size() == most;
  if (!stream_->has_more_records) MF_RETURN_IF_ERROR(stream_->status);
  if (records.size() > 0)
    last_record_bytes_ =
        std::min(records.consumed / records.size(), kLongestGuess);
  const std::string_view rest = window.bytes.substr(records.consumed);
  if (!rest.empty()) {
    MF_ASSIGN_OR_RETURN(stream_->unconsumed, pool.Allocate(std::ssize(rest)));
    rest.copy(stream_->unconsumed.as<char>(), rest.size());
  }
  // The members of a tar file that nobody asked for should not stay.
  if (2 * table.ValueBytes() < table.bytes.size())
    MF_RETURN_IF_ERROR(table.Repack());
  MF_RETURN_IF_ERROR(table.ChargeLists());
  return window.ends_file && !stream_->has_more_records;
}

absl::StatusOr<Window> ChunkReader::NextWindow(Buffer& buffer) {
  OpenStream& stream = *stream_;
  buffer = std::exchange(stream.unconsumed, Buffer());
  const int64_t carried = buffer.size();
  if (stream.has_more_records) {
    return Window{std::string_view(buffer.as<char>(), carried), place_.offset,
                  stream.is_at_end};
  }
  chunk_bytes_ = std::min(std::max(2 * chunk_bytes_, kFirstChunkBytes),
                          MaxChunkBytes(context_));
  // The first must be long enough to tell the file's format.
  if (place_.offset == 0)
    chunk_bytes_ = std::max<int64_t>(chunk_bytes_, kHeadBytes);
  // A large record doubles the chunk until it fits, so memory follows the bytes
  // that exist, never a length that is claimed. One more byte shows the end.
  const int64_t fresh = std::min(
      std::max({chunk_bytes_ - carried, carried, 2 * last_record_bytes_}),
      SaturatingAdd(stream.bytes.max_left(), 1));
  MF_ASSIGN_OR_RETURN(Buffer larger, context_.pool->Allocate(carried + fresh));
  std::copy_n(buffer.data(), carried, larger.data());
  buffer = std::move(larger);
  std::span<char> room(buffer.as<char>() + carried, fresh);
  stream.status = stream.bytes.Read(room);
  stream.is_at_end = stream.status.ok() && !room.empty();
  return Window{std::string_view(buffer.as<char>(), room.data()), place_.offset,
                stream.is_at_end};
}

absl::Status ChunkReader::DescribeError(const absl::Status& error,
                                        const Chunk& chunk) const {
  const RecordFile& file = *files_->files[place_.file];
  const std::string place = files_->parser->counts_lines()
                                ? file.PlaceOfLine(chunk.line_ends + 1)
                                : file.PlaceOf(chunk.end);
  absl::Status located = Annotate(
      chunk.end == 0 && !absl::IsDataLoss(error) ? file.path : place, error);
  if (!absl::IsResourceExhausted(error) || context_.open_streams == 1)
    return located;
  return absl::ResourceExhaustedError(Concat(
      located.message(), "; interleave reads up to ", context_.open_streams,
      " files at once, and each holds memory",
      file.compression == Compression::kNone   ? ""
      : file.compression == Compression::kZstd ? ", with its zstd window"
                                               : ", about 50 KiB if compressed",
      ", so lower its cycle_length or raise memory_budget"));
}

}  // namespace mirrorfeed::internal
