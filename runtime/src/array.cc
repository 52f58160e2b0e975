#include "mirrorfeed/array.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed {
namespace {

using internal::ArrayDef;
using internal::ArrayPiece;
using internal::InvalidArgument;

// `strides` are in bytes, and start with that between rows.
Array RowsAt(const Tensor& memory, int64_t offset, const Shape& shape,
             const Shape& strides) {
  if (shape.empty())
    return Array(InvalidArgument("it is a scalar, which has no rows"));
  return ArrayDef::Make(memory.dtype(), shape.Row(),
                        {{std::make_shared<Tensor>(memory),
                          memory.bytes() + offset,
                          {shape[0]},
                          {strides[0]},
                          strides.Row()}});
}

Array::DefOr Whole(const Tensor& tensor) {
  MF_RETURN_IF_ERROR(tensor.status());
  MF_ASSIGN_OR_RETURN(
      const auto rows,
      RowsAt(tensor, 0, tensor.shape(),
             internal::DenseStrides(tensor.dtype(), tensor.shape()))
          .def());
  auto whole = std::make_shared<ArrayDef>(*rows);
  whole->tensor = tensor;
  return whole;
}

absl::Status CheckBounds(int64_t values, const Shape& shape,
                         const std::vector<int64_t>& strides, int64_t offset) {
  if (!shape.is_known() || shape.size() != strides.size()) {
    return InvalidArgument(
        "shape ", shape,
        " needs a stride for each axis, and no negative dimension");
  }
  if (shape.value_count() == 0) return absl::OkStatus();
  __int128 lowest = offset;
  __int128 highest = offset;
  // One axis at a time, so that the sums cannot overflow.
  for (size_t axis = 0; axis <= shape.size(); ++axis) {
    if (lowest < 0 || highest >= values) {
      return InvalidArgument("shape ", shape, " with the strides [",
                             absl::StrJoin(strides, ", "), "] and the offset ",
                             offset, " reaches outside its ", values,
                             " values");
    }
    if (axis == shape.size()) break;
    (strides[axis] < 0 ? lowest : highest) +=
        static_cast<__int128>(shape[axis] - 1) * strides[axis];
  }
  return absl::OkStatus();
}

// Appends rows `start` to `stop` of a piece, which are some, as regular pieces.
// Its axes before `axis` have one place each.
void AppendRows(ArrayPiece piece, size_t axis, int64_t start, int64_t stop,
                std::vector<ArrayPiece>& out) {
  if (!piece.damage.ok()) return out.push_back(std::move(piece));
  const int64_t rows_in_place = piece.size() / piece.counts[axis];
  while (start < stop) {
    const int64_t within = start % rows_in_place;
    const int64_t places = within == 0 ? (stop - start) / rows_in_place : 0;
    ArrayPiece part = piece;
    part.Skip(start / rows_in_place * piece.steps[axis]);
    part.counts[axis] = std::max<int64_t>(places, 1);
    const int64_t rows = std::min(part.size() - within, stop - start);
    if (places > 0) {
      out.push_back(std::move(part));
    } else {
      AppendRows(std::move(part), axis + 1, within, within + rows, out);
    }
    start += rows;
  }
}

}  // namespace

Array::Array(const Tensor& tensor) : def_(Whole(tensor)) {}

Array Array::Strided(const Tensor& memory, const Shape& shape,
                     const std::vector<int64_t>& strides, int64_t offset) {
  absl::Status status = memory.status();
  status.Update(
      CheckBounds(memory.shape().value_count(), shape, strides, offset));
  if (!status.ok()) return Array(std::move(status));
  // Where a stride is never taken, it has not been checked either.
  const int64_t size = shape.value_count() > 0 ? DTypeSize(memory.dtype()) : 0;
  Shape bytes = internal::DenseStrides(memory.dtype(), shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) bytes[axis] = strides[axis] * size;
  }
  return RowsAt(memory, offset * size, shape, bytes);
}

Array::Array(absl::Status mistake, std::vector<Array> uneven_parts)
    : def_(std::move(mistake)),
      uneven_parts_(
          std::make_shared<std::vector<Array>>(std::move(uneven_parts))) {}

Array internal::JoinNamed(const std::vector<Array>& parts,
                          absl::FunctionRef<std::string(size_t)> name_of) {
  if (parts.empty()) return Array(InvalidArgument("there is no array to join"));
  if (parts.size() == 1 && parts[0].status().ok()) return parts[0];
  const auto named = [&](size_t i, const absl::Status& status) {
    const std::string name = name_of(i);
    return name.empty() ? status : Annotate(name, status);
  };
  std::vector<ArrayPiece> pieces;
  absl::Status mistake;
  bool may_be_cut = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].def().ok()) return Array(named(i, parts[i].status()));
    const ArrayDef& first = **parts[0].def();
    const ArrayDef& def = **parts[i].def();
    may_be_cut &= def.dtype == first.dtype &&
                  def.row_shape.size() == first.row_shape.size();
    if (mistake.ok() &&
        (def.dtype != first.dtype || def.row_shape != first.row_shape)) {
      mistake =
          named(i, InvalidArgument(
                       "rows of ", def.dtype, def.row_shape,
                       " cannot follow rows of ", first.dtype, first.row_shape,
                       may_be_cut
                           ? "; they may differ only on an axis that `windows` "
                             "cuts, before any `rows` are taken"
                           : ""));
    }
    pieces.insert(pieces.end(), def.pieces.begin(), def.pieces.end());
  }
  if (!mistake.ok()) return may_be_cut ? Array(mistake, parts) : Array(mistake);
  const ArrayDef& first = **parts[0].def();
  return ArrayDef::Make(first.dtype, first.row_shape, std::move(pieces));
}

