#include "formats/src/arrow/arrow_column.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <type_traits>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/arrow/decimal.h"
#include "formats/src/columns/values.h"
#include "kernels/interface/gather.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr size_t kArrowTile = 512;

bool BitAt(const void* bits, int64_t place) {
  return (static_cast<const uint8_t*>(bits)[place / 8] >> place % 8 & 1) != 0;
}

const std::byte* BufferOf(const ArrowArray& array, int64_t buffer) {
  return static_cast<const std::byte*>(array.buffers[buffer]);
}

absl::Status OutOfBounds() {
  return DataLoss("an offset or index is out of bounds, so it is damaged");
}

template <typename Word>
void LoadWords(const std::byte* values, std::span<const int64_t> places,
               std::byte* out) {
  for (size_t i = 0; i < places.size(); ++i) {
    const Word word =
        places[i] >= 0 ? Load<Word>(values + places[i] * sizeof(Word)) : 0;
    std::memcpy(out + i * sizeof(Word), &word, sizeof(Word));
  }
}

// The places of a permuted tensor's values, in the order of its own axes.
void ListTensorPlaces(const ArrowType& type, int64_t first,
                      std::span<int64_t> places) {
  if (places.empty()) return;
  places[0] = first;
  int64_t done = 1;
  for (size_t axis = type.tensor_shape.size(); axis-- > 0;) {
    const int64_t end = done * type.tensor_shape[axis];
    for (int64_t i = done; i < end; ++i)
      places[i] = places[i - done] + type.tensor_strides[axis];
    done = end;
  }
}

}  // namespace

int64_t ArrowColumn::Level::NumberAt(size_t buffer, int64_t place) const {
  const auto* const numbers =
      static_cast<const std::byte*>(array->buffers[buffer]);
  if (type.dtype == DType::kInt32) return Load<int32_t>(numbers + place * 4);
  int64_t number = -1;
  VisitNumeric(type.dtype, [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>)
      number = static_cast<int64_t>(+Load<T>(numbers + place * sizeof(T)));
  });
  return number;
}

void ArrowColumn::Level::PrefetchNumbers(
    std::span<const int64_t> places) const {
  const int64_t size = DTypeSize(type.dtype);
  for (const int64_t place : places) {
    if (place >= 0) PrefetchLine(BufferOf(*array, 1) + place * size);
  }
}

void ArrowColumn::Level::FindPlaces(std::span<int64_t> indexes) const {
  const int64_t offset = array->offset;
  if (type.kind == ArrowType::kNull) {
    std::ranges::fill(indexes, -1);
  } else if (validity != nullptr) {
    for (int64_t& index : indexes)
      index =
          index >= 0 && BitAt(validity, index + offset) ? index + offset : -1;
  } else if (offset != 0) {
    for (int64_t& index : indexes) index = index >= 0 ? index + offset : -1;
  }
}

ArrowColumn::ArrowColumn(const ArrowSchema& schema, const ArrowArray& batch,
                         std::span<const int32_t> path,
                         const ColumnField& field, Strings strings)
    : field_(field), strings_(strings), field_bytes_(field.bytes()) {
  const ArrowSchema* type = &schema;
  for (const ArrowArray* array = &batch;;) {
    const bool has_nulls = array->null_count != 0 && array->n_buffers > 0;
    Level& level = levels_.emplace_back(Level{
        ArrowType::Of(*type), array,
        has_nulls ? static_cast<const uint8_t*>(array->buffers[0]) : nullptr});
    if (level.type.is_value()) break;
    is_flat_ &=
        level.type.kind == ArrowType::kStruct && level.validity == nullptr;
    flat_offset_ += array->offset;
    if (level.type.kind == ArrowType::kDictionary) {
      type = type->dictionary;
      array = array->dictionary;
    } else {
      type = type->children[path[0]];
      array = array->children[path[0]];
      path = path.subspan(1);
    }
    level.limit = array->length;
  }
  Level& values = levels_.back();
  const ArrowArray& array = *values.array;
  if (values.type.kind == ArrowType::kBinary && array.length > 0)
    values.limit = values.NumberAt(1, array.offset + array.length);
  if (values.type.kind == ArrowType::kNumber && array.length > 0 &&
      values.type.dtype == field.spec().dtype && values.validity == nullptr)
    plain_values_ =
        BufferOf(array, 1) + array.offset * DTypeSize(values.type.dtype);
}

