#include "runtime/src/stages/shuffle_window.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <iterator>
#include <limits>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kDrawsAtATime = 1024;

// Calls `visit` with each run of neighbours that agree above the low bits.
template <typename Visitor>
void ForEachRun(std::span<uint64_t> values, int low_bits, Visitor visit) {
  for (auto start = values.begin(); start != values.end();) {
    const uint64_t high = *start >> low_bits;
    const auto end = std::find_if(start, values.end(), [=](uint64_t value) {
      return value >> low_bits != high;
    });
    visit(high, std::span(start, end));
    start = end;
  }
}

}  // namespace

void ShuffleWindow::Clear() {
  compaction_.reset();
  is_numbered_ |= std::exchange(numbered_slots_, 0) >= capacity_;
  front_ = 0;
  size_ = 0;
  sources_.clear();
  free_sources_.clear();
  intake_.sources.clear();
}

void ShuffleWindow::SetSnapshot(ShuffleSnapshot snapshot) {
  intake_ = {std::make_shared<const ShuffleSnapshot>(std::move(snapshot)),
             intake_.number + 1};
}

const ShuffleSnapshot& ShuffleWindow::OldestSnapshot() const {
  return *std::ranges::min_element(sources_, {}, [](const Source& source) {
            return source.references > 0 ? source.snapshot_number : kUnbounded;
          })->snapshot;
}

absl::Status ShuffleWindow::Push(const Block& elements) {
  MF_RETURN_IF_ERROR(Reserve(size_ + elements.size()));
  numbered_slots_ = 0;
  if (is_numbered_ && TryPushNumbered(elements)) return absl::OkStatus();
  for (int64_t done = 0; done < elements.size();) {
    is_numbered_ = false;
    const int64_t back = (front_ + size_) % capacity_;
    const int64_t count =
        std::min({elements.size() - done, capacity_ - back, kDrawsAtATime});
    MF_RETURN_IF_ERROR(Encode(elements, done,
                              std::span(ring_.as<uint64_t>() + back, count),
                              intake_));
    size_ += count;
    done += count;
  }
  return absl::OkStatus();
}

bool ShuffleWindow::TryPushNumbered(const Block& elements) {
  if (elements.segments().size() != 1) return false;
  const Segment& segment = elements.segments()[0];
  if (!segment.rows.is_run() || segment.rows[0] != size_ ||
      SourceFor(segment.table, 0, intake_).value_or(1) != 0)
    return false;
  sources_[0].references += segment.size();
  sources_[0].arrivals += segment.size();
  size_ += segment.size();
  return true;
}

absl::Status ShuffleWindow::PushPlaceholders(int64_t count) {
  Block placeholders;
  placeholders.Append({nullptr, RowOrder::Run(0, count)});
  return Push(placeholders);
}

bool ShuffleWindow::has_placeholders() const {
  return std::ranges::any_of(sources_, [](const Source& source) {
    return source.references > 0 && source.table == nullptr;
  });
}

absl::Status ShuffleWindow::Draw(int64_t count, const PhiloxStream& words,
                                 int64_t first_word, const Block& arrivals,
                                 Picker* picker) {
  assert(count <= size_ + arrivals.size());
  draws_since_compaction_ += count;
  is_numbered_ = false;
  std::array<uint32_t, kDrawsAtATime> random;
  std::array<uint64_t, kDrawsAtATime> arriving;
  std::array<uint64_t, kDrawsAtATime> drawn;
  for (int64_t done = 0; done < count; done += kDrawsAtATime) {
    const int64_t draws = std::min(kDrawsAtATime, count - done);
    const auto joining = std::span(arriving).first(
        std::clamp<int64_t>(arrivals.size() - done, 0, draws));
    MF_RETURN_IF_ERROR(Encode(arrivals, done, joining, intake_));
    words.Generate(first_word + done, std::span(random).first(draws));
    Exchange(std::span(random).first(draws), joining, drawn.data());
    Deliver(std::span(drawn).first(draws), picker);
  }
  return absl::OkStatus();
}

