#include "runtime/src/tables/outlet.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "base/src/errors.h"
#include "runtime/src/tables/box.h"

namespace mirrorfeed::internal {

Outlet::Outlet(const Layout& layout, Outputs out, int64_t count, Arena& arena,
               Input input)
    : layout_(layout),
      count_(count),
      arena_(arena),
      shapes_(layout.is_boxed() ? layout.spec() : ElementSpec()),
      current_(out.size()),
      is_used_(out.size()),
      writer_(layout.is_boxed() ? shapes_ : layout.spec(), current_.data(),
              std::nullopt, is_used_.data(), arena, this) {
  const std::span<const FieldSpec> given = input.layout != nullptr
                                               ? input.layout->spec()
                                               : std::span<const FieldSpec>();
  for (const FieldSpec& spec : layout.spec()) {
    Field& field = fields_.emplace_back(Field{out[fields_.size()]});
    const auto namesake = std::ranges::find(given, spec.name, &FieldSpec::name);
    const bool has_namesake = namesake != given.end();
    if (IsBoxed(spec.shape)) {
      // A new list may well be empty, but an input's values would be lost.
      field.must_be_written =
          has_namesake && namesake->shape.value_count() != 0;
    } else if (has_namesake && *namesake == spec) {
      field.initial = input.fields[namesake - given.begin()];
    } else {
      field.must_be_written = spec.shape.value_count() > 0;
    }
  }
}

const ElementWriter& Outlet::Next() {
  // Few enough that they are still in the cache when they are written.
  constexpr int64_t kBytesAtATime = 8192;
  if (++position_ == initialized_) {
    Initialize(std::min(count_ - position_,
                        kBytesAtATime / (layout_.total_bytes() + 1) + 1));
  }
  for (size_t field = 0; field < fields_.size(); ++field) {
    current_[field] = fields_[field].first + position_ * layout_.bytes(field);
    is_used_[field] = false;
  }
  if (layout_.is_boxed()) EmptyBoxes();
  return writer_;
}

ElementWriter Outlet::All() {
  Initialize(count_);
  std::ranges::transform(fields_, current_.begin(), &Field::first);
  return {layout_.spec(),  current_.data(), count_,
          is_used_.data(), arena_,          nullptr};
}

absl::Status Outlet::CheckWritten() const {
  for (size_t field = 0; field < fields_.size(); ++field) {
    if (fields_[field].must_be_written && !is_used_[field]) {
      return InvalidArgument("field ", layout_.spec()[field],
                             " was not written");
    }
  }
  return absl::OkStatus();
}

void Outlet::Resize(std::string_view name, const Shape& shape) {
  const size_t field = FindField(layout_.spec(), name).value();
  const FieldSpec& declared = layout_.spec()[field];
  if (!Fits(shape, declared.shape)) {
    throw absl::BadStatusOrAccess(
        InvalidArgument("field ", declared, " cannot have the shape ", shape));
  }
  if (IsBoxed(declared.shape)) MakeBox(field, shape);
}

void Outlet::Initialize(int64_t count) {
  for (size_t i = 0; i < fields_.size(); ++i) {
    const int64_t offset = initialized_ * layout_.bytes(i);
    const int64_t bytes = count * layout_.bytes(i);
    if (const Field& field = fields_[i]; field.initial != nullptr) {
      std::copy_n(field.initial + offset, bytes, field.first + offset);
    } else {
      std::fill_n(field.first + offset, bytes, std::byte{0});
    }
  }
  initialized_ += count;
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
  std::memset(box.bytes(), 0, box.byte_size());
  AsBoxes(fields_[field].first)[position_] = box;
  shapes_[field].shape = shape;
  current_[field] = box.bytes();
}

}  // namespace mirrorfeed::internal
