// Packing by concatenation. The elements' items form one stream, and a row is a
// range of it. So ordering takes a sum of lengths and a search, and only the
// thread that writes a row looks for its pieces.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/stages/pack_cursor.h"

namespace mirrorfeed::internal {
namespace {

// Items of one read, counted as Measured::starts does.
struct ItemRange {
  std::shared_ptr<const Measured> read;
  int64_t first;
  int64_t count;
  int64_t before;  // The items of the ranges before it.
};

class ConcatenatedRows final : public RowPieces {
 public:
  explicit ConcatenatedRows(int64_t length) : length_(length) {}

  int64_t items() const {
    return ranges_.empty() ? 0 : ranges_.back().before + ranges_.back().count;
  }

  void Add(std::shared_ptr<const Measured> read, int64_t first, int64_t count) {
    if (count > 0) ranges_.push_back({std::move(read), first, count, items()});
  }

  // The items from `first` on.
  ConcatenatedRows Rest(int64_t first) const {
    ConcatenatedRows rest(length_);
    for (const ItemRange& range : ranges_) {
      const int64_t passed = std::max<int64_t>(first - range.before, 0);
      rest.Add(range.read, range.first + passed, range.count - passed);
    }
    return rest;
  }

  void Append(int64_t row, std::vector<Piece>& pieces) const override {
    int64_t at = row * length_;
    const int64_t end = std::min(at + length_, items());
    auto range = std::ranges::upper_bound(ranges_, at, {}, &ItemRange::before);
    for (--range; at < end; ++range) {
      const std::vector<int64_t>& starts = range->read->starts;
      const int64_t shift = range->first - range->before;
      const int64_t stop = std::min(end, range->before + range->count);
      int64_t element =
          std::ranges::upper_bound(starts, at + shift) - starts.begin() - 1;
      for (; at < stop; ++element) {
        const int64_t count = std::min(starts[element + 1] - shift, stop) - at;
        if (count == 0) continue;
        pieces.push_back(
            {range->read.get(), element, at + shift - starts[element], count});
        at += count;
      }
    }
  }

 private:
  int64_t length_;
  std::vector<ItemRange> ranges_;
};

class ConcatenatingCursor final : public Cursor {
 public:
  ConcatenatingCursor(const Node& node, RunContext& context, Packing packing)
      : label_(node.label()),
        context_(context),
        packing_(std::move(packing)),
        input_(node, context, packing_.measuring),
        begun_(packing_.length) {}

  void Open() override {
    input_.Open();
    offset_ = 0;
    ForgetBegunRow();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    // A long skip goes in parts, so that it holds few reads.
    const int64_t at_a_time = out == nullptr && packing_.format.holds_bytes ? 64
                              : out == nullptr ? context_.block_size
                                               : count;
    return AdvanceInParts(
        count, [&] { return at_a_time; },
        [&](int64_t asked) { return Pack(asked, out); });
  }

  absl::Status Drain() override { return input_.Drain(); }

  // Between rows, it is the input's position. An error can leave a row begun,
  // which a restore begins again.
  void Save(State& state) const override {
    if (errors_ == 0) {
      SavePosition(state);
    } else {
      state.Append(earlier_.position);
    }
    state.Write(errors_ > 0 ? earlier_.rows : 0);
    state.Write(errors_);
  }

  absl::Status Restore(StateReader& state) override {
    ForgetBegunRow();
    offset_ = state.ReadCount();
    MF_RETURN_IF_ERROR(input_.Restore(state));
    const int64_t rows = state.ReadCount();
    const int64_t errors = state.ReadCount();
    MF_RETURN_IF_ERROR(state.status());
    return Replay(*this, {SaturatingAdd(rows, errors), errors}, context_);
  }

  std::vector<int64_t> BlendInputCounts(int64_t /*unread*/) const override {
    return input_.BlendInputCounts();
  }

 private:
  // A place from which the begun row can be reached.
  struct Earlier {
    State position;
    int64_t rows = 0;
  };

