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

constexpr int64_t kMaxDynamicTensorBytes = int64_t{4} << 30;

// For `bytes` of a field with these dimensions.
void MoveFieldInto(Arena& arena, DType dtype, Dims dims, std::byte* field,
                   int64_t bytes) {
  if (HoldsDynamicTensors(dims)) {
    for (DynamicTensor& tensor :
         std::span(AsDynamicTensors(field), bytes / sizeof(DynamicTensor))) {
      if (tensor.is_null()) continue;
      const DynamicTensor copy =
          DynamicTensor::Make(dtype, tensor.dims(), arena);
      std::memcpy(copy.bytes(), tensor.bytes(), tensor.byte_size());
      MoveFieldInto(arena, dtype, copy.dims(), copy.bytes(), copy.byte_size());
      tensor = copy;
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

DynamicTensor DynamicTensor::Make(DType dtype, Dims dims, Arena& arena) {
  const int64_t bytes = FieldBytes(dtype, dims);
  if (bytes > kMaxDynamicTensorBytes) {
    throw absl::BadStatusOrAccess(
        InvalidArgument("a tensor whose shape depends on the data has at most ",
                        FormatBytes(kMaxDynamicTensorBytes),
                        ", and this one is ", dtype, Shape(dims)));
  }
  DynamicTensor tensor;
  tensor.header_ = reinterpret_cast<int64_t*>(
      arena.Allocate(HeaderBytes(std::ssize(dims)) + bytes));
  tensor.header_[kRank] = std::ssize(dims);
  tensor.header_[kBytes] = bytes;
  std::ranges::copy(dims, tensor.header_ + kDims);
  return tensor;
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
