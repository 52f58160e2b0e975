// What follows from the specs of elements.

#ifndef MIRRORFEED_RUNTIME_TABLES_SPECS_H_
#define MIRRORFEED_RUNTIME_TABLES_SPECS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// The spec of `rows` elements stacked, and that of one row of an element.
ElementSpec StackedSpec(ElementSpec spec, int64_t rows);
ElementSpec RowSpec(ElementSpec spec);
// As StackedSpec, but an unknown first dimension becomes ragged. Refuses any
// other unknown one.
absl::StatusOr<ElementSpec> RaggedSpec(ElementSpec spec, int64_t rows);

// The first dimension that all fields share, which may be kUnknownDim.
absl::StatusOr<int64_t> SharedFirstDim(const ElementSpec& spec);

// Whether no dimension is kUnknownDim.
bool IsKnown(const ElementSpec& spec);
bool HasRagged(const ElementSpec& spec);
// Whether its bytes point to others: whether it has strings or dynamic tensors.
bool IsIndirect(const ElementSpec& spec);

// What describes both, in the order of `first`. They must have the same fields,
// dtypes and ranks; a dimension in which they differ becomes unknown.
absl::StatusOr<ElementSpec> CommonSpec(const ElementSpec& first,
                                       const ElementSpec& second);

// Refuses a spec with no fields, a repeated name or a size past 2^63 bytes.
absl::Status ValidateSpec(const ElementSpec& spec);
// For one that a user wrote: also refuses a dimension below kUnknownDim.
absl::Status ValidateDeclaredSpec(const ElementSpec& spec);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_SPECS_H_
