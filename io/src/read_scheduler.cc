#include "io/interface/read_scheduler.h"

#include <algorithm>
#include <span>
#include <string>
#include <tuple>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "base/interface/trace_scope.h"
#include "base/interface/urls.h"
#include "io/interface/bus_errors.h"
#include "io/interface/cache_folder.h"
#include "io/interface/chunk_cache.h"
#include "io/interface/environment.h"
#include "io/interface/for_each_file.h"
#include "io/src/chunk_scheduler.h"
#include "io/src/cold_detector.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Each has the system read many pages at once.
constexpr int kPageThreads = 4;
constexpr size_t kPlacesPerTask = 64;
constexpr int kDirectThreads = 16;
constexpr int kWaiters = 4;

// From this size on, a read gets whole pages of its own.
constexpr int64_t kLongRead = int64_t{64} << 10;

// A larger range is several requests, which run side by side.
constexpr int64_t kMaxRequestBytes = int64_t{6} << 20;
// So many bytes come in much less time than one more request takes.
constexpr int64_t kMaxGapBytes = int64_t{32} << 10;

// Sorts them, and joins those that lie at most `gap` apart.
template <typename Range>
std::vector<Range> Joined(std::vector<Range> ranges, int64_t gap) {
  std::ranges::sort(ranges, {}, [](const Range& range) {
    return std::pair(range.file, range.offset);
  });
  std::vector<Range> joined;
  for (const Range& range : ranges) {
    if (joined.empty() || joined.back().file != range.file ||
        range.offset > joined.back().end + gap) {
      joined.push_back(range);
    } else {
      joined.back().end = std::max(joined.back().end, range.end);
    }
  }
  return joined;
}

// Calls `visit(offset, bytes)` for parts of about one size.
template <typename Range, typename Visitor>
void ForEachRequest(const Range& range, Visitor visit) {
  const int64_t total = range.end - range.offset;
  const int64_t each = RoundUp(
      CeilDivide(total, CeilDivide(total, kMaxRequestBytes)), kCachePageBytes);
  for (int64_t offset = range.offset; offset < range.end; offset += each)
    visit(offset, std::min(each, range.end - offset));
}

std::vector<ReadList::Range<MappedFile>> WholePages(
    std::vector<ReadList::Range<MappedFile>> ranges) {
  for (auto& [file, offset, end] : ranges) {
    offset -= offset % kPageBytes;
    end = std::min(RoundUp(end, kPageBytes), std::ssize(file->bytes()));
  }
  return Joined(std::move(ranges), 0);
}

// After any error the mapping is read instead, and its checks report a change.
absl::Status CopyPages(const MappedFile& file, int64_t offset, int64_t bytes,
                       const Buffer& out) {
  MF_ASSIGN_OR_RETURN(const FilePtr opened, OpenFile(file.path()));
  MF_RETURN_IF_ERROR(file.stamp().CheckStill(opened->stamp()));
  MF_ASSIGN_OR_RETURN(
      const int64_t count,
      opened->ReadDirect(offset, std::span(out.as<char>(), out.size())));
  return count >= bytes ? opened->CheckUnchanged() : FileChanged("shrunk");
}

bool HasUrl(const ReadList& list) {
  return std::ranges::any_of(list.whole_files, IsUrl, &FoundFile::path) ||
         std::ranges::any_of(list.unmapped, [](const auto& range) {
           return IsUrl(range.file->found().path);
         });
}

// Adds the reads of `other`, but leaves the ranges unsorted.
void Include(const Prefetch& other, Prefetch& prefetch) {
  std::ranges::copy(other.page_reads, std::back_inserter(prefetch.page_reads));
  std::ranges::copy(other.ranges, std::back_inserter(prefetch.ranges));
  std::ranges::copy(other.copies, std::back_inserter(prefetch.copies));
  std::ranges::copy(other.chunks, std::back_inserter(prefetch.chunks));
  prefetch.whole_files.insert(other.whole_files.begin(),
                              other.whole_files.end());
}

void SortRanges(std::vector<Prefetch::Range>& ranges) {
  std::ranges::sort(ranges, {}, [](const Prefetch::Range& range) {
    return std::tuple(range.file.get(), range.offset, -range.end);
  });
  std::vector<Prefetch::Range> outer;
  for (Prefetch::Range& range : ranges) {
    if (outer.empty() || outer.back().file != range.file ||
        outer.back().end < range.end)
      outer.push_back(std::move(range));
  }
  ranges = std::move(outer);
}

}  // namespace

ReadScheduler::ReadScheduler(std::shared_ptr<MemoryPool> pool,
                             int64_t host_memory, int threads)
    : pool_(std::move(pool)),
      host_memory_(host_memory),
      decoding_threads_(threads),
      detector_(std::make_unique<ColdDetector>()),
      page_threads_(kPageThreads),
      direct_threads_(kDirectThreads),
      file_threads_(kRequestsInFlight),
      chunks_(std::make_unique<ChunkScheduler>(*this, pool_, threads)),
      waiters_(kWaiters) {
  // So that a feed starts with the variables as they are at Distribute.
  RefreshEnvironment();
}

