#include "strategy/src/delivery/loss_tokens.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>

#include "base/interface/arithmetic.h"
#include "base/interface/trace_scope.h"
#include "kernels/interface/simd.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {
namespace {

// The runs of a step's rows before and after those of this worker.
std::array<Share, 2> OthersRows(const PhysicalPlan& plan,
                                const StepShape& shape) {
  const int64_t end = plan.ShareOf(plan.strategy->replicas(), shape).first;
  return {{{0, plan.ShareOf(0, shape).first}, {end, shape.rows - end}}};
}

// Counts in the rows of one step.
class LossCounter {
 public:
  LossCounter(const PhysicalPlan& plan, const StepShape& shape, size_t field)
      : row_bytes_(shape.row->bytes(field)),
        value_bytes_(DTypeSize(shape.row->spec()[field].dtype)),
        is_ragged_(HoldsDynamicTensors(shape.row->spec()[field].shape)),
        ignored_(plan.routes[field].ignore_index) {}

  int64_t InRows(const std::byte* rows, int64_t first, int64_t count) const {
    const std::byte* const start = rows + first * row_bytes_;
    if (!is_ragged_) return InBytes(start, count * row_bytes_);
    int64_t tokens = 0;
    const size_t lists = count * row_bytes_ / sizeof(DynamicTensor);
    for (const DynamicTensor list : std::span(AsDynamicTensors(start), lists))
      tokens += InBytes(list.bytes(), list.byte_size());
    return tokens;
  }

  int64_t InPart(const std::byte* rows, int64_t row,
                 const ContextPart& part) const {
    // A length that cannot be cut fails in the second pass.
    const int64_t bytes =
        row_bytes_ / value_bytes_ / part.chunks * value_bytes_;
    int64_t tokens = 0;
    for (const int64_t chunk : part.own)
      tokens += InBytes(rows + row * row_bytes_ + chunk * bytes, bytes);
    return tokens;
  }

 private:
  template <typename T>
  int64_t InValues(const std::byte* bytes, int64_t size) const {
    int64_t result = 0;
    RunVectorized([&result, values = reinterpret_cast<const T*>(bytes),
                   count = size / int64_t{sizeof(T)},
                   ignored = static_cast<T>(ignored_)] {
      int64_t tokens = 0;
      for (int64_t i = 0; i < count; ++i) tokens += values[i] != ignored;
      result = tokens;
    });
    return result;
  }

  int64_t InBytes(const std::byte* bytes, int64_t size) const {
    // clang-format off
    switch (value_bytes_) {
      case 1:  return InValues<uint8_t>(bytes, size);
      case 2:  return InValues<uint16_t>(bytes, size);
      case 4:  return InValues<uint32_t>(bytes, size);
      default: return InValues<uint64_t>(bytes, size);
    }
    // clang-format on
  }

  int64_t row_bytes_;
  int64_t value_bytes_;
  bool is_ragged_;
  int64_t ignored_;
};

}  // namespace

void FillOthersTargets(const PhysicalPlan& plan, int64_t step,
                       const Segment& steps, int64_t index,
                       std::optional<int64_t> first_row, Slot& slot) {
  const size_t field = plan.loss_field.value_or(0);
  const StepShape& shape = slot.steps[step];
  const int64_t row_bytes = shape.row->bytes(field);
  std::byte* const all =
      slot.arena.Allocate(SaturatingMultiply(shape.rows, row_bytes));
  slot.tokens.others_targets.push_back(all);
  if (shape.rows == 0 || row_bytes == 0) return;
  FieldPointers out(plan.routes.size());
  out[field] = all;
  if (!first_row)
    return slot.fill.Add(*steps.table, steps.rows.Slice(index, 1), out, step);
  for (const Share& others : OthersRows(plan, shape)) {
    out[field] = all + others.first * row_bytes;
    slot.rows.ForEachPart(*first_row + others.first, others.count,
                          [&](const Segment& segment, const RowOrder& rows) {
                            slot.fill.Add(*segment.table, rows, out, step);
                            out[field] += rows.count * row_bytes;
                          });
  }
}

void CountLossTokens(const PhysicalPlan& plan, int64_t steps, Slot& slot) {
  const TraceScope counting(Meter::kSecondPass);
  const size_t field = plan.loss_field.value_or(0);
  const Route& route = plan.routes[field];
  TokenCounts& counts = slot.tokens;
  for (int64_t step = 0; step < steps; ++step) {
    const StepShape& shape = slot.steps[step];
    const LossCounter counter(plan, shape, field);
    int64_t total = 0;
    for (int replica = 0; replica < plan.strategy->replicas(); ++replica) {
      const Share share = plan.ShareOf(replica, shape);
      const std::byte* const rows = slot.FilledRows(plan, step, replica, field);
      const std::span<int64_t> own = counts.loss_tokens.AddShare(share.padded);
      for (int64_t row = 0; row < share.count; ++row) {
        const int64_t whole = counter.InRows(rows, row, 1);
        total += whole;
        own[row] = route.is_cut()
                       ? counter.InPart(rows, row, route.context_part)
                       : whole;
      }
    }
    if (plan.counts_others_rows) {
      for (const Share& others : OthersRows(plan, shape)) {
        total += counter.InRows(counts.others_targets[step], others.first,
                                others.count);
      }
    }
    counts.step_loss_tokens.push_back(total);
  }
}

}  // namespace mirrorfeed::internal