absl::Status ArrowColumn::Write(std::span<const int64_t> rows, std::byte* out,
                                Arena& arena) const {
  if (const std::byte* const plain = plain_rows()) {
    GatherRows({plain, field_bytes_, field_bytes_}, rows, out);
    return absl::OkStatus();
  }
  std::array<int64_t, kArrowTile> tile;
  for (size_t first = 0; first < rows.size(); first += kArrowTile) {
    const size_t count = std::min(kArrowTile, rows.size() - first);
    std::copy_n(&rows[first], count, tile.begin());
    MF_RETURN_IF_ERROR(field_.About(WriteTile(
        std::span(tile).first(count), out + first * field_bytes_, arena)));
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> ArrowColumn::Descend(size_t depth,
                                            std::span<int64_t> indexes) const {
  for (;; ++depth) {
    const Level& level = levels_[depth];
    level.FindPlaces(indexes);
    if (level.type.kind == ArrowType::kStruct) continue;
    if (level.type.kind != ArrowType::kDictionary) return depth;
    level.PrefetchNumbers(indexes);
    for (int64_t& index : indexes) {
      if (index < 0) continue;
      index = level.NumberAt(1, index);
      if (index < 0 || index >= level.limit) return OutOfBounds();
    }
  }
}

absl::Status ArrowColumn::WriteTile(std::span<int64_t> rows, std::byte* out,
                                    Arena& arena) const {
  MF_ASSIGN_OR_RETURN(const size_t depth, Descend(0, rows));
  if (field_.spec().shape.empty()) return WriteValues(rows, out, arena);
  if (levels_[depth].type.kind == ArrowType::kList)
    levels_[depth].PrefetchNumbers(rows);
  for (const int64_t place : rows) {
    MF_RETURN_IF_ERROR(place >= 0 ? WriteList(depth, place, out, arena)
                                  : field_.WriteDefault(out, arena));
    out += field_bytes_;
  }
  return absl::OkStatus();
}

absl::StatusOr<ArrowColumn::Run> ArrowColumn::RunAt(const Level& list,
                                                    int64_t place) {
  if (place < 0) return InvalidArgument("a list within the list is null");
  if (list.type.kind == ArrowType::kFixedList)
    return Run{place * list.type.size, list.type.size};
  const int64_t first = list.NumberAt(1, place);
  if (first < 0) return OutOfBounds();
  const int64_t count =
      list.type.kind == ArrowType::kListView
          ? list.NumberAt(2, place)
          : std::max<int64_t>(list.NumberAt(1, place + 1), -1) - first;
  if (count < 0 || count > list.limit - first) return OutOfBounds();
  return Run{first, count};
}

absl::Status ArrowColumn::WriteList(size_t depth, int64_t place, std::byte* out,
                                    Arena& arena) const {
  const int64_t value_bytes = DTypeSize(field_.spec().dtype);
  const bool is_one_list = depth + 2 == levels_.size();
  if (is_one_list && plain_values_ != nullptr &&
      levels_[depth].type.tensor_strides.empty()) {
    MF_ASSIGN_OR_RETURN(const Run run, RunAt(levels_[depth], place));
    MF_ASSIGN_OR_RETURN(out, field_.Place({&run.count, 1}, out, arena));
    std::memcpy(out, plain_values_ + run.first * value_bytes,
                run.count * value_bytes);
    return absl::OkStatus();
  }
  // One level at a time, the places of all that the row has there.
  std::vector<int64_t> places = {place};
  absl::InlinedVector<int64_t, 4> dims;
  Charge charge;
  while (levels_[depth].type.is_list()) {
    const ArrowType& type = levels_[depth].type;
    std::vector<int64_t> inner;
    dims.push_back(0);
    for (size_t i = 0; i < places.size(); ++i) {
      MF_ASSIGN_OR_RETURN(const Run run, RunAt(levels_[depth], places[i]));
      if (i == 0) {
        dims.back() = run.count;
        // A list of nulls takes no bytes of a file, however long it is.
        const int64_t count = SaturatingMultiply(run.count, std::ssize(places));
        if (count > int64_t{1} << 16) {
          MF_ASSIGN_OR_RETURN(charge,
                              arena.pool().TakeCharge(
                                  SaturatingMultiply(count, sizeof(int64_t))));
        }
        inner.resize(count);
      } else if (run.count != dims.back()) {
        return InvalidArgument("its lists have the lengths ", dims.back(),
                               " and ", run.count, ", but must have one");
      }
      const auto own = std::span(inner).subspan(i * run.count, run.count);
      if (type.tensor_strides.empty()) {
        std::iota(own.begin(), own.end(), run.first);
      } else {
        ListTensorPlaces(type, run.first, own);
      }
    }
    if (!type.tensor_shape.empty() && !is_one_list) {
      dims.pop_back();
      dims.insert(dims.end(), type.tensor_shape.begin(),
                  type.tensor_shape.end());
    }
    places = std::move(inner);
    MF_ASSIGN_OR_RETURN(depth, Descend(depth + 1, places));
  }
  MF_ASSIGN_OR_RETURN(out, field_.Place(dims, out, arena));
  for (size_t first = 0; first < places.size(); first += kArrowTile) {
    MF_RETURN_IF_ERROR(WriteValues(
        {&places[first], std::min(kArrowTile, places.size() - first)},
        out + first * value_bytes, arena));
  }
  return absl::OkStatus();
}

absl::Status ArrowColumn::WriteValues(std::span<const int64_t> places,
                                      std::byte* out, Arena& arena) const {
  const ArrowType& type = levels_.back().type;
  const DType dtype = field_.spec().dtype;
  if (type.kind == ArrowType::kNull) {
    // All of them are missing.
  } else if (dtype == DType::kString) {
    // First all views and then all copies, so that their cache misses overlap.
    auto* const texts = reinterpret_cast<std::string_view*>(out);
    if (type.kind == ArrowType::kBinary) levels_.back().PrefetchNumbers(places);
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0) continue;
      const std::optional<std::string_view> text = StringAt(places[i]);
      if (!text) return OutOfBounds();
      texts[i] = *text;
      PrefetchLine(reinterpret_cast<const std::byte*>(text->data()));
    }
    for (size_t i = 0; strings_ == Strings::kCopy && i < places.size(); ++i) {
      if (places[i] >= 0) texts[i] = arena.Keep(texts[i]);
    }
  } else if (dtype == type.dtype) {
    LoadNumbers(places, out);
  } else {
    std::array<std::byte, kArrowTile * sizeof(double)> loaded;
    LoadNumbers(places, loaded.data());
    MF_RETURN_IF_ERROR(
        CastExactly(type.dtype, loaded.data(), std::ssize(places), dtype, out));
  }
  const int64_t size = DTypeSize(dtype);
  for (size_t i = 0; i < places.size(); ++i) {
    if (places[i] < 0)
      MF_RETURN_IF_ERROR(field_.WriteDefaultValue(out + i * size));
  }
  return absl::OkStatus();
}

