#include "runtime/interface/tables/batch_table.h"

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

class BatchTable final : public Table {
 public:
  BatchTable(LayoutPtr layout, Block members, std::vector<int64_t> share_ends)
      : Table(std::move(layout)),
        members_(std::move(members)),
        share_ends_(std::move(share_ends)),
        batch_size_(this->layout().spec()[0].shape[0]) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    absl::Status status;
    int64_t written = 0;
    ForEachPart(rows, [&](const Segment& segment, const RowOrder& part) {
      if (!status.ok()) return;
      const Table& table = *segment.table;
      status = table.Write(part, table.layout().Advanced(out, written), arena);
      written += part.count;
    });
    return status;
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    if (!rows.is_run() || batch_size_ == 0) return nullptr;
    const auto [segment, offset] = members_.Locate(rows[0] * batch_size_);
    const int64_t count = rows.count * batch_size_;
    if (offset + count > segment->size()) return nullptr;
    return segment->table->Peek(field, segment->rows.Slice(offset, count));
  }

  std::span<const int64_t> share_ends() const override { return share_ends_; }

  bool can_split() const override { return true; }

  void Split(const RowOrder& rows, Block& out) const override {
    ForEachPart(rows, [&](const Segment& segment, const RowOrder& part) {
      out.Append(segment.With(part));
    });
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    Block members;
    Split(rows, members);
    Block compacted;
    MF_RETURN_IF_ERROR(compacted.AppendCompacted(members, pool));
    out.Append(
        {MakeBatchTable(shared_layout(), std::move(compacted), share_ends_),
         RowOrder::Run(0, rows.count)});
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    ForEachPart(rows, [&](const Segment& segment, const RowOrder& part) {
      segment.table->ListReads(part, fields, list);
    });
  }

  void AddSiblings(FieldMask& fields) const override {
    for (const Segment& segment : members_.segments())
      segment.table->AddSiblings(fields);
  }

 private:
  // Visits the members of the batches at `rows`.
  template <typename Visitor>
  void ForEachPart(const RowOrder& rows, Visitor visit) const {
    const int64_t together = rows.is_run() ? rows.count : 1;
    for (int64_t i = 0; i < rows.count; i += together) {
      members_.ForEachPart(rows[i] * batch_size_, together * batch_size_,
                           visit);
    }
  }

  Block members_;
  std::vector<int64_t> share_ends_;
  int64_t batch_size_;
};

}  // namespace

TablePtr MakeBatchTable(LayoutPtr layout, Block members,
                        std::vector<int64_t> share_ends) {
  return std::make_shared<BatchTable>(std::move(layout), std::move(members),
                                      std::move(share_ends));
}

}  // namespace mirrorfeed::internal
