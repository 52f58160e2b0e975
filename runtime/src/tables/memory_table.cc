#include "runtime/src/tables/memory_table.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "io/interface/read_list.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/src/tables/gather_stored.h"

namespace mirrorfeed::internal {
namespace {

// Row numbers worked out at a time.
constexpr int64_t kRowsAtATime = 1024;
// Runs shorter than this are cheaper to list row by row.
constexpr int64_t kShortestRun = 32;

class MemoryTable final : public Table {
 public:
  MemoryTable(LayoutPtr layout, std::vector<const std::byte*> fields,
              std::shared_ptr<const void> owner, Lifetime lifetime,
              const Block* originals = nullptr)
      : Table(std::move(layout)),
        fields_(std::move(fields)),
        owner_(std::move(owner)),
        lifetime_(lifetime),
        originals_(originals) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& /*arena*/) const override {
    if (rows.is_run() && PrefetchScope::WithCopies() == nullptr) {
      CopyRun(rows[0], rows.count, out);
    } else {
      Gather(rows, out);
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    for (size_t field = 0; field < fields.size(); ++field) {
      if (!fields[field] || lifetime_ != Lifetime::kLasting) continue;
      const MappedFilePtr file = MappedFile::At(fields_[field]);
      if (file == nullptr) continue;
      const int64_t together = rows.is_run() ? rows.count : 1;
      for (int64_t i = 0; i < rows.count; i += together)
        list.Add(*file, Rows(field)[rows[i]], together * layout().bytes(field));
    }
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    if (!rows.is_run()) return nullptr;
    const std::byte* const first = Rows(field)[rows[0]];
    const auto address = reinterpret_cast<uintptr_t>(first);
    if (address % alignof(std::max_align_t) == 0) return first;
    const FieldSpec& spec = layout().spec()[field];
    const int64_t alignment = HoldsDynamicTensors(spec.shape)
                                  ? int64_t{alignof(DynamicTensor)}
                                  : DTypeSize(spec.dtype);
    return address % alignment == 0 ? first : nullptr;
  }

  bool can_split() const override { return !layout().is_dynamic(); }

  void Split(const RowOrder& rows, Block& out) const override {
    std::call_once(made_inner_, [this] {
      inner_ = MakeMemoryTable(Layout::Make(RowSpec(layout().spec())), fields_,
                               owner_, lifetime_);
    });
    const int64_t length = layout().spec()[0].shape[0];
    if (rows.is_run()) {
      out.Append(
          {inner_, RowOrder::Run(rows[0] * length, rows.count * length)});
    } else if (length >= kShortestRun) {
      for (int64_t i = 0; i < rows.count; ++i) {
        out.Append({inner_, RowOrder::Run(rows[i] * length, length)});
      }
    } else {
      std::vector<int64_t> list(rows.count * length);
      for (int64_t i = 0; i < rows.count; ++i) {
        int64_t* const run = list.data() + i * length;
        std::iota(run, run + length, rows[i] * length);
      }
      out.Append(Segment::List(inner_, std::move(list)));
    }
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    if (lifetime_ == Lifetime::kLasting) return Table::Compact(rows, pool, out);
    MF_ASSIGN_OR_RETURN(const std::shared_ptr<Storage> copy,
                        Storage::Allocate(layout(), rows.count, pool));
    Gather(rows, copy->fields);
    MoveInto(copy->arena, layout(), copy->fields, rows.count);
    out.Append(
        {MakeMemoryTable(shared_layout(), copy), RowOrder::Run(0, rows.count)});
    return absl::OkStatus();
  }

  std::string SourceLocation(int64_t row) const override {
    return originals_ != nullptr && row < originals_->size()
               ? originals_->SourceLocation(row)
               : "";
  }

 private:
  StridedRows Rows(size_t field) const {
    return {fields_[field], layout().bytes(field), layout().bytes(field)};
  }

  void CopyRun(int64_t first, int64_t count, Outputs out) const {
    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] == nullptr) continue;
      std::memcpy(out[field], Rows(field)[first],
                  count * layout().bytes(field));
    }
  }

  void Gather(const RowOrder& rows, Outputs out) const {
    std::array<int64_t, kRowsAtATime> numbers;
    for (int64_t first = 0; first < rows.count; first += kRowsAtATime) {
      const int64_t count = std::min(kRowsAtATime, rows.count - first);
      rows.Slice(first, count).Expand(numbers.data());
      for (size_t field = 0; field < out.size(); ++field) {
        if (out[field] == nullptr) continue;
        GatherStoredRows(Rows(field), std::span(numbers).first(count),
                         out[field] + first * layout().bytes(field));
      }
    }
  }

  std::vector<const std::byte*> fields_;
  std::shared_ptr<const void> owner_;
  Lifetime lifetime_;
  const Block* originals_;  // Null, or in `owner_`.
  // The same memory, seen as the rows of these elements.
  mutable TablePtr inner_;
  mutable std::once_flag made_inner_;
};

}  // namespace

TablePtr MakeMemoryTable(LayoutPtr layout, std::vector<const std::byte*> fields,
                         std::shared_ptr<const void> owner, Lifetime lifetime) {
  return std::make_shared<MemoryTable>(std::move(layout), std::move(fields),
                                       std::move(owner), lifetime);
}

absl::StatusOr<std::shared_ptr<Storage>> Storage::Allocate(const Layout& layout,
                                                           int64_t count,
                                                           MemoryPool& pool) {
  auto storage = std::make_shared<Storage>(pool);
  for (size_t field = 0; field < layout.field_count(); ++field) {
    MF_ASSIGN_OR_RETURN(Buffer buffer, pool.Allocate(SaturatingMultiply(
                                           count, layout.bytes(field))));
    storage->fields.push_back(buffer.data());
    storage->buffers.push_back(std::move(buffer));
  }
  return storage;
}

TablePtr MakeMemoryTable(LayoutPtr layout,
                         const std::shared_ptr<Storage>& storage,
                         Lifetime lifetime) {
  return std::make_shared<MemoryTable>(
      std::move(layout),
      std::vector<const std::byte*>(storage->fields.begin(),
                                    storage->fields.end()),
      storage, lifetime, &storage->originals);
}

}  // namespace mirrorfeed::internal
