#include "mirrorfeed/tensor.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <ostream>
#include <string_view>

#include "base/interface/arithmetic.h"
#include "base/interface/buffer.h"
#include "base/interface/errors.h"
#include "io/interface/mapped_file.h"
#include "kernels/interface/value_op.h"

namespace mirrorfeed {
namespace {

using internal::InvalidArgument;

// Values converted at a time: few enough to stay in the first-level cache.
constexpr int64_t kTile = 1024;

absl::StatusOr<int64_t> BytesOf(DType dtype, const Shape& shape) {
  if (!shape.is_known()) {
    return InvalidArgument("shape ", shape, " has a negative dimension");
  }
  // Zeros count as ones, so that no part of the shape can overflow either.
  int64_t bound = DTypeSize(dtype);
  for (const int64_t dim : shape) {
    bound = internal::SaturatingMultiply(bound, std::max<int64_t>(dim, 1));
  }
  if (bound == internal::kUnbounded) {
    return InvalidArgument(dtype, shape, " is larger than 2^63 bytes");
  }
  return shape.value_count() * DTypeSize(dtype);
}

absl::Status CheckSize(DType dtype, const Shape& shape, int64_t bytes) {
  MF_ASSIGN_OR_RETURN(const int64_t needed, BytesOf(dtype, shape));
  if (bytes == needed) return absl::OkStatus();
  return InvalidArgument("shape ", shape, " needs ", shape.value_count(), " ",
                         dtype, " values, but there are ",
                         bytes / DTypeSize(dtype));
}

// Makes a tensor a tile at a time, from what `load(first, count, tile)` writes.
template <typename Loader>
absl::StatusOr<Tensor> Converted(DType from, DType to, const Shape& shape,
                                 Loader load) {
  if (from == DType::kString || to == DType::kString) {
    return InvalidArgument("cannot cast ", from, " to ", to);
  }
  return Tensor::Create(to, shape, [&](const MutableTensorView& out) {
    const internal::ValueOp cast = {.from = from, .to = to};
    const int64_t total = shape.value_count();
    alignas(internal::Cell) std::array<int64_t, 2 * kTile> tile;
    for (int64_t first = 0; first < total; first += kTile) {
      const int64_t count = std::min(kTile, total - first);
      load(first, count, tile.data());
      ApplyOp(cast, reinterpret_cast<const std::byte*>(tile.data()), count,
              out.bytes() + first * DTypeSize(to));
    }
    return absl::OkStatus();
  });
}

}  // namespace

bool Shape::is_known() const {
  return std::ranges::all_of(*this, [](int64_t dim) { return dim >= 0; });
}

int64_t Shape::value_count() const {
  return std::accumulate(begin(), end(), int64_t{1},
                         internal::SaturatingMultiply);
}

Shape Shape::Stacked(int64_t rows) const {
  Shape stacked = {rows};
  stacked.insert(stacked.end(), begin(), end());
  return stacked;
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    out << (axis > 0 ? ", " : "");
    if (shape[axis] == kUnknownDim || shape[axis] == kRaggedDim) {
      out << (shape[axis] == kUnknownDim ? '?' : '~');
    } else {
      out << shape[axis];
    }
  }
  return out << ']';
}

void internal::ThrowWrongType(DType actual, size_t requested_size,
                              const DType* requested) {
  throw absl::BadStatusOrAccess(InvalidArgument(
      "a tensor of ", actual, " was read as ",
      requested != nullptr ? Concat(*requested)
                           : Concat("a type of ", requested_size, " bytes")));
}

Tensor Tensor::Own(std::vector<std::string> values, Shape shape) {
  struct Strings {
    std::vector<std::string> texts;
    std::vector<std::string_view> views;
  };
  auto owner = std::make_shared<Strings>();
  owner->texts = std::move(values);
  owner->views.assign(owner->texts.begin(), owner->texts.end());
  return Wrap(DType::kString, std::move(shape),
              std::as_bytes(std::span(owner->views)), owner);
}

Tensor Tensor::Wrap(DType dtype, Shape shape, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  absl::Status status = CheckSize(dtype, shape, std::ssize(bytes));
  if (!status.ok()) shape = {0};
  // An empty container may have no address, which memcpy does not accept.
  alignas(internal::Cell) static constexpr std::byte kNothing{};
  return {{dtype, std::move(shape), bytes.empty() ? &kNothing : bytes.data()},
          std::move(owner),
          std::move(status)};
}

absl::StatusOr<Tensor> Tensor::Create(
    DType dtype, const Shape& shape,
    const std::function<absl::Status(const MutableTensorView&)>& fill) {
  MF_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(dtype, shape));
  MF_ASSIGN_OR_RETURN(internal::Buffer buffer, internal::AllocateHost(bytes));
  std::byte* const data = buffer.data();
  MF_RETURN_IF_ERROR(fill({dtype, shape, data}));
  return Wrap(dtype, shape, {data, data + bytes},
              std::make_shared<internal::Buffer>(std::move(buffer)));
}

absl::StatusOr<Tensor> Tensor::Iota(DType dtype, const Shape& shape) {
  return Converted(DType::kInt64, dtype, shape,
                   [](int64_t first, int64_t count, int64_t* tile) {
                     std::iota(tile, tile + count, first);
                   });
}

absl::StatusOr<Tensor> Tensor::Cast(DType dtype) const {
  MF_RETURN_IF_ERROR(status_);
  // The copy aligns the values, which those of a mapped file may not be.
  absl::StatusOr<Tensor> copy =
      Converted(this->dtype(), dtype, shape(),
                [this](int64_t first, int64_t count, int64_t* tile) {
                  const int64_t size = DTypeSize(this->dtype());
                  std::memcpy(tile, bytes() + first * size, count * size);
                });
  MF_RETURN_IF_ERROR(CheckUnchanged());
  return copy;
}

absl::Status Tensor::CheckUnchanged() const {
  const internal::MappedFilePtr file = internal::MappedFile::At(bytes());
  if (file == nullptr) return absl::OkStatus();
  return internal::Annotate(file->path().native(), file->CheckUnchanged());
}

}  // namespace mirrorfeed
