#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/functions/function_def.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Both fields are results, so one fetch of the argument serves both. What
// strings and dynamic tensors point to is shared, since nothing changes it.
absl::StatusOr<Binding> BindCopy(const std::string& into,
                                 const ElementSpec& input) {
  if (into.empty()) return InvalidArgument("`into` must name the new field");
  if (input.size() != 1) {
    return InvalidArgument("it takes one field; name one of ", input,
                           ", as in `field: ", input[0].name, "`");
  }
  const FieldSpec& field = input[0];
  return Binding{
      .output = {field, {into, field.dtype, field.shape}},
      .run =
          [bytes = FieldBytes(field.dtype, field.shape)](const Call& call) {
            for (std::byte* const out : call.out)
              std::copy_n(call.in[0], call.count * bytes, out);
            return absl::OkStatus();
          },
      .row_wise = true,
      .reads_dynamic = true};
}

}  // namespace
}  // namespace internal

Function fn::Copy(std::string into) {
  std::string name = "copy into " + into;
  return internal::MakeFunction(
      {.name = std::move(name),
       .bind =
           [into = std::move(into)](const ElementSpec& input) {
             return internal::BindCopy(into, input);
           },
       .keeps_values = true});
}

}  // namespace mirrorfeed
