// Rows for FromTensorSlices that need not lie one after another.
//
// An Array is an immutable view, and copies no value. It shares the memory of
// the tensors that it is made from, and any thread may use it.

#ifndef MIRRORFEED_ARRAY_H_
#define MIRRORFEED_ARRAY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {
namespace internal {
struct ArrayDef;
}  // namespace internal

class Array {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a tensor is an array.
  Array(const Tensor& tensor);

  // Values of `memory`, counted in row-major order: the first is at `offset`,
  // and neighbours along axis k lie `strides[k]` values apart.
  static Array Strided(const Tensor& memory, const Shape& shape,
                       const std::vector<int64_t>& strides, int64_t offset = 0);

  // The rows of each part in turn. They must have one dtype and row shape,
  // unless Windows follows and cuts the one axis on which they differ.
  static Array Join(const std::vector<Array>& parts);

  // Cuts `axis` into stretches of `length` that start `stride` apart, and makes
  // each a row. So [T, 3] gives [W, length, 3] on axis 0, and [N, T, 3] gives
  // [N × W, length, 3] on axis 1. No window spans two joined parts.
  Array Windows(int64_t axis, int64_t length, int64_t stride = 1) const;

  // The rows from `start` up to but not including `stop`, which is by default
  // the end. Negative positions count from the end, and one past it is an
  // error.
  Array Rows(int64_t start, std::optional<int64_t> stop = std::nullopt) const;

  // Each row `count` times in turn. So a value for each of N trajectories can
  // stand beside their N × `count` windows.
  Array RepeatRows(int64_t count) const;

  // The first mistake in making it, which FromTensorSlices reports too.
  absl::Status status() const { return def_.status(); }

  using DefOr = absl::StatusOr<std::shared_ptr<const internal::ArrayDef>>;
  explicit Array(DefOr def) : def_(std::move(def)) {}
  // For parts whose rows differ in shape, which only Windows can still use.
  Array(absl::Status mistake, std::vector<Array> uneven_parts);
  const DefOr& def() const { return def_; }
  bool has_uneven_parts() const { return uneven_parts_ != nullptr; }

 private:
  DefOr def_;
  std::shared_ptr<const std::vector<Array>> uneven_parts_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_ARRAY_H_
