// Packing by first or best fit. Elements go into the open rows until one fits
// in none. Those rows are a group, which is given whole before the next begins.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/stages/pack_cursor.h"

namespace mirrorfeed::internal {
namespace {

constexpr uint32_t kNoBin = std::numeric_limits<uint32_t>::max();

// The bin that takes `length`, or kNoBin. Both loops are minimums, which the
// compiler vectorises.
uint32_t ChooseBin(std::span<const int32_t> rooms, int32_t length,
                   PackMethod method) {
  uint32_t chosen = kNoBin;
  RunVectorized([&chosen, rooms, length, method] {
    const auto count = static_cast<uint32_t>(rooms.size());
    // With too little room, this wraps around to more than any row has.
    const auto left = [=](uint32_t bin) {
      return static_cast<uint32_t>(rooms[bin] - length);
    };
    uint32_t most_left = std::numeric_limits<int32_t>::max();
    for (uint32_t bin = 0; method == PackMethod::kBestFit && bin < count; ++bin)
      most_left = std::min(most_left, left(bin));
    uint32_t first = kNoBin;
    for (uint32_t bin = 0; bin < count; ++bin)
      first = std::min(first, bin | (left(bin) <= most_left ? 0 : kNoBin));
    chosen = first;
  });
  return chosen;
}

class BinGroup {
 public:
  int64_t rows() const { return std::ssize(lasts_); }

  void Add(uint32_t bin, const std::shared_ptr<const Measured>& read,
           int64_t element, int64_t first, int64_t count) {
    if (reads_.empty() || reads_.back() != read) reads_.push_back(read);
    if (bin == lasts_.size()) lasts_.push_back(-1);
    entries_.push_back({{read.get(), element, first, count},
                        std::exchange(lasts_[bin], std::ssize(entries_))});
  }

  void Append(int64_t row, std::vector<Piece>& pieces) const {
    const int64_t before = std::ssize(pieces);
    for (int64_t at = lasts_[row]; at >= 0; at = entries_[at].previous)
      pieces.push_back(entries_[at].piece);
    std::reverse(pieces.begin() + before, pieces.end());
  }

 private:
  struct Entry {
    Piece piece;
    int64_t previous;  // In its row, or -1.
  };

  std::vector<std::shared_ptr<const Measured>> reads_;
  std::vector<Entry> entries_;
  std::vector<int64_t> lasts_;  // By row.
};

// Rows of consecutive groups.
class BinnedRows final : public RowPieces {
 public:
  void Add(std::shared_ptr<const BinGroup> group, int64_t first,
           int64_t count) {
    parts_.push_back({std::move(group), first, rows_});
    rows_ += count;
  }

  void Append(int64_t row, std::vector<Piece>& pieces) const override {
    const Part& part =
        std::ranges::upper_bound(parts_, row, {}, &Part::before)[-1];
    part.group->Append(part.first + row - part.before, pieces);
  }

 private:
  struct Part {
    std::shared_ptr<const BinGroup> group;
    int64_t first;
    int64_t before;
  };

  std::vector<Part> parts_;
  int64_t rows_ = 0;
};

class BinPackingCursor final : public Cursor {
 public:
  BinPackingCursor(const Node& node, RunContext& context, Packing packing)
      : label_(node.label()),
        context_(context),
        packing_(std::move(packing)),
        input_(node, context, packing_.measuring) {}

  void Open() override {
    input_.Open();
    offset_ = 0;
    group_ = nullptr;
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    auto rows = std::make_shared<BinnedRows>();
    AdvanceResult progress;
    while (progress.count < count) {
      input_.Expect(SaturatingMultiply(
          std::max(count - progress.count, packing_.options.bins),
          packing_.length));
      if (group_ == nullptr) BeginGroup();
      if (!is_closed_) progress.status = FillGroup();
      if (!progress.status.ok()) break;
      const int64_t length =
          std::min(count - progress.count, group_->rows() - given_);
      if (out != nullptr && length > 0) rows->Add(group_, given_, length);
      progress.count += length;
      given_ += length;
      if (given_ == group_->rows()) group_ = nullptr;
      if (length == 0) break;
    }
    if (out != nullptr && progress.count > 0)
      out->Append({MakePackedTable(packing_.format, std::move(rows)),
                   RowOrder::Run(0, progress.count)});
    return progress;
  }

  absl::Status Drain() override { return input_.Drain(); }

