#include "runtime/src/stages/block_table.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/interface/mutex.h"
#include "io/interface/read_scheduler.h"
#include "runtime/src/tables/rearranged_table.h"

namespace mirrorfeed::internal {
namespace {

using Window = BlockOrder::Window;
using Need = ReadScheduler::Need;

class BlockTable final : public RearrangedTable {
 public:
  BlockTable(Block input, BlockOrder order, int64_t file_bytes)
      : RearrangedTable(std::move(input)),
        order_(std::move(order)),
        file_bytes_(file_bytes) {}

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    std::vector<int64_t> positions(rows.count);
    rows.Expand(positions.data());
    if (list.scheduler != nullptr)
      positions = ListWindows(std::move(positions), fields, list);
    RearrangedTable::ListReads(
        RowOrder::List(positions.data(), std::ssize(positions)), fields, list);
  }

 private:
  struct HeldWindow {
    int64_t first = -1;
    // Null if there was no room for it.
    PrefetchPtr reads;
    // Of all its blocks, which other lanes may share.
    int64_t bytes = 0;
    int64_t rows = 0;
    int64_t turns_listed = 0;
    // Until it has been listed, that is assumed.
    bool is_mapped = true;
  };
  struct Lane {
    // Null for a window that it has left for good. Such a late row must not
    // bring all of that back.
    HeldWindow* Enter(const Window& window, int64_t turn) {
      is_reordered |=
          std::exchange(last_index, window.first + turn) > window.first + turn;
      if (window.first > current.first) {
        previous = is_reordered ? std::move(current) : HeldWindow();
        current = next.first == window.first ? std::exchange(next, {})
                                             : HeldWindow{window.first};
      }
      if (window.first == current.first) return &current;
      return window.first == previous.first ? &previous : nullptr;
    }

    HeldWindow previous;
    HeldWindow current;
    HeldWindow next;
    int64_t last_index = 0;
    // A later shuffle asks for its rows out of turn.
    bool is_reordered = false;
  };

  void FindPositions(std::span<int64_t> rows) const override {
    order_.Apply(rows);
  }

  // Returns the positions that have to be read by themselves.
  std::vector<int64_t> ListWindows(std::vector<int64_t> positions,
                                   const FieldMask& fields,
                                   ReadList& list) const {
    std::vector<int64_t> rest;
    std::vector<Window> upcoming;
    order_.ForEachTurns(positions, [&](const Window& window, int64_t turn,
                                       std::span<int64_t> part) {
      const MutexLock lock(mutex_);
      Lane& lane = lanes_[{fields, window.lane}];
      HeldWindow* const held = lane.Enter(window, turn);
      if (held == &lane.current && held->turns_listed < window.size())
        Hold(window, fields, Need::kBlocks, *list.scheduler, *held);
      if (held == nullptr || held->reads == nullptr) {
        rest.insert(rest.end(), part.begin(), part.end());
      } else {
        list.started.push_back(held->reads);
        list.used_bytes += held->bytes / held->rows * std::ssize(part);
      }
      if (held == nullptr) return;
      held->turns_listed += std::ssize(part);
      // Its rows' steps now own it.
      if (held->turns_listed >= window.size()) held->reads = nullptr;
      if (IsTimeForNext(window, turn + std::ssize(part)))
        upcoming.push_back(order_.After(window));
    });
    // After all that is needed now.
    const MutexLock lock(mutex_);
    for (const Window& window : upcoming) {
      Lane& lane = lanes_[{fields, window.lane}];
      if (window.size() > 0 && lane.current.first < window.first)
        Hold(window, fields, Need::kLater, *list.scheduler, lane.next);
    }
    return rest;
  }

  // Lanes ask at different times, so that storage is busy all along.
  static bool IsTimeForNext(const Window& window, int64_t turns_taken) {
    return turns_taken >= window.size() / 16 * (1 + window.lane % 8);
  }

  // Starts its reads, unless `held` has them.
  void Hold(const Window& window, const FieldMask& fields, Need need,
            ReadScheduler& scheduler, HeldWindow& held) const {
    if (held.first != window.first) held = {window.first};
    if (held.reads != nullptr) return;
    // Such blocks would leave the page cache before they are needed again, and
    // filling it takes several times as long as a fast disk does.
    const bool reads_directly = scheduler.ExceedsMemory(file_bytes_);
    // Mapped blocks that are needed now can always go to the page cache.
    const auto has_no_room = [&] {
      return (!held.is_mapped || (need == Need::kLater && reads_directly)) &&
             !scheduler.HasRoomFor(held.bytes, need);
    };
    if (has_no_room()) return;
    ReadList list = {.scheduler = &scheduler, .is_window = true};
    held.rows = 0;
    order_.ForEachRun(window, [&](int64_t first, int64_t count) {
      held.rows += count;
      elements().ForEachPart(first, count,
                             [&](const Segment& segment, const RowOrder& rows) {
                               segment.table->ListReads(rows, fields, list);
                             });
    });
    held.bytes = std::exchange(list.used_bytes, 0);
    held.is_mapped = list.unmapped.empty() && list.whole_files.empty() &&
                     list.chunks.empty();
    if (has_no_room()) return;
    list.reads_directly =
        reads_directly && scheduler.HasRoomFor(held.bytes, need);
    held.reads = scheduler.Start(std::move(list));
    if (!held.reads->is_complete) held.reads = nullptr;
  }

  const BlockOrder order_;
  const int64_t file_bytes_;
  mutable Mutex mutex_;
  // A filter may read some fields long before the rest are read.
  mutable std::map<std::pair<FieldMask, int64_t>, Lane> lanes_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace

TablePtr MakeBlockTable(Block input, BlockOrder order, int64_t file_bytes) {
  return std::make_shared<BlockTable>(std::move(input), std::move(order),
                                      file_bytes);
}

}  // namespace mirrorfeed::internal
