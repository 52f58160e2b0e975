#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed {
namespace internal {
namespace {

template <typename Index>
void WriteOneHot(const Index* indexes, int64_t count, int64_t depth,
                 float* out) {
  std::fill_n(out, count * depth, 0.0F);
  for (int64_t i = 0; i < count; ++i) {
    if (std::cmp_greater_equal(indexes[i], 0) &&
        std::cmp_less(indexes[i], depth)) {
      out[i * depth + indexes[i]] = 1;
    }
  }
}

absl::StatusOr<Binding> BindOneHot(int64_t depth, const FieldSpec& field) {
  if (depth < 1) return InvalidArgument("depth must be at least 1");
  if (!IsInteger(field.dtype)) {
    return InvalidArgument("field ", field, " does not hold integers");
  }
  Binding binding = {.output = {{field.name, DType::kFloat32, field.shape}},
                     .row_wise = true};
  binding.output[0].shape.push_back(depth);
  VisitNumeric(field.dtype, [&]<typename Index>(Index) {
    if constexpr (std::is_integral_v<Index>) {
      binding.run = [depth,
                     values = field.shape.value_count()](const Call& call) {
        WriteOneHot(reinterpret_cast<const Index*>(call.in[0]),
                    call.count * values, depth,
                    reinterpret_cast<float*>(call.out[0]));
        return absl::OkStatus();
      };
    }
  });
  return binding;
}

}  // namespace
}  // namespace internal

Function fn::OneHot(int64_t depth) {
  return internal::PerField(internal::Concat("one_hot of depth ", depth),
                            [depth](const FieldSpec& field) {
                              return internal::BindOneHot(depth, field);
                            });
}

}  // namespace mirrorfeed
