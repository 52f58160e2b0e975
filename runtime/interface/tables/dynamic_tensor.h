#ifndef MIRRORFEED_RUNTIME_TABLES_DYNAMIC_TENSOR_H_
#define MIRRORFEED_RUNTIME_TABLES_DYNAMIC_TENSOR_H_

#include <cstddef>
#include <cstdint>

#include "base/interface/arithmetic.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// Points to a tensor that carries its own shape. A table's rows all have one
// size, so a field whose shape depends on the data holds one of these.
class DynamicTensor {
 public:
  // Its values are uninitialised. A size past the limit throws
  // absl::BadStatusOrAccess.
  static DynamicTensor Make(DType dtype, Dims dims, Arena& arena);

  // As in the rows that pad a short batch. Nothing else may be asked of it.
  bool is_null() const { return header_ == nullptr; }

  Dims dims() const {
    return {header_ + kDims, static_cast<size_t>(header_[kRank])};
  }
  int64_t byte_size() const { return header_[kBytes]; }
  std::byte* bytes() const {
    return reinterpret_cast<std::byte*>(header_) + HeaderBytes(header_[kRank]);
  }

 private:
  static constexpr int kRank = 0;
  static constexpr int kBytes = 1;
  static constexpr int kDims = 2;

  static constexpr int64_t HeaderBytes(int64_t rank) {
    return RoundUp((kDims + rank) * int64_t{sizeof(int64_t)},
                   Arena::kAlignment);
  }

  int64_t* header_ = nullptr;
};

inline const DynamicTensor* AsDynamicTensors(const std::byte* field) {
  return reinterpret_cast<const DynamicTensor*>(field);
}
inline DynamicTensor* AsDynamicTensors(std::byte* field) {
  return reinterpret_cast<DynamicTensor*>(field);
}

// Copies what the strings and dynamic tensors of `count` elements point to into
// `arena`, and points them there.
void MoveInto(Arena& arena, const Layout& layout, Outputs fields,
              int64_t count);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_DYNAMIC_TENSOR_H_
