#include "runtime/src/sources/range.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Unsigned throughout: the distance between two int64s need not fit in one.
class RangeTable final : public Table {
 public:
  RangeTable(LayoutPtr layout, uint64_t start, uint64_t step)
      : Table(std::move(layout)), start_(start), step_(step) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& /*arena*/) const override {
    auto* const values = reinterpret_cast<int64_t*>(out[0]);
    if (values == nullptr) return absl::OkStatus();
    if (rows.is_progression()) {
      const uint64_t first = start_ + step_ * rows.positions.start;
      const uint64_t step = step_ * rows.positions.step;
      Progression{static_cast<int64_t>(first), static_cast<int64_t>(step)}
          .Expand(rows.count, values);
      return absl::OkStatus();
    }
    rows.Expand(values);
    if (start_ == 0 && step_ == 1) return absl::OkStatus();
    RunVectorized([values, count = rows.count, start = start_, step = step_] {
      for (int64_t i = 0; i < count; ++i) {
        values[i] = static_cast<int64_t>(start + step * values[i]);
      }
    });
    return absl::OkStatus();
  }

  TablePtr Through(std::span<const OwnedOp> ops) const {
    uint64_t start = start_;
    uint64_t step = step_;
    for (const OwnedOp& owned : ops) {
      const ValueOp& op = owned.op;
      if (op.kind == ValueOp::Kind::kAdd) {
        start += op.operand.low;
      } else if (op.kind == ValueOp::Kind::kMultiply) {
        start *= op.operand.low;
        step *= op.operand.low;
      } else {
        return nullptr;
      }
    }
    return std::make_shared<RangeTable>(shared_layout(), start, step);
  }

 private:
  uint64_t start_;
  uint64_t step_;
};

absl::StatusOr<SourceRows> RangeRows(int64_t start, int64_t stop,
                                     int64_t step) {
  if (step == 0) return InvalidArgument("step must not be 0");
  uint64_t count = 0;
  if (step > 0 ? start < stop : start > stop) {
    const uint64_t sign = step > 0 ? 1 : -1;
    const uint64_t distance = (static_cast<uint64_t>(stop) - start) * sign;
    count = (distance - 1) / (step * sign) + 1;
  }
  if (count >= kUnbounded) {
    return InvalidArgument("a range must have fewer than 2^63 - 1 values");
  }
  return SourceRows{.table = MakeRangeTable("value", start, step),
                    .count = static_cast<int64_t>(count)};
}

}  // namespace

TablePtr MakeRangeTable(std::string field, int64_t start, int64_t step) {
  return std::make_shared<RangeTable>(
      Layout::Make({{std::move(field), DType::kInt64}}), start, step);
}

TablePtr FoldIntoRange(const Table& table, std::span<const OwnedOp> ops) {
  const auto* const range = dynamic_cast<const RangeTable*>(&table);
  return range != nullptr && !ops.empty() ? range->Through(ops) : nullptr;
}

}  // namespace internal

Dataset Range(int64_t stop) { return Range(0, stop); }

Dataset Range(int64_t start, int64_t stop, int64_t step) {
  return internal::TableSource(
      "Range", internal::Concat(start, " to ", stop, " by ", step),
      internal::RangeRows(start, stop, step));
}

}  // namespace mirrorfeed
