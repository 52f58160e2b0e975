#include "runtime/src/graph/scan_field.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/tables/failed_table.h"

namespace mirrorfeed::internal {

absl::Status ScanField(
    const Node& input, const std::string& field, RunContext& context,
    absl::FunctionRef<absl::Status(const ScannedValue&)> visit) {
  const Properties& properties = input.properties();
  MF_ASSIGN_OR_RETURN(const size_t column, FindField(properties.spec, field));
  const DType dtype = properties.spec[column].dtype;
  const auto is_wanted = [&](const Table& /*table*/, const FieldSpec& each) {
    return each.name == field;
  };
  const std::unique_ptr<Cursor> cursor = input.MakeCursor(context);
  cursor->Open();
  // Few at a time, since the field may come with a whole record.
  constexpr int64_t kElementsAtATime = 1024;
  for (int64_t first = 0; first < properties.cardinality;
       first += kElementsAtATime) {
    Block elements;
    MF_RETURN_IF_ERROR(cursor->Advance(kElementsAtATime, &elements).status);
    MF_ASSIGN_OR_RETURN(
        const Block evaluated,
        Evaluate(elements, is_wanted, properties.workload, context));
    for (int64_t done = 0; const Segment& segment : evaluated.segments()) {
      const absl::Status failure = FailureOf(*segment.table);
      const std::byte* const values = segment.table->Peek(column, segment.rows);
      const int64_t bytes =
          failure.ok() ? segment.table->layout().bytes(column) : 0;
      for (int64_t i = 0; i < segment.size(); ++i, ++done)
        MF_RETURN_IF_ERROR(visit({first + done, failure, dtype,
                                  values + i * bytes, elements, done}));
    }
  }
  return context.files->CheckMapped();
}

}  // namespace mirrorfeed::internal
