#ifndef MIRRORFEED_RUNTIME_STAGES_SHUFFLE_WINDOW_H_
#define MIRRORFEED_RUNTIME_STAGES_SHUFFLE_WINDOW_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "base/interface/memory_pool.h"
#include "kernels/interface/philox.h"
#include "runtime/interface/graph/state.h"
#include "runtime/interface/tables/block.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/stages/compaction.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed::internal {

// A moment from which a shuffle can be replayed. What the window held then is
// not recorded, only how much.
struct ShuffleSnapshot {
  State input;
  int64_t held = 0;
  Events events;  // Those that the shuffle had given.
};

// The queue of tf.data's shuffle, holding one 8-byte reference for each
// element.
class ShuffleWindow {
 public:
  // `expected` is how many elements it will come to hold, as far as is known.
  ShuffleWindow(int64_t limit, int64_t expected, MemoryPool& pool)
      : limit_(limit), expected_(expected), pool_(pool) {}

  int64_t limit() const { return limit_; }
  int64_t size() const { return size_; }
  int64_t room() const { return limit_ - size_; }

  // Empties it, and keeps its memory.
  void Clear();

  // Elements that arrive from now on can be had again by replaying from
  // `snapshot`.
  void SetSnapshot(ShuffleSnapshot snapshot);
  // The latest snapshot from which all that it holds can be had again.
  const ShuffleSnapshot& OldestSnapshot() const;

  absl::Status Push(const Block& elements);
  // For a replay: elements that will be drawn only to be thrown away.
  absl::Status PushPlaceholders(int64_t count);
  bool has_placeholders() const;

  // Draws `count` elements with the words from `first_word` on, into `picker`
  // unless that is null. After each draw the next of `arrivals` joins, if any
  // is left; there may be arrivals only if the window is full.
  absl::Status Draw(int64_t count, const PhiloxStream& words,
                    int64_t first_word, const Block& arrivals, Picker* picker);

  // Now and then, has the workers copy what is left of the sources that have
  // mostly been drawn. So it keeps up to about 2.5 times the bytes of its
  // elements, or if those are under 4 MiB, about four times.
  absl::Status CompactIfDue(int64_t bytes_each, Executor& executor);

 private:
  // A reference is a source's number, then the low bits of a row of its table.
  static constexpr int kRowBits = 40;
  static constexpr uint64_t kRowMask = (uint64_t{1} << kRowBits) - 1;

  // The elements that have arrived since a snapshot.
  struct Intake {
    std::shared_ptr<const ShuffleSnapshot> snapshot;
    int64_t number = 0;
    absl::flat_hash_map<std::pair<const Table*, int64_t>, uint64_t> sources =
        {};
  };

  struct Source {
    TablePtr table;
    int64_t high_row_bits = 0;
    std::shared_ptr<const ShuffleSnapshot> snapshot;
    int64_t snapshot_number = 0;
    int64_t references = 0;
    int64_t arrivals = 0;
  };

  absl::Status Reserve(int64_t size);
  // Succeeds if the ring already holds their references; see `is_numbered_`.
  bool TryPushNumbered(const Block& elements);
  absl::StatusOr<uint64_t> SourceFor(const TablePtr& table,
                                     int64_t high_row_bits, Intake& intake);
  absl::Status Encode(const Block& elements, int64_t first,
                      std::span<uint64_t> references, Intake& intake);
  absl::Status Encode(const TablePtr& table, std::span<uint64_t> rows,
                      Intake& intake);
  // Uses the copies that have been made, and starts those of `wanted` sources.
  absl::Status AdvanceCompaction(std::vector<char> wanted, Executor& executor);
  // By source: where the ring refers to it, if it is `wanted`.
  std::vector<std::vector<uint64_t*>> FindReferences(
      std::span<const char> wanted);
  int64_t RowOf(uint64_t reference) const {
    return static_cast<int64_t>(reference & kRowMask) |
           sources_[reference >> kRowBits].high_row_bits;
  }
  // Makes those references to a source point to the copies of their rows.
  absl::Status UseCopies(const Compaction::Piece& piece,
                         std::span<uint64_t* const> references);
  void Release(uint64_t number);
  void Exchange(std::span<const uint32_t> words,
                std::span<const uint64_t> arrivals, uint64_t* drawn);
  void Deliver(std::span<uint64_t> references, Picker* picker);

  const int64_t limit_;
  const int64_t expected_;
  MemoryPool& pool_;

  Buffer ring_;
  int64_t capacity_ = 0;
  int64_t front_ = 0;
  int64_t size_ = 0;
  // As the ring drains, each slot is left holding its own number. Those are the
  // references of an array's next pass, which so starts with no pause to fill.
  int64_t numbered_slots_ = 0;
  // Whether all slots hold that now.
  bool is_numbered_ = false;

  std::vector<Source> sources_;
  std::vector<uint64_t> free_sources_;
  Intake intake_;
  int64_t draws_since_compaction_ = 0;
  // What the workers are copying, and the source of each of its pieces.
  std::optional<Compaction> compaction_;
  std::vector<uint64_t> compacted_sources_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_SHUFFLE_WINDOW_H_
