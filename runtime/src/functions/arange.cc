#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<Binding> BindArange(const FieldSpec& field) {
  if (!IsInteger(field.dtype) || !field.shape.empty()) {
    return InvalidArgument("field ", field, " is not an integer scalar");
  }
  return Binding{
      .output = {{field.name, DType::kInt64, {kUnknownDim}}},
      .run = [field](const Call& call) {
        std::vector<int64_t> counts(call.count);
        ApplyOp({.from = field.dtype, .to = DType::kInt64}, call.in[0],
                call.count, reinterpret_cast<std::byte*>(counts.data()));
        DynamicTensor* out = AsDynamicTensors(call.out[0]);
        for (const int64_t count : counts) {
          if (count < 0)
            return InvalidArgument("field '", field.name, "' holds ", count,
                                   ", which is no count");
          *out =
              DynamicTensor::Make(DType::kInt64, std::array{count}, call.arena);
          auto* const values = reinterpret_cast<int64_t*>(out++->bytes());
          std::iota(values, values + count, int64_t{0});
        }
        return absl::OkStatus();
      }};
}

}  // namespace

Function Arange() { return PerField("arange", BindArange); }

}  // namespace mirrorfeed::internal
