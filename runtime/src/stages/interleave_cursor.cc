#include "runtime/src/stages/interleave_cursor.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/stages/inner_pipeline.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/graph/lookahead.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/tables/combiner.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed::internal {
namespace {

// Shorter turns than this are listed row by row.
constexpr int64_t kShortestTurnAsSegment = 32;

int64_t MaxOpenSlots(const Node& node, const Interleaving& interleaving) {
  const int64_t outer = node.inputs()[0]->properties().cardinality;
  return outer > 0 ? std::min(outer, interleaving.cycle_length)
                   : interleaving.cycle_length;
}

class InterleaveCursor final : public Cursor {
 public:
  InterleaveCursor(const Node& node, RunContext& context,
                   const Interleaving& interleaving)
      : node_(node),
        context_(context),
        interleaving_(interleaving),
        seed_(PhiloxStream{interleaving.seed, SaltOf(node, context)}.Word64(0)),
        id_(context.SourceId(node)),
        open_streams_(SaturatingMultiply(context.open_streams,
                                         MaxOpenSlots(node, interleaving))),
        turn_length_(interleaving.cycle_length == 1
                         ? kUnbounded
                         : interleaving.block_length),
        outer_(*node.inputs()[0], context,
               EvaluatedInput(node, context, AllFields),
               [&context](const Block& read) {
                 return PrepareOuter(read, context);
               }) {
    constexpr int64_t kOuterReach = 16;
    outer_.set_reach(kOuterReach);
  }

  void Open() override {
    at_ = {.openings = at_.openings + 1};
    slots_.clear();
    open_slots_ = 0;
    outer_.Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    reach_ = CeilDivide(count, interleaving_.cycle_length);
    Block unseen;
    const bool picks = out != nullptr && turn_length_ < kShortestTurnAsSegment;
    Picker picker(picks ? *out : unseen,
                  picks ? std::min(count, context_.block_size) : 0);
    AdvanceResult progress;
    while (progress.count < count && progress.status.ok() &&
           (open_slots_ > 0 || at_.outer_has_ended == 0)) {
      if (picks) {
        progress.count += TakeWholeCycles(count - progress.count, picker);
        if (progress.count == count) break;
      }
      // Slots are added as they are needed, however long the cycle.
      if (at_.slot == std::ssize(slots_)) slots_.emplace_back();
      Slot& slot = slots_[at_.slot];
      if (slot.cursor != nullptr) {
        progress.Add(TakeTurn(slot, count - progress.count, out, picker));
      } else if (at_.outer_has_ended == 0) {
        progress.status = Refill(slot, at_.outer_taken++);
      } else {
        EndTurn();
      }
    }
    picker.Flush();
    return progress;
  }

  absl::Status Drain() override { return outer_.Drain(); }

  void Save(State& state) const override {
    for (const int64_t value :
         {at_.openings, at_.outer_taken, at_.outer_has_ended, at_.slot,
          at_.taken_in_turn})
      state.Write(value);
    state.Write(std::ssize(slots_));
    for (const Slot& slot : slots_) {
      state.Write(slot.cursor != nullptr ? slot.number : -1);
      if (slot.cursor == nullptr) continue;
      state.Write(slot.outer_snapshot);
      slot.cursor->Save(state);
    }
    outer_.Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    // The members of a braced list are read in order.
    at_ = {state.ReadCount(kMaxOpenings), state.ReadCount(), state.ReadCount(1),
           state.ReadCount(interleaving_.cycle_length - 1),
           state.ReadCount(std::min(turn_length_ - 1, kMaxSavedCount))};
    slots_.clear();
    slots_.resize(state.ReadInRange(at_.slot, interleaving_.cycle_length));
    open_slots_ = 0;
    for (Slot& slot : slots_) {
      const int64_t number = state.ReadInRange(-1, kMaxSavedCount);
      if (number < 0) continue;
      MF_RETURN_IF_ERROR(RestoreSnapshot(outer_, state));
      MF_RETURN_IF_ERROR(Refill(slot, number));
      if (slot.cursor == nullptr)
        return DataLoss(node_.label(), ": its input has changed");
      MF_RETURN_IF_ERROR(slot.cursor->Restore(state));
    }
    return outer_.Restore(state);
  }

 private:
  struct Slot {
    int64_t number = 0;    // Its outer element's, in this pass.
    State outer_snapshot;  // From just before that element.
    NodePtr node;
    std::unique_ptr<Lookahead> cursor;  // Null if the slot is empty.
  };

  struct Place {
    int64_t openings = 0;
    int64_t outer_taken = 0;
    int64_t outer_has_ended = 0;
    int64_t slot = 0;
    int64_t taken_in_turn = 0;
  };

