#include "runtime/interface/graph/evaluate.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/fill.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/tables/combiner.h"
#include "runtime/src/tables/memory_table.h"
#include "runtime/src/tables/padded_table.h"

namespace mirrorfeed::internal {
namespace {

// Neighbouring elements of one layout, and the room for some of their fields.
struct LayoutGroup {
  Block elements;
  FieldMask stored;
  LayoutPtr stored_layout;  // Null if no field is.
  std::shared_ptr<Storage> storage;

  const Layout& layout() const {
    return elements.segments()[0].table->layout();
  }
};

std::vector<LayoutGroup> GroupByLayout(const Block& elements) {
  std::vector<LayoutGroup> groups;
  for (const Segment& segment : elements.segments()) {
    if (groups.empty() || groups.back().layout() != segment.table->layout())
      groups.emplace_back();
    groups.back().elements.Append(segment);
  }
  return groups;
}

absl::Status SetAsideRoom(absl::FunctionRef<bool(const FieldSpec&)> wanted,
                          MemoryPool& pool, LayoutGroup& group) {
  const ElementSpec& all = group.layout().spec();
  for (const FieldSpec& field : all) group.stored.push_back(wanted(field));
  if (std::ranges::count(group.stored, true) == 0) return absl::OkStatus();
  for (const Segment& segment : group.elements.segments())
    segment.table->AddSiblings(group.stored);

  ElementSpec spec;
  for (size_t field = 0; field < all.size(); ++field) {
    if (group.stored[field]) spec.push_back(all[field]);
  }
  group.stored_layout =
      spec.size() == all.size()
          ? group.elements.segments()[0].table->shared_layout()
          : Layout::Make(std::move(spec));
  MF_ASSIGN_OR_RETURN(
      group.storage,
      Storage::Allocate(*group.stored_layout, group.elements.size(), pool));
  return absl::OkStatus();
}

// A write's label is the position of its first element.
void AddWrites(const LayoutGroup& group, int64_t position, Fill& fill) {
  FieldPointers out;
  auto next = group.storage->fields.begin();
  for (const bool is_stored : group.stored)
    out.push_back(is_stored ? *next++ : nullptr);
  const bool is_indirect = IsIndirect(group.stored_layout->spec());
  for (const Segment& segment : group.elements.segments()) {
    fill.Add(*segment.table, segment.rows, out, position);
    if (is_indirect) group.storage->sources.push_back(segment.table);
    out = group.layout().Advanced(out, segment.size());
    position += segment.size();
  }
}

void AppendEvaluated(const LayoutGroup& group, Block& out) {
  if (group.storage == nullptr) return out.Append(group.elements);
  const Segment stored = {MakeMemoryTable(group.stored_layout, group.storage),
                          RowOrder::Run(0, group.elements.size())};
  if (group.stored_layout->field_count() == group.stored.size())
    return out.Append(stored);

  std::vector<Combiner::Column> columns;
  for (size_t field = 0, next = 0; field < group.stored.size(); ++field) {
    columns.push_back(group.stored[field] ? Combiner::Column{1, next++}
                                          : Combiner::Column{0, field});
  }
  std::array<Block, 2> parts = {group.elements};
  parts[1].Append(stored);
  Combiner(std::move(columns)).Append(parts, out);
}

Block WithFailures(const Block& elements,
                   std::span<const Fill::Failure> failures) {
  Block out;
  for (const Fill::Failure& failure : failures) {
    const int64_t position = failure.label + failure.row;
    out.Append(elements, out.size(), position - out.size());
    out.Append(FailedElements(
        elements.Locate(position).segment->table->layout().spec(), 1,
        failure.error));
  }
  out.Append(elements, out.size(), elements.size() - out.size());
  return out;
}

// Appends each run of elements with equal shapes as a segment.
void AppendResolved(const Segment& elements, Block& out) {
  ElementSpec spec = elements.table->layout().spec();
  std::vector<FieldDims> fields;
  for (size_t field = 0; field < spec.size(); ++field)
    fields.emplace_back(elements, field);

  for (int64_t first = 0, end = 0; first < elements.size(); first = end) {
    const auto stays = [&](const FieldDims& dims) {
      return std::ranges::equal(dims[first], dims[end]);
    };
    while (end < elements.size() && std::ranges::all_of(fields, stays)) ++end;
    for (size_t field = 0; field < spec.size(); ++field)
      spec[field].shape = Shape(fields[field][first]);
    out.Append({MakePaddedTable(Layout::Make(spec), nullptr, elements.table),
                elements.rows.Slice(first, end - first), elements.list_owner});
  }
}

}  // namespace

absl::StatusOr<Block> Evaluate(const Block& elements,
                               absl::FunctionRef<bool(const FieldSpec&)> wanted,
                               const Workload& workload, RunContext& context) {
  std::vector<LayoutGroup> groups = GroupByLayout(elements);
  const auto arena = std::make_shared<Arena>(*context.memory);
  Fill fill(Fill::OnFailure::kFindAll);
  int64_t position = 0;
  for (LayoutGroup& group : groups) {
    MF_RETURN_IF_ERROR(SetAsideRoom(wanted, *context.memory, group));
    if (group.storage != nullptr) {
      group.storage->sources.push_back(arena);
      AddWrites(group, position, fill);
      context.bytes_made +=
          group.elements.size() * group.stored_layout->total_bytes();
    }
    position += group.elements.size();
  }
  fill.Start(*context.executor, workload, *arena, context.stop);
  const auto failures = fill.Finish();
  MF_RETURN_IF_ERROR(context.CheckStop());
  context.bytes_made += arena->used();

  Block evaluated;
  for (const LayoutGroup& group : groups) AppendEvaluated(group, evaluated);
  if (failures.empty()) return evaluated;
  return WithFailures(evaluated, failures);
}

absl::StatusOr<Block> Materialize(const Block& elements,
                                  const Workload& workload,
                                  RunContext& context) {
  return Evaluate(
      elements, [](const FieldSpec&) { return true; }, workload, context);
}

absl::StatusOr<Block> EvaluateShapes(const Block& elements,
                                     const Workload& workload,
                                     RunContext& context) {
  if (!elements.is_dynamic()) return elements;
  return Evaluate(
      elements, [](const FieldSpec& field) { return IsDynamic(field.shape); },
      workload, context);
}

absl::StatusOr<Block> ResolveShapes(const Block& elements,
                                    const Workload& workload,
                                    RunContext& context) {
  MF_ASSIGN_OR_RETURN(const Block evaluated,
                      EvaluateShapes(elements, workload, context));
  Block resolved;
  for (const Segment& segment : evaluated.segments()) {
    if (segment.table->layout().is_dynamic()) {
      AppendResolved(segment, resolved);
    } else {
      resolved.Append(segment);
    }
  }
  return resolved;
}

absl::StatusOr<Block> MakeSplittable(const Block& inputs,
                                     const Workload& workload,
                                     RunContext& context) {
  MF_ASSIGN_OR_RETURN(Block resolved, ResolveShapes(inputs, workload, context));
  const auto is_ready = [](const Segment& segment) {
    return segment.table->can_split() || !FailureOf(*segment.table).ok();
  };
  Block whole;
  for (const Segment& segment : resolved.segments()) {
    if (!is_ready(segment)) whole.Append(segment);
  }
  if (whole.size() == 0) return resolved;
  MF_ASSIGN_OR_RETURN(const Block computed,
                      Materialize(whole, workload, context));
  Block ready;
  for (int64_t next = 0; const Segment& segment : resolved.segments()) {
    if (is_ready(segment)) {
      ready.Append(segment);
    } else {
      ready.Append(computed, std::exchange(next, next + segment.size()),
                   segment.size());
    }
  }
  return ready;
}

}  // namespace mirrorfeed::internal