// It grows only while it first fills, so what it holds starts at the start.
absl::Status ShuffleWindow::Reserve(int64_t size) {
  if (size <= capacity_) return absl::OkStatus();
  const int64_t capacity =
      std::min(limit_, std::max({size, expected_, 2 * capacity_}));
  MF_ASSIGN_OR_RETURN(Buffer ring, pool_.Allocate(SaturatingMultiply(
                                       capacity, sizeof(uint64_t))));
  std::copy_n(ring_.as<uint64_t>(), size_, ring.as<uint64_t>());
  ring_ = std::move(ring);
  is_numbered_ = false;
  capacity_ = capacity;
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> ShuffleWindow::SourceFor(const TablePtr& table,
                                                  int64_t high_row_bits,
                                                  Intake& intake) {
  const auto key = std::pair(table.get(), high_row_bits);
  if (const auto known = intake.sources.find(key);
      known != intake.sources.end()) {
    return known->second;
  }
  if (free_sources_.empty()) {
    if (sources_.size() >> (64 - kRowBits) != 0) {
      return absl::ResourceExhaustedError(
          Concat("the buffer refers to more than ", sources_.size(),
                 " separate pieces of data; lower buffer_size"));
    }
    free_sources_.push_back(sources_.size());
    sources_.emplace_back();
  }
  const uint64_t number = free_sources_.back();
  free_sources_.pop_back();
  sources_[number] = {table, high_row_bits, intake.snapshot, intake.number};
  intake.sources.emplace(key, number);
  return number;
}

absl::Status ShuffleWindow::Encode(const Block& elements, int64_t first,
                                   std::span<uint64_t> references,
                                   Intake& intake) {
  absl::Status status;
  elements.ForEachPart(
      first, std::ssize(references),
      [&](const Segment& segment, const RowOrder& rows) {
        rows.Expand(reinterpret_cast<int64_t*>(references.data()));
        status.Update(
            Encode(segment.table, references.first(rows.count), intake));
        references = references.subspan(rows.count);
      });
  return status;
}

absl::Status ShuffleWindow::Encode(const TablePtr& table,
                                   std::span<uint64_t> rows, Intake& intake) {
  absl::Status status;
  ForEachRun(rows, kRowBits, [&](uint64_t high, std::span<uint64_t> run) {
    const absl::StatusOr<uint64_t> number =
        SourceFor(table, static_cast<int64_t>(high << kRowBits), intake);
    status.Update(number.status());
    if (!number.ok()) return;
    sources_[*number].references += std::ssize(run);
    sources_[*number].arrivals += std::ssize(run);
    const uint64_t tag = *number << kRowBits;
    for (uint64_t& row : run) row = (row & kRowMask) | tag;
  });
  return status;
}

// Each draw swaps the front with a random slot and removes it. The slots follow
// from the words alone, so they are known early enough to be prefetched.
void ShuffleWindow::Exchange(std::span<const uint32_t> words,
                             std::span<const uint64_t> arrivals,
                             uint64_t* drawn) {
  uint64_t* const ring = ring_.as<uint64_t>();
  const int64_t capacity = capacity_;
  const int64_t count = std::ssize(words);
  const int64_t arriving = std::ssize(arrivals);
  constexpr int64_t kAhead = 96;
  std::array<int64_t, kDrawsAtATime + kAhead> slots;
  RunWidest([=, slots = slots.data(), first = front_, size = size_] {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t length = size - std::max<int64_t>(i - arriving, 0);
      // SIMD divides no integers. For 32 bits, doubles give the same quotient.
      const int64_t word = words[i];
      const auto quotient = static_cast<int64_t>(static_cast<double>(word) /
                                                 static_cast<double>(length));
      slots[i] = first + i + word - quotient * length;
    }
  });
  std::fill_n(slots.begin() + count, kAhead, 0);
  const auto wrap = [capacity](int64_t slot) {
    if (slot >= capacity) slot -= capacity;
    // Only a ring shorter than the draws wraps twice.
    return slot < capacity ? slot : slot % capacity;
  };
  const auto prefetch = [&](int64_t i) {
    slots[i] = wrap(slots[i]);
    __builtin_prefetch(ring + slots[i]);
  };

  for (int64_t i = 0; i < kAhead; ++i) prefetch(i);
  int64_t front = front_;
  for (int64_t i = 0; i < count; ++i) {
    prefetch(i + kAhead);
    drawn[i] = ring[slots[i]];
    ring[slots[i]] = ring[front];
    // In a full ring, the slot that the front leaves is the back.
    ring[front] = i < arriving ? arrivals[i] : front;
    if (++front == capacity) front = 0;
  }
  front_ = front;
  size_ -= count - arriving;
  numbered_slots_ = (arriving > 0 ? 0 : numbered_slots_) + count - arriving;
}

void ShuffleWindow::Deliver(std::span<uint64_t> references, Picker* picker) {
  if (references.empty()) return;
  const uint64_t first = references[0] >> kRowBits;
  uint64_t differences = 0;
  for (const uint64_t reference : references)
    differences |= reference ^ references[0];
  // All come from one source, as those of an array do.
  if (differences >> kRowBits == 0) {
    Source& source = sources_[first];
    if (picker != nullptr) {
      const uint64_t high = source.high_row_bits;
      for (uint64_t& reference : references)
        reference = (reference & kRowMask) | high;
      picker->Pick(source.table,
                   {reinterpret_cast<const int64_t*>(references.data()),
                    references.size()});
    }
    source.references -= std::ssize(references);
    if (source.references == 0) Release(first);
    return;
  }
  for (const uint64_t reference : references) {
    Source& source = sources_[reference >> kRowBits];
    if (picker != nullptr) picker->Pick(source.table, RowOf(reference));
    if (--source.references == 0) Release(reference >> kRowBits);
  }
}

void ShuffleWindow::Release(uint64_t number) {
  Source& source = sources_[number];
  const auto known =
      intake_.sources.find({source.table.get(), source.high_row_bits});
  if (known != intake_.sources.end() && known->second == number)
    intake_.sources.erase(known);
  source = {};
  free_sources_.push_back(number);
}

