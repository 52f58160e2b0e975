#include "io/interface/prefetch.h"

#include <algorithm>
#include <cstring>
#include <stop_token>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

thread_local const Prefetch* prefetch_in_scope = nullptr;

bool AllReads(const Prefetch& prefetch, bool (*test)(const PendingRead&)) {
  const auto passes = [test](const PendingReadPtr& read) {
    return test(*read);
  };
  return std::ranges::all_of(prefetch.page_reads, passes) &&
         std::ranges::all_of(prefetch.ranges, passes, &Prefetch::Range::read) &&
         std::ranges::all_of(prefetch.copies, passes, &Prefetch::Range::read) &&
         std::ranges::all_of(prefetch.whole_files, [&](const auto& entry) {
           return passes(entry.second);
         });
}

using Ranges = std::vector<Prefetch::Range>;

Ranges::const_iterator FirstAfter(const Ranges& ranges, const DataFile* file,
                                  int64_t offset) {
  return std::ranges::upper_bound(
      ranges, std::pair(file, offset), {}, [](const Prefetch::Range& each) {
        return std::pair(each.file.get(), each.offset);
      });
}

const std::byte* PeekIn(const Ranges& ranges, const DataFile* file,
                        int64_t offset, int64_t count) {
  const auto after = FirstAfter(ranges, file, offset);
  if (after == ranges.begin()) return nullptr;
  const Prefetch::Range& range = after[-1];
  if (range.file.get() != file || offset + count > range.end) return nullptr;
  const PendingRead& read = *range.read;
  if (!read.has_bytes() && !read.AwaitBytes().value_or(false)) return nullptr;
  return read.bytes.data() + (offset - range.offset);
}

}  // namespace

absl::Status PendingRead::Await() const {
  if (is_done_) return absl::OkStatus();
  const TraceScope waiting(Meter::kAwaitingReader);
  const std::stop_token stop = StopScope::Current();
  const WakeOnStop wake(stop, mutex_, finished_);
  const MutexLock lock(mutex_);
  while (!is_done_ && !stop.stop_requested()) finished_.Wait(mutex_);
  return is_done_ ? absl::OkStatus() : absl::CancelledError("cancelled");
}

absl::StatusOr<bool> PendingRead::AwaitBytes() const {
  MF_RETURN_IF_ERROR(Await());
  if (IsStorageFailure(status_)) return status_;
  return status_.ok();
}

void PendingRead::Finish(absl::Status status) {
  const MutexLock lock(mutex_);
  status_ = std::move(status);
  is_done_ = true;
  finished_.NotifyAll();
}

bool Prefetch::is_done() const {
  return AllReads(*this,
                  [](const PendingRead& read) { return read.is_done(); }) &&
         std::ranges::all_of(chunks, &CachedChunk::is_settled);
}

void Prefetch::AwaitAll() const {
  AllReads(*this, [](const PendingRead& read) { return read.Await().ok(); });
  for (const CachedChunkPtr& chunk : chunks) chunk->AwaitSettled();
}

void Prefetch::AwaitPages() const {
  for (const PendingReadPtr& read : page_reads) read->Await().IgnoreError();
}

absl::StatusOr<bool> Prefetch::Copy(const DataFile& file, int64_t offset,
                                    std::span<char> out) const {
  auto range = FirstAfter(ranges, &file, offset);
  if (range == ranges.begin()) return false;
  for (--range; !out.empty(); ++range) {
    if (range == ranges.end() || range->file.get() != &file ||
        range->offset > offset || range->end <= offset)
      return false;
    MF_ASSIGN_OR_RETURN(const bool has_bytes, range->read->AwaitBytes());
    if (!has_bytes) return false;
    const int64_t count = std::min(range->end - offset, std::ssize(out));
    std::memcpy(out.data(),
                range->read->bytes.data() + (offset - range->offset), count);
    out = out.subspan(count);
    offset += count;
  }
  return true;
}

const std::byte* Prefetch::Peek(const DataFile& file, int64_t offset,
                                int64_t count) const {
  return PeekIn(ranges, &file, offset, count);
}

const std::byte* Prefetch::Redirect(const std::byte* first,
                                    int64_t count) const {
  const std::byte* const copy =
      PeekIn(copies, nullptr, reinterpret_cast<intptr_t>(first), count);
  return copy != nullptr ? copy : first;
}

absl::StatusOr<const PendingRead*> Prefetch::Find(
    const std::string& path) const {
  const auto found = whole_files.find(path);
  if (found == whole_files.end()) return nullptr;
  MF_ASSIGN_OR_RETURN(const bool has_bytes, found->second->AwaitBytes());
  return has_bytes ? found->second.get() : nullptr;
}

PrefetchScope::PrefetchScope(const Prefetch* prefetch)
    : outer_(std::exchange(prefetch_in_scope, prefetch)) {}

PrefetchScope::~PrefetchScope() { prefetch_in_scope = outer_; }

const Prefetch* PrefetchScope::Current() { return prefetch_in_scope; }

const Prefetch* PrefetchScope::WithCopies() {
  const Prefetch* const prefetch = Current();
  return prefetch != nullptr && !prefetch->copies.empty() ? prefetch : nullptr;
}

}  // namespace mirrorfeed::internal
