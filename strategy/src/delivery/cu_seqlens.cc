#include "strategy/src/delivery/cu_seqlens.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {
namespace {

// How many of the first values are equal.
size_t RunLength(std::span<const int32_t> values) {
  // Sequences are long, and a block with no branch vectorises.
  constexpr size_t kBlock = 32;
  const int32_t first = values[0];
  size_t end = 0;
  for (; end + kBlock <= values.size(); end += kBlock) {
    int32_t differences = 0;
    for (size_t i = 0; i < kBlock; ++i) differences |= values[end + i] ^ first;
    if (differences != 0) break;
  }
  while (end < values.size() && values[end] == first) ++end;
  return end;
}

// Returns the tokens of all the rows.
int64_t FindSequencesOfShare(const std::byte* rows, const Shape& row_shape,
                             int64_t count, TokenCounts& counts) {
  int64_t tokens = 0;
  for (int64_t row = 0; RowSequences & own : counts.sequences.AddShare(count)) {
    own.first = counts.lengths.size();
    const auto add = [&](int64_t length) {
      tokens += length;
      counts.lengths.push_back(static_cast<int32_t>(length));
      own.longest = std::max(own.longest, counts.lengths.back());
      ++own.count;
    };
    if (IsDynamic(row_shape)) {
      const DynamicTensor list = AsDynamicTensors(rows)[row];
      add(list.is_null() ? 0 : list.dims()[0]);
    } else {
      std::span<const int32_t> rest(
          reinterpret_cast<const int32_t*>(rows) + row * row_shape[0],
          row_shape[0]);
      while (!rest.empty()) {
        const size_t length = RunLength(rest);
        add(static_cast<int64_t>(length));
        rest = rest.subspan(length);
      }
    }
    ++row;
  }
  return tokens;
}

}  // namespace

void FindSequences(const PhysicalPlan& plan, Slot& slot) {
  const TraceScope finding(Meter::kSecondPass);
  const size_t field = plan.cu_seqlens.path->field();
  for (int64_t step = 0; step < std::ssize(slot.steps); ++step) {
    const StepShape& shape = slot.steps[step];
    for (int replica = 0; replica < plan.strategy->replicas(); ++replica) {
      const int64_t tokens = FindSequencesOfShare(
          slot.FilledRows(plan, step, replica, field),
          shape.row->spec()[field].shape, plan.ShareOf(replica, shape).padded,
          slot.tokens);
      if (!std::in_range<int32_t>(tokens)) {
        return slot.EndAt(
            step, InvalidArgument("cu_seqlens is int32, and replica ", replica,
                                  " has ", tokens, " tokens"));
      }
    }
  }
}

CuSeqlens::CuSeqlens(const PhysicalPlan& plan, const Slot& slot, int64_t step,
                     int replica)
    : rows_(slot.tokens.sequences[step * plan.strategy->replicas() + replica]),
      lengths_(slot.tokens.lengths),
      micro_batch_(plan.options.micro_batch_size.value_or(0)) {}

int64_t CuSeqlens::Sequences(int64_t first, int64_t count) const {
  if (count == 0) return 0;
  const RowSequences& last = rows_[first + count - 1];
  return static_cast<int64_t>(last.first - rows_[first].first) + last.count;
}

int64_t CuSeqlens::Longest(int64_t first, int64_t count) const {
  int32_t longest = 0;
  for (const RowSequences& row : rows_.subspan(first, count))
    longest = std::max(longest, row.longest);
  return longest;
}

std::optional<int64_t> CuSeqlens::Find(int64_t first, int64_t count) const {
  if (first == 0 || count == 0) return 0;
  if (micro_batch_ == 0 || first % micro_batch_ != 0 || count > micro_batch_)
    return std::nullopt;
  return sequences() + 1 + Sequences(0, first) + first / micro_batch_;
}

int64_t CuSeqlens::value_count() const {
  if (micro_batch_ == 0) return sequences() + 1;
  return 2 * sequences() + 1 + CeilDivide(std::ssize(rows_), micro_batch_);
}

void CuSeqlens::Write(int32_t* out) const {
  out = WriteRows(rows_, out);
  for (auto rest = rows_; micro_batch_ > 0 && !rest.empty();) {
    const int64_t count = std::min(micro_batch_, std::ssize(rest));
    out = WriteRows(rest.first(count), out);
    rest = rest.subspan(count);
  }
}

int32_t* CuSeqlens::WriteRows(std::span<const RowSequences> rows,
                              int32_t* out) const {
  int32_t end = *out++ = 0;
  for (const RowSequences& row : rows) {
    for (const int32_t length : lengths_.subspan(row.first, row.count))
      *out++ = end += length;
  }
  return out;
}

}  // namespace mirrorfeed::internal