  // Short turns in which nothing has to be read or ends need no bookkeeping.
  // Returns how many elements it has taken.
  int64_t TakeWholeCycles(int64_t wanted, Picker& picker) {
    if (at_.slot != 0 || at_.taken_in_turn != 0 ||
        open_slots_ != interleaving_.cycle_length) {
      return 0;
    }
    int64_t each = wanted / open_slots_;
    for (const Slot& slot : slots_)
      each = std::min(each, slot.cursor->in_segment());
    each -= each % turn_length_;
    if (each == 0) return 0;

    absl::InlinedVector<Picker::Run, 16> runs;
    for (const Slot& slot : slots_) {
      slot.cursor->Take(each,
                        [&](const Segment& segment, const RowOrder& rows) {
                          runs.push_back({&segment.table, rows});
                        });
    }
    picker.PickInTurns(runs, turn_length_);
    return each * open_slots_;
  }

  AdvanceResult TakeTurn(Slot& slot, int64_t wanted, Block* out,
                         Picker& picker) {
    const int64_t asked = std::min(wanted, turn_length_ - at_.taken_in_turn);
    slot.cursor->set_reach(reach_);
    AdvanceResult turn =
        out == nullptr || turn_length_ >= kShortestTurnAsSegment
            ? slot.cursor->Advance(asked, out)
            : slot.cursor->Take(asked, [&picker](const Segment& segment,
                                                 const RowOrder& rows) {
                for (int64_t i = 0; i < rows.count; ++i)
                  picker.Pick(segment.table, rows[i]);
              });
    at_.taken_in_turn += turn.count;
    if (turn.count < asked && turn.status.ok()) {
      slot.cursor = nullptr;
      --open_slots_;
      EndTurn();
    } else if (at_.taken_in_turn == turn_length_) {
      EndTurn();
    }
    return turn;
  }

  void EndTurn() {
    at_.taken_in_turn = 0;
    const int64_t cycle = at_.outer_has_ended != 0 ? std::ssize(slots_)
                                                   : interleaving_.cycle_length;
    if (++at_.slot == cycle) at_.slot = 0;
  }

  absl::Status Refill(Slot& slot, int64_t number) {
    MF_RETURN_IF_ERROR(context_.CheckStop());
    slot = {.number = number, .outer_snapshot = TakeSnapshot(outer_)};
    Block element;
    MF_RETURN_IF_ERROR(outer_.Advance(1, &element).status);
    if (element.size() == 0) {
      at_.outer_has_ended = 1;
      return absl::OkStatus();
    }
    const uint64_t key =
        PhiloxStream{seed_, static_cast<uint64_t>(at_.openings)}.Word64(number);
    const FileMonitor::Scope one_version(*context_.files);
    MF_ASSIGN_OR_RETURN(
        slot.node,
        Annotate(node_.label(),
                 BuildInner(interleaving_.make, element.segments()[0], {key})));
    const ElementSpec& expected = node_.properties().spec;
    const ElementSpec& actual = slot.node->properties().spec;
    if (CommonSpec(expected, actual) != absl::StatusOr<ElementSpec>(expected)) {
      return InvalidArgument(node_.label(), ": its inner pipelines must give {",
                             expected, "}, but that of element ", number,
                             " gives {", actual, "}");
    }
    const absl::Cleanup restore =
        [this, salt = std::exchange(context_.salt, key),
         streams = std::exchange(context_.open_streams, open_streams_)] {
          context_.salt = salt;
          context_.open_streams = streams;
        };
    const OpenSources::Scope scope(
        context_.sources, *slot.node,
        PhiloxStream{id_, static_cast<uint64_t>(at_.openings)}.Word64(number));
    slot.cursor = std::make_unique<Lookahead>(
        *slot.node, context_, MakeFieldReorderer(actual, expected));
    slot.cursor->Open();
    ++open_slots_;
    return absl::OkStatus();
  }

  const Node& node_;
  RunContext& context_;
  const Interleaving& interleaving_;
  const uint64_t seed_;
  const uint64_t id_;
  const int64_t open_streams_;
  const int64_t turn_length_;
  Lookahead outer_;
  Place at_;
  std::vector<Slot> slots_;
  int64_t open_slots_ = 0;
  int64_t reach_ = 1;  // Each slot's share of what is being asked for.
};

}  // namespace

std::unique_ptr<Cursor> MakeInterleaveCursor(const Node& node,
                                             RunContext& context,
                                             const Interleaving& interleaving) {
  return std::make_unique<InterleaveCursor>(node, context, interleaving);
}

}  // namespace mirrorfeed::internal