  // The start of the group, and the errors and the rows that it has given.
  void Save(State& state) const override {
    if (group_ == nullptr) {
      SavePosition(state);
    } else {
      state.Append(start_);
    }
    state.Write(group_ != nullptr ? given_ : 0);
    state.Write(group_ != nullptr ? errors_ : 0);
  }

  absl::Status Restore(StateReader& state) override {
    group_ = nullptr;
    offset_ = state.ReadCount();
    MF_RETURN_IF_ERROR(input_.Restore(state));
    const int64_t rows = state.ReadCount(packing_.options.bins);
    const int64_t errors = state.ReadCount();
    MF_RETURN_IF_ERROR(state.status());
    return Replay(*this, {rows + errors, errors}, context_);
  }

  std::vector<int64_t> BlendInputCounts(int64_t /*unread*/) const override {
    return input_.BlendInputCounts();
  }

 private:
  void SavePosition(State& state) const {
    state.Write(offset_);
    input_.Save(state);
  }

  void BeginGroup() {
    start_ = {};
    SavePosition(start_);
    group_ = std::make_shared<BinGroup>();
    rooms_.assign(packing_.options.bins, static_cast<int32_t>(packing_.length));
    is_closed_ = false;
    given_ = errors_ = 0;
  }

  // After an error it can go on.
  absl::Status FillGroup() {
    absl::Status status;
    while (!is_closed_ && status.ok()) {
      const absl::StatusOr<MeasuredInput::Run> run = input_.Peek();
      status = run.ok() ? Place(*run) : run.status();
    }
    if (!status.ok()) ++errors_;
    return status;
  }

  // Takes as many of those elements as the group has room for.
  absl::Status Place(const MeasuredInput::Run& run) {
    is_closed_ = run.first == run.end;
    const Overlong overlong = packing_.options.overlong;
    int64_t element = run.first;
    bool is_used = false;
    while (element < run.end) {
      const int64_t left = run.read->LengthOf(element) - offset_;
      const int64_t excess = std::max<int64_t>(left - packing_.length, 0);
      if (excess > 0 && overlong == Overlong::kError) {
        input_.Take(element + 1 - run.first);
        offset_ = 0;
        return TooLong(*run.read, element);
      }
      const int64_t count =
          excess > 0 && overlong == Overlong::kDrop ? 0 : left - excess;
      if (count > 0) {
        is_closed_ = !Put(run, element, count);
        if (is_closed_) break;
        is_used = true;
      }
      if (excess > 0 && overlong == Overlong::kSplit) {
        offset_ += count;
        continue;
      }
      context_.skipped.tokens += left - count;
      context_.skipped.documents += excess > 0 ? 1 : 0;
      offset_ = 0;
      ++element;
    }
    input_.Take(element - run.first);
    // The element that did not fit has been looked at.
    if (element < run.end) return input_.Peek().status();
    return input_.CountUnused(is_used ? 0 : element - run.first);
  }

  // Returns false if no row has room.
  bool Put(const MeasuredInput::Run& run, int64_t element, int64_t count) {
    // The empty rows come last, and are all alike.
    constexpr int64_t kBinsInAVector = 8;
    const int64_t bins = std::min(RoundUp(group_->rows() + 1, kBinsInAVector),
                                  packing_.options.bins);
    const uint32_t bin =
        ChooseBin(std::span(rooms_).first(bins), static_cast<int32_t>(count),
                  packing_.options.method);
    if (bin == kNoBin) return false;
    rooms_[bin] -= static_cast<int32_t>(count);
    group_->Add(bin, run.read, element, offset_, count);
    return true;
  }

  absl::Status TooLong(const Measured& read, int64_t element) const {
    const std::string place = read.elements.SourceLocation(element);
    return DataLoss(label_, ": ", place.empty() ? "an element" : place, " has ",
                    read.LengthOf(element),
                    " tokens, more than a row; set `overlong` to split, "
                    "truncate or drop, or use the method concatenate");
  }

  const std::string& label_;
  RunContext& context_;
  const Packing packing_;
  MeasuredInput input_;
  // The items of the input's next element that have been split off.
  int64_t offset_ = 0;

  // Null between groups. The rest is about it.
  std::shared_ptr<BinGroup> group_;
  State start_;
  std::vector<int32_t> rooms_;
  bool is_closed_ = false;
  int64_t given_ = 0;
  int64_t errors_ = 0;
};

}  // namespace

std::unique_ptr<Cursor> MakeBinPackingCursor(const Node& node,
                                             RunContext& context,
                                             Packing packing) {
  return std::make_unique<BinPackingCursor>(node, context, std::move(packing));
}

}  // namespace mirrorfeed::internal
