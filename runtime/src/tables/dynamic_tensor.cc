#include "runtime/interface/tables/dynamic_tensor.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kLargestBox = int64_t{4} << 30;

// For `bytes` of a field with these dimensions.
void MoveFieldInto(Arena& arena, DType dtype, Dims dims, std::byte* field,
                   int64_t bytes) {
  if (HoldsBoxes(dims)) {
    for (Box& box : std::span(AsBoxes(field), bytes / sizeof(Box))) {
      if (box.is_null()) continue;
      const Box copy = Box::Make(dtype, box.dims(), arena);
      std::memcpy(copy.bytes(), box.bytes(), box.byte_size());
      MoveFieldInto(arena, dtype, copy.dims(), copy.bytes(), copy.byte_size());
      box = copy;
    }
  } else if (dtype == DType::kString) {
    for (std::string_view& text :
         std::span(reinterpret_cast<std::string_view*>(field),
                   bytes / sizeof(std::string_view))) {
      text = arena.Keep(text);
    }
  }
}

}  // namespace

Box Box::Make(DType dtype, Dims dims, Arena& arena) {
  const int64_t bytes = FieldBytes(dtype, dims);
  if (bytes > kLargestBox) {
    throw absl::BadStatusOrAccess(InvalidArgument(
        "a tensor whose shape depends on the data has at most ",
        FormatBytes(kLargestBox), ", and this one is ", dtype, Shape(dims)));
  }
  Box box;
  box.header_ = reinterpret_cast<int64_t*>(
      arena.Allocate(HeaderBytes(std::ssize(dims)) + bytes));
  box.header_[kRank] = std::ssize(dims);
  box.header_[kBytes] = bytes;
  std::ranges::copy(dims, box.header_ + kDims);
  return box;
}

void MoveInto(Arena& arena, const Layout& layout, Outputs fields,
              int64_t count) {
  for (size_t field = 0; field < fields.size(); ++field) {
    if (fields[field] == nullptr) continue;
    const FieldSpec& spec = layout.spec()[field];
    MoveFieldInto(arena, spec.dtype, spec.shape, fields[field],
                  count * layout.bytes(field));
  }
}

}  // namespace mirrorfeed::internal