  void SavePosition(State& state) const {
    state.Write(offset_);
    input_.Save(state);
  }

  void ForgetBegunRow() {
    begun_ = ConcatenatedRows(packing_.length);
    errors_ = 0;
  }

  AdvanceResult Pack(int64_t count, Block* out) {
    const int64_t length = packing_.length;
    // After an error, that row comes alone, so that `earlier_` can move on.
    if (errors_ > 0 && count > 1) {
      AdvanceResult first = Pack(1, out);
      if (first.count == 0) return first;
      AdvanceResult rest = Pack(count - 1, out);
      return {1 + rest.count, std::move(rest.status)};
    }
    if (errors_ == 0) {
      earlier_ = {};
      SavePosition(earlier_.position);
    }
    auto rows = std::make_shared<ConcatenatedRows>(std::move(begun_));
    const int64_t wanted = SaturatingMultiply(count, length);
    absl::Status status = TakeItems(wanted, *rows);
    int64_t made = rows->items() / length;
    begun_ = rows->Rest(made * length);
    if (!status.ok()) {
      earlier_.rows += made;
      ++errors_;
    } else {
      if (begun_.items() > 0 && packing_.options.drop_remainder) {
        CountBegunRowAsDropped();
      } else if (begun_.items() > 0) {
        ++made;
      }
      ForgetBegunRow();
    }
    if (out != nullptr && made > 0)
      out->Append({MakePackedTable(packing_.format, std::move(rows)),
                   RowOrder::Run(0, made)});
    return {made, std::move(status)};
  }

  // Adds items until `rows` has `wanted` of them, or the input ends.
  absl::Status TakeItems(int64_t wanted, ConcatenatedRows& rows) {
    while (rows.items() < wanted) {
      input_.Expect(wanted - rows.items());
      MF_ASSIGN_OR_RETURN(MeasuredInput::Run run, input_.Peek());
      if (run.first == run.end) break;
      const std::vector<int64_t>& starts = run.read->starts;
      if (offset_ > run.read->LengthOf(run.first))
        return absl::AbortedError(
            Concat(label_,
                   ": an element is shorter than it was, so the data "
                   "has changed or the state is corrupt"));
      const int64_t first = starts[run.first] + offset_;
      const int64_t last =
          first + std::min(wanted - rows.items(), starts[run.end] - first);
      // Empty elements after a full row belong to the next.
      const bool is_full = last - first == wanted - rows.items();
      int64_t next = run.end;
      if (is_full) {
        next = std::lower_bound(&starts[run.first], &starts[run.end], last) -
               starts.data();
        if (starts[next] > last) --next;
      }
      offset_ = last - starts[next];
      input_.Take(next - run.first);
      // An element that is cut has been looked at.
      if (offset_ > 0) MF_RETURN_IF_ERROR(input_.Peek().status());
      rows.Add(std::move(run.read), first, last - first);
      MF_RETURN_IF_ERROR(
          input_.CountUnused(last == first ? next - run.first : 0));
    }
    return absl::OkStatus();
  }

  void CountBegunRowAsDropped() {
    std::vector<Piece> pieces;
    begun_.Append(0, pieces);
    context_.skipped.tokens += begun_.items();
    context_.skipped.documents += std::ssize(pieces);
  }

  const std::string& label_;
  RunContext& context_;
  const Packing packing_;
  MeasuredInput input_;
  // The items of the input's next element that are in earlier rows.
  int64_t offset_ = 0;
  // What the next row has so far, and the errors that it has met.
  ConcatenatedRows begun_;
  int64_t errors_ = 0;
  Earlier earlier_;
};

}  // namespace

std::unique_ptr<Cursor> MakeConcatenatingCursor(const Node& node,
                                                RunContext& context,
                                                Packing packing) {
  return std::make_unique<ConcatenatingCursor>(node, context,
                                               std::move(packing));
}

}  // namespace mirrorfeed::internal
