#include "runtime/interface/graph/evaluate.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/fill.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/tables/combiner.h"
#include "runtime/src/tables/memory_table.h"
#include "runtime/src/tables/padded_table.h"

namespace mirrorfeed::internal {

// Neighbouring elements of one layout, and the room for some of their fields.
struct Evaluation::Group {
  const Layout& layout() const {
    return elements.segments()[0].table->layout();
  }

  absl::Status Allocate(MemoryPool& pool) {
    if (std::ranges::count(stored, true) == 0) return absl::OkStatus();
    for (const Segment& segment : elements.segments())
      segment.table->AddSiblings(stored);
    const ElementSpec& all = layout().spec();
    ElementSpec spec;
    for (size_t field = 0; field < all.size(); ++field) {
      if (stored[field]) spec.push_back(all[field]);
    }
    stored_layout = spec.size() == all.size()
                        ? elements.segments()[0].table->shared_layout()
                        : Layout::Make(std::move(spec));
    MF_ASSIGN_OR_RETURN(
        storage, Storage::Allocate(*stored_layout, elements.size(), pool));
    return absl::OkStatus();
  }

  // A write's label is the position of its first element.
  void AddWrites(int64_t position, Fill& fill) const {
    FieldPointers out;
    auto next = storage->fields.begin();
    for (const bool is_stored : stored)
      out.push_back(is_stored ? *next++ : nullptr);
    if (IsIndirect(stored_layout->spec())) storage->originals = elements;
    for (const Segment& segment : elements.segments()) {
      fill.Add(*segment.table, segment.rows, out, position);
      out = layout().Advanced(out, segment.size());
      position += segment.size();
    }
  }

  void AppendResults(Block& out) const {
    if (storage == nullptr) return out.Append(elements);
    const Segment results = {MakeMemoryTable(stored_layout, storage),
                             RowOrder::Run(0, elements.size())};
    if (stored_layout->field_count() == stored.size())
      return out.Append(results);

    std::vector<Combiner::Column> columns;
    for (size_t field = 0, next = 0; field < stored.size(); ++field) {
      columns.push_back(stored[field] ? Combiner::Column{1, next++}
                                      : Combiner::Column{0, field});
    }
    std::array<Block, 2> parts = {elements};
    parts[1].Append(results);
    Combiner(std::move(columns)).Append(parts, out);
  }

  FieldMask stored;
  Block elements = {};
  // Both are null if no field is stored.
  LayoutPtr stored_layout = nullptr;
  std::shared_ptr<Storage> storage = nullptr;
};

namespace {

FieldMask SelectedFields(const Table& table, const FieldSelector& selector) {
  const bool has_failed = !FailureOf(table).ok();
  FieldMask fields;
  for (const FieldSpec& field : table.layout().spec())
    fields.push_back(!has_failed && selector(table, field));
  return fields;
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

bool AllFields(const Table& /*table*/, const FieldSpec& /*field*/) {
  return true;
}

bool DynamicFields(const Table& /*table*/, const FieldSpec& field) {
  return IsDynamic(field.shape);
}

bool FieldsToSplit(const Table& table, const FieldSpec& field) {
  return table.layout().is_dynamic() ? IsDynamic(field.shape)
                                     : !table.can_split();
}

Evaluation::Evaluation(RunContext& context)
    : context_(context), arena_(std::make_shared<Arena>(*context.memory)) {}

Evaluation::~Evaluation() = default;

absl::StatusOr<std::unique_ptr<Evaluation>> Evaluation::Start(
    const Block& elements, const FieldSelector& selector,
    const Workload& workload, RunContext& context, Priority priority) {
  std::unique_ptr<Evaluation> made(new Evaluation(context));
  std::vector<Group>& groups = made->groups_;
  for (const Segment& segment : elements.segments()) {
    FieldMask selected = SelectedFields(*segment.table, selector);
    if (groups.empty() || groups.back().stored != selected ||
        groups.back().layout() != segment.table->layout())
      groups.push_back({std::move(selected)});
    groups.back().elements.Append(segment);
  }
  for (int64_t position = 0; Group & group : groups) {
    MF_RETURN_IF_ERROR(group.Allocate(*context.memory));
    if (group.storage != nullptr) {
      group.storage->sources.push_back(made->arena_);
      group.AddWrites(position, made->fill_);
      made->bytes_ +=
          group.elements.size() * group.stored_layout->total_bytes();
    }
    position += group.elements.size();
  }
  // Its elements may be far larger than earlier ones. What may not be needed
  // must leave the memory to what is.
  const int64_t min_room =
      priority == Priority::kSpeculative ? context.memory->room() / 4 * 3 : 0;
  made->job_ = made->fill_.Start(*context.executor, *made->arena_,
                                 {.workload = workload,
                                  .stop = context.stop,
                                  .priority = priority,
                                  .min_room = min_room,
                                  .reads = context.reads.get()});
  made->is_shared_ = !workload.in_order && made->job_->tasks() > 1;
  return made;
}

absl::StatusOr<Block> Evaluation::Finish() {
  if (is_shared_ && !job_->done()) {
    const SharedWorkTimer helping;
    job_->Finish();
  }
  const auto failures = fill_.Finish();
  MF_RETURN_IF_ERROR(context_.CheckStop());
  bytes_ += arena_->used();
  for (const Fill::Failure& failure : failures) {
    if (IsFatal(failure.error)) fatal_failure_.Update(failure.error);
  }
  Block evaluated;
  for (const Group& group : groups_) group.AppendResults(evaluated);
  if (failures.empty()) return evaluated;
  return WithFailures(evaluated, failures);
}

absl::StatusOr<Block> Evaluate(const Block& elements,
                               const FieldSelector& selector,
                               const Workload& workload, RunContext& context) {
  MF_ASSIGN_OR_RETURN(const auto evaluation,
                      Evaluation::Start(elements, selector, workload, context));
  absl::StatusOr<Block> evaluated = evaluation->Finish();
  context.bytes_made += evaluation->bytes();
  return evaluated;
}

Block ResolveShapes(const Block& evaluated) {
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

absl::StatusOr<Block> MakeSplittable(const Block& evaluated,
                                     const Workload& workload,
                                     RunContext& context) {
  Block resolved = ResolveShapes(evaluated);
  const auto is_ready = [](const Segment& segment) {
    return segment.table->can_split() || !FailureOf(*segment.table).ok();
  };
  Block whole;
  for (const Segment& segment : resolved.segments()) {
    if (!is_ready(segment)) whole.Append(segment);
  }
  if (whole.size() == 0) return resolved;
  MF_ASSIGN_OR_RETURN(const Block computed,
                      Evaluate(whole, AllFields, workload, context));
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
