#include "runtime/src/graph/materialize.h"

#include <memory>

#include "mirrorfeed/status_macros.h"
#include "runtime/src/tables/failed_table.h"
#include "runtime/src/tables/memory_table.h"

namespace mirrorfeed::internal {

absl::Status Materialize(const Segment& elements, const Workload& workload,
                         const RunContext& context, Block& out) {
  const Layout& layout = elements.table->layout();
  MF_ASSIGN_OR_RETURN(const std::shared_ptr<Storage> storage,
                      Storage::Allocate(layout, elements.size()));
  if (HasStrings(layout.spec())) storage->source = elements.table;

  Fill fill(Fill::OnFailure::kFindAll);
  fill.Add(*elements.table, elements.rows, storage->fields, /*label=*/0);
  fill.Start(*context.executor, workload, storage->strings, context.stop);
  const auto failures = fill.Finish();
  MF_RETURN_IF_ERROR(context.CheckStop());

  const TablePtr table =
      MakeMemoryTable(elements.table->shared_layout(), storage);
  int64_t next = 0;
  for (const Fill::Failure& failure : failures) {
    out.Append({table, RowOrder::Run(next, failure.row - next)});
    out.Append(FailedElements(layout.spec(), 1, failure.error));
    next = failure.row + 1;
  }
  out.Append({table, RowOrder::Run(next, elements.size() - next)});
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
