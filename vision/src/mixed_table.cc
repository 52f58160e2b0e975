#include "vision/src/mixed_table.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "kernels/interface/convert.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "vision/src/image_job.h"

namespace mirrorfeed::internal {
namespace {

// Some fields of a row, before it is mixed.
struct UnmixedRow {
  explicit UnmixedRow(MemoryPool& pool) : arena(pool) {}

  Arena arena;
  FieldPointers fields;
};
using UnmixedPtr = std::shared_ptr<const UnmixedRow>;

class MixedTable final : public Table {
 public:
  MixedTable(LayoutPtr mixed, Block rows, BatchMix mix,
             std::shared_ptr<MemoryPool> pool)
      : Table(std::move(mixed)),
        rows_(std::move(rows)),
        mix_(std::move(mix)),
        pool_(std::move(pool)),
        waiting_(rows_.size()) {}

  // It goes backwards. So a task starts with the row that the next task needs,
  // and ends with one that the task before it has long since made.
  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    const FieldMask fields = FieldsOf(out);
    for (int64_t i = rows.count - 1; i >= 0; --i) {
      const int64_t row = rows[i];
      const bool has_partner = HasPartner(fields);
      MF_ASSIGN_OR_RETURN(const UnmixedPtr own, has_partner
                                                    ? Shared(row, fields)
                                                    : Compute(row, fields));
      MF_ASSIGN_OR_RETURN(const UnmixedPtr partner,
                          has_partner ? Shared(PartnerOf(row), fields) : own);
      const FieldPointers to = layout().Advanced(out, i);
      CopyOtherFields(*own, to, arena);
      if (to[mix_.image] != nullptr)
        WriteImage(*own, *partner, to[mix_.image], arena);
      if (to[mix_.label] != nullptr) WriteLabel(*own, *partner, to[mix_.label]);
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    const auto add = [&](int64_t first, int64_t count) {
      rows_.ForEachPart(first, count,
                        [&](const Segment& segment, const RowOrder& part) {
                          segment.table->ListReads(part, fields, list);
                        });
    };
    const int64_t together = rows.is_run() ? rows.count : 1;
    for (int64_t i = 0; i < rows.count; i += together) {
      if (HasPartner(fields)) add(PartnerOf(rows[i]), 1);
      add(rows[i], together);
    }
  }

  void AddSiblings(FieldMask& fields) const override {
    for (const Segment& segment : rows_.segments())
      segment.table->AddSiblings(fields);
  }

  std::string SourceLocation(int64_t row) const override {
    return rows_.SourceLocation(row);
  }

 private:
  const Layout& unmixed() const { return rows_.segments()[0].table->layout(); }
  int64_t class_count() const { return layout().spec()[mix_.label].shape[0]; }
  int64_t PartnerOf(int64_t row) const {
    return (row > 0 ? row : rows_.size()) - 1;
  }
  bool HasPartner(const FieldMask& fields) const {
    return mix_.mixing.has_partner() &&
           (fields[mix_.image] || fields[mix_.label]);
  }

  // A row is needed twice: as itself, and as a partner. The first use leaves it
  // for the second. Nobody waits, so two uses at once both compute it.
  absl::StatusOr<UnmixedPtr> Shared(int64_t row,
                                    const FieldMask& fields) const {
    if (UnmixedPtr left = Exchange(row, nullptr);
        left != nullptr && FieldsOf(left->fields) == fields)
      return left;
    MF_ASSIGN_OR_RETURN(UnmixedPtr computed, Compute(row, fields));
    if (Exchange(row, computed) != nullptr) Exchange(row, nullptr);
    return computed;
  }

  UnmixedPtr Exchange(int64_t row, UnmixedPtr next) const {
    const MutexLock lock(mutex_);
    return std::exchange(waiting_[row], std::move(next));
  }

  absl::StatusOr<UnmixedPtr> Compute(int64_t row,
                                     const FieldMask& fields) const {
    auto computed = std::make_shared<UnmixedRow>(*pool_);
    for (size_t field = 0; field < fields.size(); ++field)
      computed->fields.push_back(
          fields[field] ? computed->arena.Allocate(unmixed().bytes(field))
                        : nullptr);
    const auto [segment, offset] = rows_.Locate(row);
    MF_RETURN_IF_ERROR(segment->table->Write(
        segment->rows.Slice(offset, 1), computed->fields, computed->arena));
    if (!fields[mix_.label] || !has_classes()) return computed;
    const int64_t label = ClassOf(*computed);
    if (label >= 0 && label < class_count()) return computed;
    const std::string place = SourceLocation(row);
    return InvalidArgument(place, place.empty() ? "" : ": ", mix_.stage,
                           ": label ", label, " is not among the ",
                           class_count(), " classes, which count from 0");
  }

  void CopyOtherFields(const UnmixedRow& own, FieldPointers to,
                       Arena& arena) const {
    to[mix_.image] = to[mix_.label] = nullptr;
    for (size_t field = 0; field < to.size(); ++field) {
      if (to[field] != nullptr)
        std::memcpy(to[field], own.fields[field], layout().bytes(field));
    }
    MoveInto(arena, layout(), to, 1);
  }

  void WriteImage(const UnmixedRow& own, const UnmixedRow& partner,
                  std::byte* out, Arena& arena) const {
    const std::byte* const first = own.fields[mix_.image];
    const std::byte* const second = partner.fields[mix_.image];
    const DType dtype = layout().spec()[mix_.image].dtype;
    if (dtype != DType::kString)
      return MixImages(mix_.mixing, mix_.grid, dtype, first, second, out);
    *reinterpret_cast<std::string_view*>(out) =
        MakeMixedJob(mix_.mixing, Load<std::string_view>(first),
                     Load<std::string_view>(second), arena);
  }

  // Or else a number for each class.
  bool has_classes() const {
    return unmixed().spec()[mix_.label].shape.empty();
  }

  template <typename To>
  To LabelValue(const UnmixedRow& row, int64_t i) const {
    To value = 0;
    VisitNumeric(unmixed().spec()[mix_.label].dtype, [&]<typename T>(T) {
      value = Convert<To>(Load<T>(row.fields[mix_.label] + i * sizeof(T)));
    });
    return value;
  }
  int64_t ClassOf(const UnmixedRow& row) const {
    return LabelValue<int64_t>(row, 0);
  }

  void WriteLabel(const UnmixedRow& own, const UnmixedRow& partner,
                  std::byte* out) const {
    const std::span shares(reinterpret_cast<float*>(out), class_count());
    std::ranges::fill(shares,
                      static_cast<float>(mix_.label_smoothing /
                                         static_cast<double>(class_count())));
    const auto add = [&](const UnmixedRow& row, double weight) {
      const auto share =
          static_cast<float>(weight * (1 - mix_.label_smoothing));
      if (has_classes()) {
        shares[ClassOf(row)] += share;
        return;
      }
      for (int64_t i = 0; i < class_count(); ++i)
        shares[i] += share * LabelValue<float>(row, i);
    };
    add(own, mix_.label_weight);
    add(partner, 1 - mix_.label_weight);
  }

  const Block rows_;
  const BatchMix mix_;
  const std::shared_ptr<MemoryPool> pool_;
  mutable Mutex mutex_;
  mutable std::vector<UnmixedPtr> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

TablePtr MakeMixedTable(LayoutPtr mixed, Block rows, BatchMix mix,
                        std::shared_ptr<MemoryPool> pool) {
  return std::make_shared<MixedTable>(std::move(mixed), std::move(rows),
                                      std::move(mix), std::move(pool));
}

}  // namespace mirrorfeed::internal