absl::Status ShuffleWindow::CompactIfDue(int64_t bytes_each,
                                         Executor& executor) {
  // A small window can afford to hold more, and so to copy less.
  constexpr int64_t kSmallBytes = int64_t{4} << 20;
  constexpr int64_t kTinyBytes = int64_t{32} << 10;
  const bool is_small = SaturatingMultiply(bytes_each, size_) < kSmallBytes;
  const bool has_room =
      pool_.room() / 16 > SaturatingMultiply(bytes_each, size_);
  // This visits every reference, so it waits for a like number of draws. With
  // room, a source is freed only at the visit after the one that finds it.
  const int64_t visits_per_window = !has_room ? 4 : is_small ? 2 : 8;
  if (draws_since_compaction_ < size_ / visits_per_window)
    return absl::OkStatus();
  draws_since_compaction_ = 0;

  const auto is_due = [=](const Source& source) {
    if (source.table == nullptr) return false;
    if (!is_small) return 3 * source.references < source.arrivals;
    return 12 * source.references < source.arrivals &&
           SaturatingMultiply(bytes_each, source.arrivals) > kTinyBytes;
  };
  std::vector<char> wanted(sources_.size());
  std::ranges::transform(sources_, wanted.begin(), is_due);
  if (!compaction_ && std::ranges::count(wanted, 1) == 0)
    return absl::OkStatus();

  MF_RETURN_IF_ERROR(AdvanceCompaction(std::move(wanted), executor));
  // While the workers copy, both the sources and the copies take memory.
  if (has_room || !compaction_) return absl::OkStatus();
  return AdvanceCompaction(std::vector<char>(sources_.size()), executor);
}

// One visit serves the copies that are done and those that are to begin.
absl::Status ShuffleWindow::AdvanceCompaction(std::vector<char> wanted,
                                              Executor& executor) {
  const auto done = compaction_ ? compaction_->Finish()
                                : std::span<const Compaction::Piece>();
  for (size_t i = 0; i < done.size(); ++i) wanted[compacted_sources_[i]] = 1;
  std::vector<std::vector<uint64_t*>> references = FindReferences(wanted);
  for (size_t i = 0; i < done.size(); ++i) {
    MF_RETURN_IF_ERROR(UseCopies(
        done[i], std::exchange(references[compacted_sources_[i]], {})));
  }

  compaction_.reset();
  compacted_sources_.clear();
  std::vector<Compaction::Piece> pieces;
  for (uint64_t number = 0; number < references.size(); ++number) {
    if (references[number].empty()) continue;
    compacted_sources_.push_back(number);
    pieces.push_back({sources_[number].table});
    for (const uint64_t* reference : references[number])
      pieces.back().rows.push_back(RowOf(*reference));
  }
  if (!pieces.empty()) compaction_.emplace(std::move(pieces), pool_, executor);
  return absl::OkStatus();
}

std::vector<std::vector<uint64_t*>> ShuffleWindow::FindReferences(
    std::span<const char> wanted) {
  std::vector<std::vector<uint64_t*>> found(wanted.size());
  const std::span ring(ring_.as<uint64_t>(), capacity_);
  const int64_t to_the_end = std::min(size_, capacity_ - front_);
  for (const std::span part :
       {ring.subspan(front_, to_the_end), ring.first(size_ - to_the_end)}) {
    for (uint64_t& reference : part) {
      if (wanted[reference >> kRowBits] != 0)
        found[reference >> kRowBits].push_back(&reference);
    }
  }
  return found;
}

// Since the copying began, rows may have been drawn and others may have come.
// The source's number may even have gone to another.
absl::Status ShuffleWindow::UseCopies(const Compaction::Piece& piece,
                                      std::span<uint64_t* const> references) {
  if (references.empty()) return absl::OkStatus();
  const uint64_t number = *references[0] >> kRowBits;
  if (sources_[number].table != piece.table) return absl::OkStatus();
  MF_RETURN_IF_ERROR(piece.error);

  std::vector<std::pair<int64_t, uint64_t*>> by_row;
  by_row.reserve(references.size());
  for (uint64_t* reference : references)
    by_row.emplace_back(RowOf(*reference), reference);
  std::ranges::sort(by_row);
  std::vector<uint64_t*> moved;
  Block copies;
  Picker picker(copies, std::ssize(references));
  for (auto copied = piece.rows.begin();
       const auto& [row, reference] : by_row) {
    while (copied != piece.rows.end() && *copied < row) ++copied;
    if (copied == piece.rows.end() || *copied != row) continue;
    const auto [segment, offset] =
        piece.copies.Locate(copied - piece.rows.begin());
    picker.Pick(segment->table, segment->rows[offset]);
    moved.push_back(reference);
  }
  picker.Flush();

  Intake intake = {sources_[number].snapshot, sources_[number].snapshot_number};
  std::vector<uint64_t> encoded(moved.size());
  MF_RETURN_IF_ERROR(Encode(copies, 0, encoded, intake));
  for (size_t i = 0; i < moved.size(); ++i) *moved[i] = encoded[i];
  sources_[number].references -= std::ssize(moved);
  if (sources_[number].references == 0) Release(number);
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
