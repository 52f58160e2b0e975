#ifndef MIRRORFEED_FORMATS_MEGATRON_SAMPLE_ORDER_H_
#define MIRRORFEED_FORMATS_MEGATRON_SAMPLE_ORDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "formats/src/megatron/document_lengths.h"
#include "runtime/interface/tables/list_store.h"

namespace mirrorfeed::internal {

// The samples of one corpus, as Megatron's GPTDataset has them. Shuffled epochs
// of its documents are joined into a stream of tokens. Windows of that overlap
// by one token, and are shuffled too. Immutable.
class SampleOrder {
 public:
  struct Options {
    // The documents that it is made of.
    int64_t first = 0;
    int64_t end = 0;
    // A sample has one token more.
    int64_t length = 0;
    // The least that it must have; none for one epoch.
    std::optional<int64_t> samples;
    uint32_t seed = 0;
  };

  // A token of the stream: `tokens` after the start of its `entry`-th document.
  struct Place {
    int64_t entry = 0;
    int64_t tokens = 0;
  };

  // `lengths` outlives it.
  static absl::StatusOr<SampleOrder> Of(const DocumentLengths& lengths,
                                        const Options& options);

  int64_t size() const { return size_; }

  // These are three steps so that the cache misses of many samples can overlap.
  Place StartOf(int64_t sample) const;
  void PrefetchLengths(Place start) const;
  // None is empty.
  void AppendSlices(Place start, std::vector<ListSlice>& slices) const;

 private:
  // Only the start of each group's first window is stored. The others are found
  // by scanning forward.
  static constexpr int64_t kWindowsInAGroup = 2;

  // Megatron's documents have fewer than 2^31 tokens.
  struct StoredPlace {
    uint32_t entry;
    uint32_t tokens;
  };

  int64_t DocumentAt(int64_t entry) const {
    return first_ + stream_.as<uint32_t>()[entry];
  }
  void FindGroups();

  const DocumentLengths* lengths_ = nullptr;
  int64_t first_ = 0;
  int64_t length_ = 0;
  int64_t size_ = 0;
  int64_t entries_ = 0;
  // A uint32 for each entry: its document, counted from `first_`.
  Buffer stream_;
  // A uint32 for each sample: its window.
  Buffer windows_;
  // A StoredPlace for each group.
  Buffer groups_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_MEGATRON_SAMPLE_ORDER_H_