ReadScheduler::~ReadScheduler() { stop_.request_stop(); }

bool ReadScheduler::is_active() const {
  return is_remote_ || has_chunks_ || detector_->is_cold();
}

bool ReadScheduler::Probe(absl::FunctionRef<void(ReadList&)> list) {
  if (!is_enabled_) return false;
  if (is_active() || !detector_->WantsProbe()) return is_active();
  ReadList sample;
  list(sample);
  if (HasUrl(sample)) {
    is_remote_ = true;
  } else if (IsCold(sample)) {
    detector_->RecordCold();
  } else if (sample.used_bytes == 0) {
    detector_->RecordNoAnswer();
  }
  return is_active();
}

bool ReadScheduler::HasRoomFor(int64_t bytes, Need need) const {
  return pool_->room() - bytes >= pool_->limit() / static_cast<int>(need);
}

PrefetchPtr ReadScheduler::Start(ReadList list) {
  auto prefetch = std::make_shared<Prefetch>();
  used_bytes_ += list.used_bytes;
  if (list.started.empty()) detector_->RecordList();
  if (!is_remote_ && HasUrl(list)) is_remote_ = true;
  if (list.reads_directly)
    list.mapped = StartCopies(std::move(list.mapped), *prefetch);
  const int64_t copied_bytes = prefetch->bytes;
  StartPages(std::move(list.mapped), *prefetch);
  const int64_t page_bytes = prefetch->bytes - copied_bytes;
  StartRanges(std::move(list.unmapped), *prefetch);
  StartWholeFiles(list.whole_files, *prefetch);
  prefetch->held_bytes = prefetch->bytes - page_bytes;
  read_bytes_ += prefetch->bytes;
  chunks_->Start(list, *prefetch);
  std::ranges::sort(list.started);
  for (const Prefetch* last = nullptr;
       const PrefetchPtr& other : list.started) {
    if (std::exchange(last, other.get()) != other.get())
      Include(*other, *prefetch);
  }
  if (!list.started.empty()) SortRanges(prefetch->ranges);
  SortRanges(prefetch->copies);
  return prefetch;
}

PrefetchPtr ReadScheduler::StartForDecoding(ReadList list) {
  // The rows have counted their share.
  list.used_bytes = 0;
  return HasUrl(list) ? Start(std::move(list)) : nullptr;
}

StorageBytes ReadScheduler::bytes() const {
  return {read_bytes_ + (has_chunks_ ? ChunkCache::Of(*pool_).bytes_read() : 0),
          used_bytes_, streamed_bytes_};
}

PendingReadPtr ReadScheduler::StartOpen(FoundFile file, int64_t bytes) {
  return Submit(file_threads_, 0,
                [this, file = std::move(file), bytes](PendingRead& read) {
                  return Observe(file, [&] {
                    MF_ASSIGN_OR_RETURN(const FilePtr opened,
                                        ReadHead(file, bytes, read));
                    MF_ASSIGN_OR_RETURN(read.version.sample, opened->Sample());
                    return absl::OkStatus();
                  });
                });
}

PendingReadPtr ReadScheduler::StartRange(FoundFile file, int64_t offset,
                                         int64_t bytes) {
  return Submit(file_threads_, bytes,
                [this, file = std::move(file), offset](PendingRead& read) {
                  return Observe(file, [&] {
                    return ReadVersion(
                        file, offset,
                        std::span(read.bytes.as<char>(), read.bytes.size()));
                  });
                });
}

void ReadScheduler::WhenDone(PrefetchPtr prefetch, std::stop_token stop,
                             std::function<void()> then) {
  waiters_.Submit([this, prefetch = std::move(prefetch), stop = std::move(stop),
                   then = std::move(then)] {
    std::stop_source either;
    const auto give_up = [&either] { either.request_stop(); };
    const std::stop_callback on_own_stop(stop_.get_token(), give_up);
    const std::stop_callback on_callers_stop(stop, give_up);
    const StopScope stoppable(either.get_token());
    prefetch->AwaitAll();
    if (!either.stop_requested()) then();
  });
}

void ReadScheduler::StartPages(std::vector<ReadList::Range<MappedFile>> ranges,
                               Prefetch& prefetch) {
  std::vector<Pages> parts;
  int64_t task_bytes = 0;
  const auto submit = [&] {
    if (parts.empty()) return;
    prefetch.places += std::ssize(parts);
    prefetch.bytes += task_bytes;
    prefetch.page_reads.push_back(
        Submit(page_threads_, 0,
               [this, parts = std::exchange(parts, {}),
                bytes = std::exchange(task_bytes, 0)](PendingRead& /*read*/) {
                 TraceScope reading(Meter::kReading);
                 UnblockBusErrors();
                 if (LoadPages(parts)) detector_->RecordCold();
                 reading.Count(0, bytes);
                 return absl::OkStatus();
               }));
  };
  for (const auto& range : WholePages(std::move(ranges))) {
    ForEachRequest(range, [&](int64_t offset, int64_t bytes) {
      parts.push_back({range.file->shared_from_this(),
                       range.file->bytes().subspan(offset, bytes)});
      task_bytes += bytes;
      if (parts.size() == kPlacesPerTask || task_bytes >= kMaxRequestBytes)
        submit();
    });
  }
  submit();
}

