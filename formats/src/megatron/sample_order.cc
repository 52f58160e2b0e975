#include "formats/src/megatron/sample_order.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/megatron/numpy_compat.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// About as many as most samples are walked over.
constexpr int64_t kUsualEntries = 10;

// Those before `split`, and then the rest.
void ShuffleInTwo(std::span<uint32_t> values, int64_t split,
                  LegacyShuffler& shuffler) {
  shuffler.Shuffle(values.first(split));
  shuffler.Shuffle(values.subspan(split));
}

}  // namespace

absl::StatusOr<SampleOrder> SampleOrder::Of(const DocumentLengths& lengths,
                                            const Options& options) {
  const int64_t documents = options.end - options.first;
  const int64_t length = options.length;
  int64_t tokens = 0;
  for (int64_t i = options.first; i < options.end; ++i) tokens += lengths[i];
  if (tokens == 0)
    return InvalidArgument("the ", documents,
                           " documents of this part have no token");
  const int64_t samples = options.samples.value_or(0);
  const int64_t epochs =
      CeilDivide(SaturatingAdd(SaturatingMultiply(samples, length), 1), tokens);
  const int64_t entries = SaturatingMultiply(epochs, documents);
  const int64_t all_tokens = SaturatingMultiply(epochs, tokens);
  const int64_t windows = (all_tokens - 1) / length;
  if (all_tokens == kUnbounded ||
      std::max(entries, windows) > std::numeric_limits<uint32_t>::max())
    return InvalidArgument(epochs, " epochs of it have ", entries,
                           " documents and ", windows,
                           " samples; both must be fewer than 2^32");

  // A last epoch of which little is used is shuffled apart, so that the
  // documents of the others are all seen.
  const int64_t before_last = (all_tokens - tokens - 1) / length;
  const int64_t in_an_epoch = (tokens - 1) / length;
  const bool is_apart =
      epochs > 1 &&
      samples - before_last <
          static_cast<int64_t>(0.8 * static_cast<double>(in_an_epoch));

  SampleOrder order;
  order.lengths_ = &lengths;
  order.first_ = options.first;
  order.length_ = length;
  order.size_ = windows;
  order.entries_ = entries;
  MF_ASSIGN_OR_RETURN(order.stream_, AllocateHost(4 * entries));
  MF_ASSIGN_OR_RETURN(order.windows_, AllocateHost(4 * windows));
  MF_ASSIGN_OR_RETURN(order.groups_,
                      AllocateHost(CeilDivide(windows, kWindowsInAGroup) *
                                   int64_t{sizeof(StoredPlace)}));
  LegacyShuffler shuffler(options.seed);
  const std::span stream(order.stream_.as<uint32_t>(), entries);
  for (auto epoch = stream.begin(); epoch != stream.end(); epoch += documents)
    std::iota(epoch, epoch + documents, 0U);
  ShuffleInTwo(stream, is_apart ? entries - documents : entries, shuffler);
  const std::span shuffled(order.windows_.as<uint32_t>(), windows);
  std::iota(shuffled.begin(), shuffled.end(), 0U);
  ShuffleInTwo(shuffled, is_apart ? before_last : windows, shuffler);
  order.FindGroups();
  return order;
}

void SampleOrder::FindGroups() {
  auto* group = groups_.as<StoredPlace>();
  const StoredPlace* const end = group + CeilDivide(size_, kWindowsInAGroup);
  const int64_t group_tokens = length_ * kWindowsInAGroup;
  // From the start of the entry to that of the next group.
  int64_t distance = 0;
  for (int64_t entry = 0; group != end; ++entry) {
    constexpr int64_t kAhead = 64;
    lengths_->Prefetch(DocumentAt(std::min(entry + kAhead, entries_ - 1)));
    const int64_t tokens = (*lengths_)[DocumentAt(entry)];
    for (; distance < tokens && group != end; distance += group_tokens)
      *group++ = {static_cast<uint32_t>(entry),
                  static_cast<uint32_t>(distance)};
    distance -= tokens;
  }
}

SampleOrder::Place SampleOrder::StartOf(int64_t sample) const {
  const int64_t window = windows_.as<uint32_t>()[sample];
  const StoredPlace group =
      groups_.as<StoredPlace>()[window / kWindowsInAGroup];
  PrefetchRow(stream_.as<uint32_t>() + group.entry, 4 * kUsualEntries);
  return {group.entry, group.tokens + window % kWindowsInAGroup * length_};
}

void SampleOrder::PrefetchLengths(Place start) const {
  const int64_t end = std::min(start.entry + kUsualEntries, entries_);
  for (int64_t entry = start.entry; entry < end; ++entry)
    lengths_->Prefetch(DocumentAt(entry));
}

void SampleOrder::AppendSlices(Place start,
                               std::vector<ListSlice>& slices) const {
  auto [entry, skipped] = start;
  for (int64_t wanted = length_ + 1; wanted > 0; ++entry) {
    const int64_t document = DocumentAt(entry);
    const int64_t left = (*lengths_)[document] - skipped;
    if (left > 0) {
      slices.push_back({document, skipped, std::min(left, wanted)});
      wanted -= left;
    }
    skipped = std::max<int64_t>(-left, 0);
  }
}

}  // namespace mirrorfeed::internal
