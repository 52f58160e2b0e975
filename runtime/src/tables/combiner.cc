#include "runtime/src/tables/combiner.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/failed_table.h"

namespace mirrorfeed::internal {
namespace {

using Columns = std::vector<Combiner::Column>;

class CombinedTable final : public Table {
 public:
  CombinedTable(LayoutPtr layout, std::shared_ptr<const Columns> columns,
                std::vector<Segment> parts)
      : Table(std::move(layout)),
        columns_(std::move(columns)),
        parts_(std::move(parts)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    for (size_t part = 0; part < parts_.size(); ++part) {
      const auto own = OfPart<FieldPointers>(part, out);
      if (!WantsAny(own)) continue;
      MF_RETURN_IF_ERROR(
          parts_[part].table->Write(parts_[part].At(rows).rows, own, arena));
    }
    return absl::OkStatus();
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    if (!rows.is_run()) return nullptr;
    const Combiner::Column& column = (*columns_)[field];
    const Segment& part = parts_[column.part];
    return part.table->Peek(column.field, part.rows.Slice(rows[0], rows.count));
  }

  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const override {
    const Combiner::Column& column = (*columns_)[field];
    const Segment& part = parts_[column.part];
    return part.table->VisitLists(column.field, part.At(rows).rows, visit);
  }

  // A field that is left out might have other rows than the rest.
  bool can_split() const override {
    size_t fields = 0;
    for (const Segment& part : parts_) {
      if (!part.table->can_split()) return false;
      fields += part.table->layout().field_count();
    }
    return fields == columns_->size();
  }

  void Split(const RowOrder& rows, Block& out) const override {
    std::vector<Block> split(parts_.size());
    for (size_t part = 0; part < parts_.size(); ++part) {
      parts_[part].table->Split(parts_[part].At(rows).rows, split[part]);
    }
    Combiner(*columns_).Append(split, out);
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    std::vector<Block> compacted(parts_.size());
    for (size_t part = 0; part < parts_.size(); ++part) {
      MF_RETURN_IF_ERROR(parts_[part].table->Compact(parts_[part].At(rows).rows,
                                                     pool, compacted[part]));
    }
    Combiner(*columns_).Append(compacted, out);
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    for (size_t part = 0; part < parts_.size(); ++part) {
      const auto own = OfPart<FieldMask>(part, fields);
      if (std::ranges::count(own, true) == 0) continue;
      parts_[part].table->ListReads(parts_[part].At(rows).rows, own, list);
    }
  }

  void AddSiblings(FieldMask& fields) const override {
    for (size_t part = 0; part < parts_.size(); ++part) {
      auto own = OfPart<FieldMask>(part, fields);
      parts_[part].table->AddSiblings(own);
      for (size_t field = 0; field < fields.size(); ++field) {
        const Combiner::Column& column = (*columns_)[field];
        if (column.part == part) fields[field] = own[column.field];
      }
    }
  }

  std::string SourceLocation(int64_t row) const override {
    std::string places;
    for (const Segment& part : parts_) {
      const std::string place = part.table->SourceLocation(part.rows[row]);
      // An evaluated field has the place of the others.
      if (places.ends_with(place)) continue;
      places += (places.empty() ? "" : " and ") + place;
    }
    return places;
  }

 private:
  // From an entry for each of this table's fields to one for each of a part's.
  template <typename Result, typename Entries>
  Result OfPart(size_t part, const Entries& entries) const {
    Result own(parts_[part].table->layout().field_count());
    for (size_t field = 0; field < entries.size(); ++field) {
      const Combiner::Column& column = (*columns_)[field];
      if (column.part == part) own[column.field] = entries[field];
    }
    return own;
  }

  std::shared_ptr<const Columns> columns_;
  std::vector<Segment> parts_;
};

}  // namespace

Combiner Combiner::OfAllFields(std::span<const size_t> field_counts) {
  Columns columns;
  for (size_t part = 0; part < field_counts.size(); ++part) {
    for (size_t field = 0; field < field_counts[part]; ++field)
      columns.push_back({part, field});
  }
  return Combiner(std::move(columns));
}

void Combiner::Append(std::span<const Block> parts, Block& out) {
  for (int64_t first = 0, count = 0; first < parts[0].size(); first += count) {
    // As far as no part changes its segment.
    count = kUnbounded;
    for (const Block& part : parts) {
      const auto [segment, offset] = part.Locate(first);
      count = std::min(count, segment->size() - offset);
    }
    std::vector<Segment> segments;
    absl::Status failure;
    for (const Block& part : parts) {
      const auto [segment, offset] = part.Locate(first);
      segments.push_back(segment->With(segment->rows.Slice(offset, count)));
      failure.Update(FailureOf(*segment->table));
    }
    const LayoutPtr& layout = LayoutFor(segments);
    if (failure.ok()) {
      out.Append({std::make_shared<CombinedTable>(layout, columns_,
                                                  std::move(segments)),
                  RowOrder::Run(0, count)});
    } else {
      out.Append(FailedElements(layout->spec(), count, failure));
    }
  }
}

std::function<Block(const Block&)> MakeFieldReorderer(const ElementSpec& from,
                                                      const ElementSpec& to) {
  if (std::ranges::equal(from, to, {}, &FieldSpec::name, &FieldSpec::name))
    return nullptr;
  Columns columns;
  for (const FieldSpec& field : to)
    columns.push_back({0, *FindField(from, field.name)});
  return
      [combiner = Combiner(std::move(columns))](const Block& elements) mutable {
        Block arranged;
        combiner.Append(std::span(&elements, 1), arranged);
        return arranged;
      };
}

const LayoutPtr& Combiner::LayoutFor(std::span<const Segment> parts) {
  const auto layout_of = [](const Segment& part) -> const LayoutPtr& {
    return part.table->shared_layout();
  };
  if (std::ranges::equal(last_layouts_, parts, {}, {}, layout_of))
    return last_combined_;
  last_layouts_.clear();
  for (const Segment& part : parts) last_layouts_.push_back(layout_of(part));
  ElementSpec spec;
  for (const Column& column : *columns_)
    spec.push_back(last_layouts_[column.part]->spec()[column.field]);
  return last_combined_ = Layout::Make(std::move(spec));
}

}  // namespace mirrorfeed::internal
