#include "runtime/src/tables/outlet.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/src/errors.h"
#include "runtime/src/tables/box.h"

namespace mirrorfeed::internal {

void Outlet::Resize(std::string_view name, const Shape& shape) {
  const size_t field = FindField(layout_.spec(), name).value();
  const FieldSpec& declared = layout_.spec()[field];
  const auto fits = [](int64_t dim, int64_t bound) {
    return dim >= 0 && (bound == kUnknownDim || dim == bound);
  };
  if (!std::ranges::equal(shape, declared.shape, fits)) {
    throw absl::BadStatusOrAccess(
        InvalidArgument("field ", declared, " cannot have the shape ", shape));
  }
  if (IsBoxed(declared.shape)) MakeBox(field, shape);
}

void Outlet::EmptyBoxes() {
  for (size_t field = 0; field < shapes_.size(); ++field) {
    Shape shape = layout_.spec()[field].shape;
    if (!IsBoxed(shape)) continue;
    std::ranges::replace(shape, kUnknownDim, 0);
    MakeBox(field, shape);
  }
}

void Outlet::MakeBox(size_t field, const Shape& shape) {
  const Box box = Box::Make(shapes_[field].dtype, shape, arena_);
  *AsBoxes(next_[field] - sizeof(Box)) = box;
  shapes_[field].shape = shape;
  fields_[field] = box.bytes();
}

}  // namespace mirrorfeed::internal