std::vector<ReadList::Range<MappedFile>> ReadScheduler::StartCopies(
    std::vector<ReadList::Range<MappedFile>> ranges, Prefetch& prefetch) {
  std::vector<ReadList::Range<MappedFile>> rest;
  for (const auto& range : WholePages(std::move(ranges))) {
    const int64_t bytes = range.end - range.offset;
    const auto copy = [this, file = range.file->shared_from_this(),
                       offset = range.offset, bytes](PendingRead& read) {
      detector_->RecordCold();
      return CopyPages(*file, offset, bytes, read.bytes);
    };
    PendingReadPtr read =
        bytes < kLongRead
            ? nullptr
            : Submit(direct_threads_, RoundUp(bytes, kPageBytes), copy);
    if (read == nullptr) {
      rest.push_back(range);
      continue;
    }
    const auto address =
        reinterpret_cast<intptr_t>(&range.file->bytes()[range.offset]);
    prefetch.copies.push_back(
        {nullptr, address, address + bytes, std::move(read)});
    ++prefetch.places;
    prefetch.bytes += bytes;
  }
  return rest;
}

void ReadScheduler::StartRanges(std::vector<ReadList::Range<DataFile>> ranges,
                                Prefetch& prefetch) {
  for (auto& [file, offset, end] : ranges) {
    // The disk cache can then read in place.
    if (end - offset < 16 * kCachePageBytes) continue;
    offset -= offset % kCachePageBytes;
    end = std::min(RoundUp(end, kCachePageBytes), file->size());
  }
  for (const auto& range : Joined(std::move(ranges), kMaxGapBytes)) {
    ForEachRequest(range, [&](int64_t offset, int64_t bytes) {
      ++prefetch.places;
      prefetch.bytes += bytes;
      if (PendingReadPtr read =
              StartRange(range.file->found(), offset, bytes)) {
        prefetch.ranges.push_back({range.file->shared_from_this(), offset,
                                   offset + bytes, std::move(read)});
      } else {
        prefetch.is_complete = false;
      }
    });
  }
}

void ReadScheduler::StartWholeFiles(const std::vector<FoundFile>& files,
                                    Prefetch& prefetch) {
  // A larger one is read once it is needed, straight to its place.
  constexpr int64_t kLargestFile = int64_t{64} << 20;
  for (const FoundFile& file : files) {
    const int64_t bytes = file.stamp ? file.stamp->size : kUsualFileBytes;
    if (bytes > kLargestFile || prefetch.whole_files.contains(file.path))
      continue;
    ++prefetch.places;
    prefetch.bytes += bytes;
    prefetch.whole_files[file.path] =
        Submit(file_threads_, 0, [this, file](PendingRead& read) {
          return Observe(file, [&] {
            return ReadHead(file, kLargestFile, read).status();
          });
        });
  }
}

PendingReadPtr ReadScheduler::Submit(IoThreads& threads, int64_t bytes,
                                     Read read) {
  auto pending = std::make_shared<PendingRead>();
  if (bytes > 0) {
    if (!HasRoomFor(bytes)) return nullptr;
    absl::StatusOr<Buffer> buffer = bytes < kLongRead
                                        ? pool_->Allocate(bytes)
                                        : pool_->AllocateReusable(bytes);
    if (!buffer.ok()) return nullptr;
    pending->bytes = *std::move(buffer);
  }
  threads.Submit([this, weak = std::weak_ptr(pending), read = std::move(read),
                  feed_context = FeedContext::Current()] {
    const std::shared_ptr<PendingRead> wanted = weak.lock();
    if (wanted == nullptr) return;
    const ContextScope work(feed_context, /*is_ahead=*/true);
    const StopScope stoppable(stop_token_);
    wanted->Finish(CatchExceptions([&] { return read(*wanted); }));
  });
  return pending;
}

absl::StatusOr<FilePtr> ReadScheduler::ReadHead(const FoundFile& file,
                                                int64_t max_bytes,
                                                PendingRead& read) {
  MF_ASSIGN_OR_RETURN(FilePtr opened, OpenFile(file));
  read.version.stamp = opened->stamp();
  const int64_t bytes = std::min(opened->size(), max_bytes);
  if (!HasRoomFor(bytes))
    return absl::ResourceExhaustedError("no room to read ahead");
  MF_ASSIGN_OR_RETURN(read.bytes, pool_->Allocate(bytes));
  MF_RETURN_IF_ERROR(
      ReadExactly(*opened, 0, std::span(read.bytes.as<char>(), bytes)));
  return opened;
}

absl::Status ReadScheduler::Observe(const FoundFile& file,
                                    absl::FunctionRef<absl::Status()> read) {
  // For the report of a stall.
  const TraceScope reading(Meter::kReading, file.path);
  if (IsUrl(file.path)) return read();
  absl::Status status;
  if (ReadsNeedStorage([&] { status = read(); })) detector_->RecordCold();
  return status;
}

}  // namespace mirrorfeed::internal
