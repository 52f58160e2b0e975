#include <cmath>
#include <cstdint>
#include <iterator>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "kernels/interface/noise.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed {
namespace internal {
namespace {

class GaussianNoise {
 public:
  GaussianNoise(std::vector<double> deviations, int64_t axis, int64_t seed)
      : deviations_(std::move(deviations)), axis_(axis), seed_(seed) {}

  // `input` ends with the elements' keys.
  absl::StatusOr<Binding> operator()(const ElementSpec& input) const {
    if (input.size() != 2) {
      return InvalidArgument("it takes one field; name one of ",
                             ElementSpec(input.begin(), input.end() - 1),
                             ", as in `field: ", input[0].name, "`");
    }
    const FieldSpec& field = input[0];
    MF_RETURN_IF_ERROR(Check(field));
    return Binding{
        .output = {field},
        .run = [*this, field](const Call& call) { return Run(field, call); },
        .reads_dynamic = true};
  }

 private:
  bool has_channels() const { return deviations_.size() > 1; }
  int64_t AxisOf(Dims dims) const {
    return axis_ + (axis_ < 0 ? std::ssize(dims) : 0);
  }

  absl::Status Check(const FieldSpec& field) const {
    if (!IsFloat(field.dtype) && !IsComplex(field.dtype))
      return InvalidArgument("field ", field,
                             " does not hold floats; cast it first");
    if (deviations_.empty()) return InvalidArgument("std is empty");
    for (const double deviation : deviations_) {
      if (!std::isfinite(deviation) || deviation < 0)
        return InvalidArgument("std must be finite and at least 0, got ",
                               deviation);
    }
    if (!has_channels()) return absl::OkStatus();
    const int64_t axis = AxisOf(field.shape);
    if (axis < 0 || axis >= std::ssize(field.shape))
      return InvalidArgument("field ", field, " has no axis ", axis_);
    if (field.shape[axis] == kUnknownDim ||
        field.shape[axis] == std::ssize(deviations_))
      return absl::OkStatus();
    return InvalidArgument(
        "std needs one entry, or one for each place on axis ", axis_, " of ",
        field, ", but has ", deviations_.size());
  }

  Noise NoiseFor(DType dtype, Dims dims) const {
    return {.dtype = dtype,
            .seed = static_cast<uint64_t>(seed_),
            .deviations = deviations_,
            .plane = has_channels()
                         ? Shape(dims.subspan(AxisOf(dims) + 1)).value_count()
                         : 1,
            .values = Shape(dims).value_count()};
  }

  absl::Status Run(const FieldSpec& field, const Call& call) const {
    const std::span keys(reinterpret_cast<const uint64_t*>(call.in[1]),
                         call.count);
    if (field.shape.is_known()) {
      ApplyNoise(NoiseFor(field.dtype, field.shape), keys, call.in[0],
                 call.out[0]);
      return absl::OkStatus();
    }
    for (int64_t i = 0; i < call.count; ++i) {
      const DynamicTensor from = AsDynamicTensors(call.in[0])[i];
      if (has_channels() &&
          from.dims()[AxisOf(from.dims())] != std::ssize(deviations_))
        return Check({field.name, field.dtype, Shape(from.dims())});
      const DynamicTensor to = AsDynamicTensors(call.out[0])[i] =
          DynamicTensor::Make(field.dtype, from.dims(), call.arena);
      ApplyNoise(NoiseFor(field.dtype, from.dims()), keys.subspan(i, 1),
                 from.bytes(), to.bytes());
    }
    return absl::OkStatus();
  }

  std::vector<double> deviations_;
  int64_t axis_;
  int64_t seed_;
};

Function SeededNoise(const std::vector<double>& deviations, int64_t axis,
                     const Seed& seed) {
  return MakeFunction(
      {.name = Concat("add_noise, ", seed),
       .state_id = Concat("add_noise, ", seed.state_id()),
       .bind = GaussianNoise(deviations, axis, seed.value()),
       .drawn_seed = seed.if_drawn(),
       .reseeded =
           [=](const Seed& other) {
             return SeededNoise(deviations, axis, other);
           },
       .constants = Concat(", std ", NumbersText(deviations), ", axis ", axis),
       .seed = seed.value()});
}

}  // namespace
}  // namespace internal

Function fn::AddNoise(const std::vector<double>& deviation,
                      const NoiseOptions& options) {
  return internal::SeededNoise(deviation, options.axis,
                               internal::Seed(options.seed));
}

}  // namespace mirrorfeed
