#ifndef MIRRORFEED_RUNTIME_TABLES_FAILED_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_FAILED_TABLE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "mirrorfeed/element.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// `count` elements that give `error` when they are written. A failure that is
// found early travels like this, so that it shows exactly where it would have
// if it had been found late: at the step that needs the element, if any does.
Segment FailedElements(ElementSpec spec, int64_t count, absl::Status error);

// The error of such elements, and OK for any other table.
absl::Status FailureOf(const Table& table);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_FAILED_TABLE_H_
