#include <algorithm>
#include <cmath>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/convert.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/value_ops.h"

namespace mirrorfeed {
namespace internal {
namespace {

template <typename T>
T Log1pOf(T value) {
  using Real = std::conditional_t<kIsHalf<T>, float, T>;
  return Convert<T>(Canonical(std::log1p(Convert<Real>(value))));
}

absl::StatusOr<Binding> BindLog1p(const FieldSpec& field) {
  if (!IsFloat(field.dtype))
    return InvalidArgument("field ", field,
                           " does not hold floats; cast it first");
  ValueLoop loop;
  VisitNumeric(field.dtype, [&]<typename T>(T) {
    if constexpr (std::is_floating_point_v<T> || kIsHalf<T>) {
      loop = [](const std::byte* in, int64_t count, std::byte* out) {
        std::ranges::transform(std::span(reinterpret_cast<const T*>(in), count),
                               reinterpret_cast<T*>(out), Log1pOf<T>);
      };
    }
  });
  return BindValueLoop(field, field.dtype, std::move(loop));
}

}  // namespace
}  // namespace internal

Function fn::Log1p() {
  return internal::PerField("log1p", internal::BindLog1p);
}

}  // namespace mirrorfeed
