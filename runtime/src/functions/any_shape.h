#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_ANY_SHAPE_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_ANY_SHAPE_H_

#include "absl/status/statusor.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::internal {

// As `bind(input)`, but the result also runs on fields that are dynamic or
// ragged. So a function is written for known shapes alone.
absl::StatusOr<Binding> BindAnyShape(const Binder& bind,
                                     const ElementSpec& input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_ANY_SHAPE_H_
