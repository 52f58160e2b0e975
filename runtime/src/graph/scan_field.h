#ifndef MIRRORFEED_RUNTIME_SRC_GRAPH_SCAN_FIELD_H_
#define MIRRORFEED_RUNTIME_SRC_GRAPH_SCAN_FIELD_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// One element's value of a field. It lasts for one visit.
struct ScannedValue {
  std::string SourceLocation() const { return elements.SourceLocation(offset); }

  int64_t position;
  // If the element has failed, it has no `bytes`.
  const absl::Status& failure;
  DType dtype;
  const std::byte* bytes;
  // It is `offset` among these, which know their files.
  const Block& elements;
  int64_t offset;
};

// Visits a pass of `input`, whose count is known, and computes only that field.
// It ends at the first error of `visit`.
absl::Status ScanField(
    const Node& input, const std::string& field, RunContext& context,
    absl::FunctionRef<absl::Status(const ScannedValue&)> visit);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_GRAPH_SCAN_FIELD_H_
