// fn::DecodeNpy.

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "formats/src/npy/npy.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/strings.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::Status DecodeNpyTo(std::string_view file, const FieldSpec& declared,
                         std::byte* out, Arena& arena) {
  MF_ASSIGN_OR_RETURN(
      const Tensor array,
      Annotate(Concat("field '", declared.name, "'"),
               ParseNpy({std::as_bytes(std::span(file)), nullptr})));
  if (array.dtype() != declared.dtype || !Fits(array.shape(), declared.shape)) {
    return InvalidArgument("field '", declared.name, "' holds ", array.dtype(),
                           array.shape(), ", not ", declared.dtype,
                           declared.shape);
  }
  if (IsDynamic(declared.shape))
    out = (*AsDynamicTensors(out) =
               DynamicTensor::Make(array.dtype(), array.shape(), arena))
              .bytes();
  std::copy_n(array.bytes(), array.byte_size(), out);
  return absl::OkStatus();
}

absl::StatusOr<Binding> BindDecodeNpy(DType dtype, const Shape& shape,
                                      const FieldSpec& field) {
  MF_RETURN_IF_ERROR(NeedStrings(field));
  if (dtype == DType::kString) return InvalidArgument("dtype must be numeric");
  const FieldSpec declared = {field.name, dtype, shape};
  MF_RETURN_IF_ERROR(ValidateDeclaredSpec({declared}));
  if (!shape.is_known() && !field.shape.empty())
    return InvalidArgument("field ", field,
                           " is not one string; decode before any batch");
  Binding binding = {.output = {declared}, .row_wise = shape.is_known()};
  Shape& whole = binding.output[0].shape;
  whole.insert(whole.begin(), field.shape.begin(), field.shape.end());
  binding.run = [field, declared](const Call& call) {
    std::byte* out = call.out[0];
    for (const std::string_view file : TextsOf(call, field)) {
      MF_RETURN_IF_ERROR(DecodeNpyTo(file, declared, out, call.arena));
      out += FieldBytes(declared.dtype, declared.shape);
    }
    return absl::OkStatus();
  };
  return binding;
}

}  // namespace
}  // namespace internal

namespace fn {

Function DecodeNpy(DType dtype, Shape shape) {
  std::string name = internal::Concat("decode_npy to ", dtype, shape);
  return internal::PerField(std::move(name), [dtype, shape = std::move(shape)](
                                                 const FieldSpec& field) {
    return internal::BindDecodeNpy(dtype, shape, field);
  });
}

}  // namespace fn
}  // namespace mirrorfeed