Array Array::Join(const std::vector<Array>& parts) {
  return internal::JoinNamed(parts, [](size_t) { return std::string(); });
}

Array Array::RepeatRows(int64_t count) const {
  if (!def_.ok()) return Array(status());
  if (count < 1) {
    return Array(InvalidArgument(
        "the count of repeat_rows must be at least 1, got ", count));
  }
  const ArrayDef& def = **def_;
  std::vector<ArrayPiece> pieces = def.pieces;
  for (ArrayPiece& piece : pieces) {
    if (!piece.damage.ok()) continue;
    piece.counts.push_back(count);
    piece.steps.push_back(0);
    piece.repeats_rows = true;
  }
  return ArrayDef::Make(def.dtype, def.row_shape, std::move(pieces));
}

Array Array::Rows(int64_t start, std::optional<int64_t> stop) const {
  if (!def_.ok()) return Array(status());
  const ArrayDef& def = **def_;
  const auto position = [size = def.size()](int64_t given) {
    return given < 0 ? given + size : given;
  };
  const int64_t first = position(start);
  const int64_t end = position(stop.value_or(def.size()));
  if (first < 0 || first > end || end > def.size()) {
    return Array(
        InvalidArgument("rows from ", start, " to ", stop.value_or(def.size()),
                        " are not a range of its ", def.size(), " rows"));
  }
  if (const std::optional<Tensor>& whole = def.tensor) {
    const int64_t row_bytes = internal::FieldBytes(def.dtype, def.row_shape);
    return Tensor::Wrap(def.dtype, def.row_shape.Stacked(end - first),
                        std::span(whole->bytes() + first * row_bytes,
                                  (end - first) * row_bytes),
                        *def_);
  }
  std::vector<ArrayPiece> pieces;
  for (size_t i = 0; i < def.pieces.size(); ++i) {
    const int64_t before = def.ends[i] - def.pieces[i].size();
    const int64_t from = std::max(first, before);
    const int64_t to = std::min(end, def.ends[i]);
    if (from < to)
      AppendRows(def.pieces[i], 0, from - before, to - before, pieces);
  }
  return ArrayDef::Make(def.dtype, def.row_shape, std::move(pieces));
}

Array Array::Windows(int64_t axis, int64_t length, int64_t stride) const {
  if (has_uneven_parts()) {
    std::vector<Array> cut;
    for (const Array& part : *uneven_parts_) {
      cut.push_back(part.Windows(axis, length, stride));
      if (!cut.back().status().ok()) return cut.back();
    }
    const Array joined = Join(cut);
    // The first mistake has the parts' names.
    return joined.has_uneven_parts() ? Array(status(), std::move(cut)) : joined;
  }
  if (!def_.ok()) return *this;
  const ArrayDef& def = **def_;
  if (std::ranges::any_of(def.pieces, &ArrayPiece::repeats_rows)) {
    return Array(
        InvalidArgument("repeated rows cannot be cut into windows; repeat the "
                        "windows instead"));
  }
  if (length < 1 || stride < 1)
    return Array(
        InvalidArgument("the length and stride of windows must be at least 1"));
  if (axis < 0 || axis > std::ssize(def.row_shape)) {
    return Array(
        InvalidArgument("an array of ", def.row_shape.Stacked(def.size()),
                        " has no axis ", axis, " to cut into windows"));
  }
  // Turns an axis into that of the windows.
  const auto cut = [=](int64_t& count, int64_t& step) {
    count = count < length ? 0 : (count - length) / stride + 1;
    if (count > 1) step *= stride;
  };
  std::vector<ArrayPiece> pieces = def.pieces;
  for (ArrayPiece& piece : pieces) {
    if (!piece.damage.ok()) continue;
    if (axis == 0) {
      piece.strides = piece.strides.Stacked(piece.steps.back());
    } else {
      piece.counts.push_back(def.row_shape[axis - 1]);
      piece.steps.push_back(piece.strides[axis - 1]);
    }
    cut(piece.counts.back(), piece.steps.back());
    if (!piece.trajectory_axes) piece.trajectory_axes = piece.counts.size() - 1;
    piece.windows_overlap |= stride < length && piece.counts.back() > 1;
  }
  Shape row_shape = axis == 0 ? def.row_shape.Stacked(length) : def.row_shape;
  if (axis > 0) row_shape[axis - 1] = length;
  return ArrayDef::Make(def.dtype, std::move(row_shape), std::move(pieces));
}

}  // namespace mirrorfeed
