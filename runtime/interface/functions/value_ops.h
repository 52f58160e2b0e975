#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_VALUE_OPS_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_VALUE_OPS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed::internal {

// Applies `ops` in turn to `count` values. Between them, values stay in the
// first-level cache.
void ApplyOps(std::span<const OwnedOp> ops, const std::byte* in, int64_t count,
              std::byte* out, MemoryPool& pool);

// Applies `ops` to each value of `field`. With none it leaves the bytes alone.
Binding BindOps(const FieldSpec& field, std::vector<OwnedOp> ops);

// Turns each value of `field` into one of `dtype`, whatever its shape. `loop`
// gets the values of whole elements.
using ValueLoop =
    std::function<void(const std::byte* in, int64_t count, std::byte* out)>;
Binding BindValueLoop(const FieldSpec& field, DType dtype, ValueLoop loop);

// One function that does what two do, which both map values.
Function FuseValueMaps(std::shared_ptr<const FunctionDef> first,
                       std::shared_ptr<const FunctionDef> second);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_VALUE_OPS_H_
