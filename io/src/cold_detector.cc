#include "io/src/cold_detector.h"

#include <sys/resource.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

rusage UsageOf(decltype(RUSAGE_SELF) who) {
  rusage usage = {};
  getrusage(who, &usage);
  return usage;
}

int64_t DiskReadsIn(const rusage& usage) {
  return usage.ru_inblock + usage.ru_majflt;
}

}  // namespace

bool FaultsNeedStorage(absl::FunctionRef<void()> work) {
  const rusage before = UsageOf(RUSAGE_THREAD);
  work();
  return DiskReadsIn(UsageOf(RUSAGE_THREAD)) > DiskReadsIn(before);
}

bool ReadsNeedStorage(absl::FunctionRef<void()> work) {
  const rusage before = UsageOf(RUSAGE_THREAD);
  work();
  const rusage after = UsageOf(RUSAGE_THREAD);
  // FUSE counts no blocks, but its reader sleeps.
  return DiskReadsIn(after) > DiskReadsIn(before) ||
         after.ru_nvcsw > before.ru_nvcsw;
}

bool ColdDetector::WantsProbe() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return false;
  const int64_t reads = DiskReadsIn(UsageOf(RUSAGE_SELF));
  const bool has_read = std::exchange(disk_reads_, reads) != reads;
  // The reads may be the trainer's own, and never stop.
  constexpr std::chrono::milliseconds kLongestPause{64};
  pause_ = has_read ? std::min(2 * pause_, kLongestPause) : kShortestPause;
  next_look_ = now + pause_;
  return has_read;
}

namespace {

bool IsColdAt(const FoundFile& file, int64_t offset) {
  return ReadsNeedStorage([&] {
    char byte = 0;
    if (const absl::StatusOr<FilePtr> opened = OpenFile(file); opened.ok())
      (*opened)->Read(offset, {&byte, 1}).IgnoreError();
  });
}

// Whether any of a few entries, evenly spaced, passes the test.
template <typename Entry, typename Test>
bool AnyOfSome(const std::vector<Entry>& entries, Test test) {
  constexpr int64_t kSamples = 16;
  for (int64_t i = 0; i < std::ssize(entries);
       i += CeilDivide(std::ssize(entries), kSamples)) {
    if (test(entries[i])) return true;
  }
  return false;
}

}  // namespace

bool LoadPages(std::span<const Pages> parts) {
  return FaultsNeedStorage([parts] {
    for (const auto& [file, bytes] : parts) file->WillNeed(bytes);
    for (const auto& [file, bytes] : parts) file->Populate(bytes);
  });
}

bool IsCold(const ReadList& list) {
  return AnyOfSome(list.mapped,
                   [](const auto& range) {
                     const Pages last = {
                         range.file->shared_from_this(),
                         range.file->bytes().subspan(range.end - 1, 1)};
                     return LoadPages({&last, 1});
                   }) ||
         AnyOfSome(list.unmapped,
                   [](const auto& range) {
                     return IsColdAt(range.file->found(), range.offset);
                   }) ||
         AnyOfSome(list.whole_files,
                   [](const FoundFile& file) { return IsColdAt(file, 0); });
}

}  // namespace mirrorfeed::internal
