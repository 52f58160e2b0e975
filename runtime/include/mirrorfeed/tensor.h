// Shapes, and dense row-major arrays of one dtype.
//
// Views own nothing. A Tensor is immutable and shares its memory with its
// copies, so any thread may use it.

#ifndef MIRRORFEED_TENSOR_H_
#define MIRRORFEED_TENSOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed {

// A dimension that may differ between elements, such as that of a batch whose
// last one is short.
inline constexpr int64_t kUnknownDim = -1;
// A dimension that differs between the rows of one batch; see RaggedBatch.
inline constexpr int64_t kRaggedDim = -2;

// A sequence of dimensions. Its container is no part of the API.
class Shape : private absl::InlinedVector<int64_t, 6> {
 public:
  using InlinedVector::const_iterator, InlinedVector::iterator,
      InlinedVector::size_type, InlinedVector::value_type;

  // It sets its storage, or GCC would warn wherever an empty shape is copied.
  Shape() : InlinedVector(6) { clear(); }
  Shape(std::initializer_list<int64_t> dims) : InlinedVector(dims) {}
  explicit Shape(std::span<const int64_t> dims)
      : InlinedVector(dims.begin(), dims.end()) {}

  // As std::vector's.
  using InlinedVector::begin, InlinedVector::end, InlinedVector::rbegin,
      InlinedVector::rend;
  using InlinedVector::data, InlinedVector::empty, InlinedVector::size;
  using InlinedVector::operator[], InlinedVector::back, InlinedVector::front;
  using InlinedVector::assign, InlinedVector::clear, InlinedVector::erase,
      InlinedVector::insert, InlinedVector::pop_back, InlinedVector::push_back,
      InlinedVector::resize;

  bool operator==(const Shape& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  bool is_known() const;
  // The product of the dimensions, which must be known. Saturates.
  int64_t value_count() const;

  // The shape of `rows` of this shape, and that of one row of this shape.
  Shape Stacked(int64_t rows) const;
  Shape Row() const { return Shape(std::span(*this).subspan(1)); }
};

// Such as "[?, 28, 28]". A ragged dimension is "~".
std::ostream& operator<<(std::ostream& out, const Shape& shape);

namespace internal {
[[noreturn]] void ThrowWrongType(DType actual, size_t requested_size,
                                 const DType* requested);
}  // namespace internal

template <typename Byte>
class BasicTensorView {
  template <typename T>
  using Pointee = std::conditional_t<std::is_const_v<Byte>, const T, T>;

 public:
  BasicTensorView(DType dtype, Shape&& shape, Byte* bytes)
      : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes) {}
  BasicTensorView(DType dtype, const Shape& shape, Byte* bytes)
      : dtype_(dtype), shape_(shape), bytes_(bytes) {}

  DType dtype() const { return dtype_; }
  const Shape& shape() const& { return shape_; }
  Shape shape() const&& { return shape_; }
  Byte* bytes() const { return bytes_; }
  int64_t byte_size() const { return shape_.value_count() * DTypeSize(dtype_); }

  // T is the dtype's C++ type, or a type of the same size that has no dtype,
  // such as __half. Any other throws absl::BadStatusOrAccess, which Run and Map
  // turn back into a Status.
  template <typename T>
  Pointee<T>* data() const {
    if constexpr (Value<T>) {
      constexpr DType kRequested = DTypeOf<T>();
      if (dtype_ != kRequested) {
        internal::ThrowWrongType(dtype_, sizeof(T), &kRequested);
      }
    } else if (std::cmp_not_equal(DTypeSize(dtype_), sizeof(T))) {
      internal::ThrowWrongType(dtype_, sizeof(T), nullptr);
    }
    return reinterpret_cast<Pointee<T>*>(bytes_);
  }

  template <typename T>
  std::span<Pointee<T>> values() const {
    return {data<T>(), static_cast<size_t>(shape_.value_count())};
  }

 private:
  DType dtype_;
  Shape shape_;
  Byte* bytes_;
};

using TensorView = BasicTensorView<const std::byte>;
using MutableTensorView = BasicTensorView<std::byte>;

// An array in host memory. A mistake in making one, such as a shape that does
// not fit the values, is kept in status() and reported by FromTensorSlices.
class Tensor : public TensorView {
 public:
  // Uses `values`, a contiguous container or span, with no copy. They must stay
  // alive and unchanged as long as any dataset, feed or step made from them.
  template <typename Values, typename T = std::remove_cvref_t<
                                 decltype(*std::data(std::declval<Values&>()))>>
  static Tensor Borrow(Values& values, Shape shape) {
    return Wrap(DTypeOf<T>(), std::move(shape),
                std::as_bytes(std::span(values)), nullptr);
  }
  template <typename T>
  static Tensor Borrow(std::span<T>&& values, Shape shape) {
    return Borrow(values, std::move(shape));
  }

  // Takes the values over.
  template <Value T>
  static Tensor Own(std::vector<T> values, Shape shape) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(values));
    return Wrap(DTypeOf<T>(), std::move(shape),
                std::as_bytes(std::span(*owner)), owner);
  }
  static Tensor Own(std::vector<std::string> values, Shape shape);

  // Uses `bytes`, and keeps `owner`, which may be null, alive meanwhile.
  static Tensor Wrap(DType dtype, Shape shape, std::span<const std::byte> bytes,
                     std::shared_ptr<const void> owner);

  // Allocates on huge pages, which a shuffle reads fastest, and has `fill`
  // write every value.
  static absl::StatusOr<Tensor> Create(
      DType dtype, const Shape& shape,
      const std::function<absl::Status(const MutableTensorView&)>& fill);

  // 0, 1, 2, … in row-major order, cast to `dtype`.
  static absl::StatusOr<Tensor> Iota(DType dtype, const Shape& shape);

  // A copy with the values converted as fn::Cast does.
  absl::StatusOr<Tensor> Cast(DType dtype) const;

  // For a program that reads a mapped file's values itself: OK if all that it
  // has read so far was the file as it was mapped. Feeds check by themselves.
  absl::Status CheckUnchanged() const;

  const absl::Status& status() const { return status_; }

 private:
  Tensor(TensorView view, std::shared_ptr<const void> owner,
         absl::Status status)
      : TensorView(std::move(view)),
        owner_(std::move(owner)),
        status_(std::move(status)) {}

  std::shared_ptr<const void> owner_;
  absl::Status status_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_TENSOR_H_
