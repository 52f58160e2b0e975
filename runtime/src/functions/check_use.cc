#include "runtime/interface/functions/check_use.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// The engine knows nothing else of images. Fields with these usual names are
// never of one kind, even where their shapes agree.
constexpr std::array kUsualImageFields = {"image", "label", "mask"};

// A function of one field takes all of several only if they are of one kind.
absl::Status CheckFieldsAreAlike(const FunctionDef& function,
                                 const ElementSpec& fields) {
  if (!function.per_field || function.is_identity || function.is_check ||
      fields.size() == 1)
    return absl::OkStatus();
  const auto is_like_the_first = [&](const FieldSpec& field) {
    return std::ranges::count(kUsualImageFields, field.name) == 0 &&
           field.shape == fields[0].shape &&
           IsInteger(field.dtype) == IsInteger(fields[0].dtype);
  };
  if (!function.rescales && std::ranges::all_of(fields, is_like_the_first))
    return absl::OkStatus();
  return InvalidArgument("it would change each of the fields ", fields,
                         "; name one, as in `field: ", fields[0].name,
                         "`, or all, with `field: \"*\"`");
}

}  // namespace

absl::Status CheckUseOf(const FunctionDef& function,
                        const std::optional<std::string>& field,
                        const Node& input) {
  const ElementSpec& spec = input.properties().spec;
  if (!field) MF_RETURN_IF_ERROR(CheckFieldsAreAlike(function, spec));
  if (field == kAllFields && function.usual_field && spec.size() > 1)
    return InvalidArgument("it takes one field; name one of ", spec);
  if (function.check_use == nullptr) return absl::OkStatus();
  const std::optional<std::string>& only =
      function.FieldFor(field, spec.size());
  ElementSpec given = spec;
  if (only && only != kAllFields) {
    MF_ASSIGN_OR_RETURN(const size_t named, FindField(spec, *only));
    given = {spec[named]};
  }
  if (!function.per_field) return function.check_use(input, given);
  for (const FieldSpec& each : given)
    MF_RETURN_IF_ERROR(function.check_use(input, {each}));
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
