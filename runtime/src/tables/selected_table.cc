#include "runtime/src/tables/selected_table.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

class SelectedTable final : public Table {
 public:
  SelectedTable(std::vector<size_t> fields, TablePtr input)
      : Table(Layout::Make(Selected(fields, input->layout().spec()))),
        fields_(std::move(fields)),
        input_(std::move(input)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    return input_->Write(rows, Spread<FieldPointers>(out), arena);
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    return input_->Peek(fields_[field], rows);
  }

  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const override {
    return input_->VisitLists(fields_[field], rows, visit);
  }

  // The fields that are left out are split too.
  bool can_split() const override {
    return input_->can_split() && SharedFirstDim(input_->layout().spec()).ok();
  }

  void Split(const RowOrder& rows, Block& out) const override {
    Block whole;
    input_->Split(rows, whole);
    AppendSelected(whole, out);
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    Block whole;
    MF_RETURN_IF_ERROR(input_->Compact(rows, pool, whole));
    AppendSelected(whole, out);
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    input_->ListReads(rows, Spread<FieldMask>(fields), list);
  }

  void AddSiblings(FieldMask& fields) const override {
    auto all = Spread<FieldMask>(fields);
    input_->AddSiblings(all);
    for (size_t field = 0; field < fields.size(); ++field)
      fields[field] = all[fields_[field]];
  }

  std::string SourceLocation(int64_t row) const override {
    return input_->SourceLocation(row);
  }
  const Table& origin() const override { return input_->origin(); }

 private:
  // To an entry for each of the input's fields.
  template <typename Result, typename Entries>
  Result Spread(const Entries& entries) const {
    Result all(input_->layout().field_count());
    for (size_t field = 0; field < entries.size(); ++field)
      all[fields_[field]] = entries[field];
    return all;
  }

  void AppendSelected(const Block& whole, Block& out) const {
    out.AppendThrough(whole, [this](const TablePtr& table) {
      return MakeSelectedTable(fields_, table);
    });
  }

  std::vector<size_t> fields_;
  TablePtr input_;
};

}  // namespace

TablePtr MakeSelectedTable(std::vector<size_t> fields, TablePtr input) {
  if (absl::Status failure = FailureOf(*input); !failure.ok()) {
    return FailedElements(Selected(fields, input->layout().spec()), 0,
                          std::move(failure))
        .table;
  }
  return std::make_shared<SelectedTable>(std::move(fields), std::move(input));
}

}  // namespace mirrorfeed::internal
