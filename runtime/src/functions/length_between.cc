#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed {
namespace internal {
namespace {

int64_t LengthOfElement(const Shape& shape, const std::byte* field, int64_t i) {
  if (shape.empty())
    return std::ssize(reinterpret_cast<const std::string_view*>(field)[i]);
  return shape[0] != kUnknownDim ? shape[0]
                                 : AsDynamicTensors(field)[i].dims()[0];
}

absl::StatusOr<Binding> BindLengthBetween(std::optional<int64_t> min,
                                          std::optional<int64_t> max,
                                          const FieldSpec& field) {
  if (!min && !max) return InvalidArgument("it needs `min`, `max` or both");
  const int64_t least = min.value_or(0);
  const int64_t most = max.value_or(kUnbounded);
  if (least < 0 || most < 0)
    return InvalidArgument("a bound must not be negative");
  if (least > most) return InvalidArgument("min must not be greater than max");
  if (field.shape.empty() && field.dtype != DType::kString) {
    return InvalidArgument("field ", field,
                           " is one number, which has no length; to test its "
                           "value, use greater or less");
  }
  return Binding{.output = {{field.name, DType::kBool}},
                 .run =
                     [least, most, shape = field.shape](const Call& call) {
                       auto* const fits = reinterpret_cast<bool*>(call.out[0]);
                       for (int64_t i = 0; i < call.count; ++i) {
                         const int64_t length =
                             LengthOfElement(shape, call.in[0], i);
                         fits[i] = least <= length && length <= most;
                       }
                       return absl::OkStatus();
                     },
                 .reads_dynamic = true};
}

}  // namespace
}  // namespace internal

Function fn::LengthBetween(std::optional<int64_t> min,
                           std::optional<int64_t> max) {
  std::string name = "length";
  if (min) name += internal::Concat(" from ", *min);
  if (max) name += internal::Concat(" to ", *max);
  return internal::PerField(std::move(name), [=](const FieldSpec& field) {
    return internal::BindLengthBetween(min, max, field);
  });
}

}  // namespace mirrorfeed