void ArrowColumn::LoadNumbers(std::span<const int64_t> places,
                              std::byte* out) const {
  const ArrowType& type = levels_.back().type;
  const std::byte* const values = BufferOf(*levels_.back().array, 1);
  if (type.kind == ArrowType::kBit) {
    for (const int64_t place : places)
      *out++ = static_cast<std::byte>(place >= 0 && BitAt(values, place));
  } else if (type.kind == ArrowType::kBoolByte) {
    for (const int64_t place : places)
      *out++ =
          static_cast<std::byte>(place >= 0 && values[place] != std::byte{0});
  } else if (type.kind == ArrowType::kDecimal) {
    for (size_t i = 0; i < places.size(); ++i) {
      const double value =
          places[i] < 0 ? 0
                        : DecimalToDouble({values + places[i] * type.size,
                                           static_cast<size_t>(type.size)},
                                          type.scale);
      std::memcpy(out + i * sizeof(value), &value, sizeof(value));
    }
  } else {
    switch (DTypeSize(type.dtype)) {
      case 1:
        return LoadWords<uint8_t>(values, places, out);
      case 2:
        return LoadWords<uint16_t>(values, places, out);
      case 4:
        return LoadWords<uint32_t>(values, places, out);
      default:
        return LoadWords<uint64_t>(values, places, out);
    }
  }
}

std::optional<std::string_view> ArrowColumn::StringAt(int64_t place) const {
  const Level& level = levels_.back();
  const ArrowArray& array = *level.array;
  const auto text = [](const std::byte* first, int64_t size) {
    return std::string_view(reinterpret_cast<const char*>(first), size);
  };
  if (level.type.kind == ArrowType::kFixedBinary)
    return text(BufferOf(array, 1) + place * level.type.size, level.type.size);
  if (level.type.kind == ArrowType::kBinary) {
    const int64_t first = level.NumberAt(1, place);
    const int64_t end = level.NumberAt(1, place + 1);
    if (first < 0 || first > end || end > level.limit) return std::nullopt;
    return text(BufferOf(array, 2) + first, end - first);
  }
  // A view has a size, and then a short text or where a longer one lies. The
  // last buffer has the sizes of those that hold such texts.
  constexpr int64_t kLongestInline = 12;
  const std::byte* const view = BufferOf(array, 1) + place * 16;
  const int64_t size = Load<int32_t>(view);
  if (size >= 0 && size <= kLongestInline) return text(view + 4, size);
  const int64_t buffer = Load<int32_t>(view + 8);
  const int64_t first = Load<int32_t>(view + 12);
  if (size < 0 || first < 0 || buffer < 0 || buffer >= array.n_buffers - 3 ||
      first + size >
          Load<int64_t>(BufferOf(array, array.n_buffers - 1) + buffer * 8))
    return std::nullopt;
  return text(BufferOf(array, 2 + buffer) + first, size);
}

}  // namespace mirrorfeed::internal
