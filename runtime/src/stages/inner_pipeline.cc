#include "runtime/interface/stages/inner_pipeline.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/access.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {

absl::StatusOr<Block> PrepareOuter(const Block& evaluated,
                                   RunContext& context) {
  if (!evaluated.is_dynamic()) return evaluated;
  return Evaluate(ResolveShapes(evaluated), AllFields, {}, context);
}

absl::StatusOr<NodePtr> BuildInner(const InnerPipeline& make,
                                   const Segment& element,
                                   const PhiloxStream& seeds) {
  const Table& table = *element.table;
  MF_RETURN_IF_ERROR(FailureOf(table));
  std::vector<const std::byte*> fields(table.layout().field_count());
  for (size_t field = 0; field < fields.size(); ++field)
    fields[field] = table.Peek(field, element.rows);
  const SeedScope scope(seeds);
  return Annotate(
      "its inner pipeline", CatchExceptions([&]() -> absl::StatusOr<NodePtr> {
        return make(Access::Make<ElementView>(table.layout().spec(),
                                              fields.data(), std::nullopt))
            .node();
      }));
}

absl::StatusOr<NodePtr> BuildFirstInner(const InnerPipeline& make,
                                        const Node& outer) {
  if (outer.properties().has_side_effects) {
    return InvalidArgument(
        "its input runs stateful code, so it needs an `example` of its inner "
        "datasets");
  }
  Executor executor(1);
  RunContext context = {.executor = &executor};
  const std::unique_ptr<Cursor> cursor = outer.MakeCursor(context);
  cursor->Open();
  Block first;
  MF_RETURN_IF_ERROR(cursor->Advance(1, &first).status);
  if (first.size() == 0)
    return InvalidArgument(
        "its input is empty, so it needs an `example` of its inner datasets");
  MF_ASSIGN_OR_RETURN(
      first, Evaluate(first, AllFields, outer.properties().workload, context));
  MF_ASSIGN_OR_RETURN(first, PrepareOuter(first, context));
  return BuildInner(make, first.segments()[0], {});
}

bool DrawsSeeds(const Node& node) {
  return FindNode(node, [](const Node& each) {
           return each.stage()->drawn_seed().has_value();
         }) != nullptr;
}

}  // namespace mirrorfeed::internal
