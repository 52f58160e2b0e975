// An element is a set of named fields, each a tensor. This header has its
// description, and the views through which callables read and write one.
//
// A view is valid during the call that it is given to, on that thread.

#ifndef MIRRORFEED_ELEMENT_H_
#define MIRRORFEED_ELEMENT_H_

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {

struct FieldSpec {
  std::string name;
  DType dtype = DType::kFloat32;
  Shape shape = {};

  bool operator==(const FieldSpec&) const = default;
};

using ElementSpec = std::vector<FieldSpec>;

// Such as "image: uint8[?, 28, 28]", and a list of those.
std::ostream& operator<<(std::ostream& out, const FieldSpec& field);
std::ostream& operator<<(std::ostream& out, const ElementSpec& spec);

// The field's position, or an error that offers the nearest name.
absl::StatusOr<size_t> FindField(const ElementSpec& spec,
                                 std::string_view name);

namespace internal {
struct Access;
class Arena;
class RowWriter;
[[noreturn]] void ThrowNoField(const ElementSpec& spec, std::string_view name);
}  // namespace internal

class ElementWriter;

template <typename Byte>
class BasicElementView {
 public:
  // An unknown name throws absl::BadStatusOrAccess, which becomes the stage's
  // error. It is inlined, so that comparing with a literal name needs no call.
  [[gnu::always_inline]] BasicTensorView<Byte> operator[](
      std::string_view name) const {
    size_t i = 0;
    while (i < spec_->size() && (*spec_)[i].name != name) ++i;
    if (i == spec_->size()) internal::ThrowNoField(*spec_, name);
    if (is_used_ != nullptr) is_used_[i] = true;
    const FieldSpec& field = (*spec_)[i];
    if (!stacked_) return {field.dtype, field.shape, fields_[i]};
    return {field.dtype, field.shape.Stacked(*stacked_), fields_[i]};
  }

 private:
  friend class ElementWriter;
  friend struct internal::Access;

  // With `stacked`, each field holds that many elements along a new first axis.
  BasicElementView(const ElementSpec& spec, Byte* const* fields,
                   std::optional<int64_t> stacked, bool* is_used = nullptr)
      : spec_(&spec), fields_(fields), stacked_(stacked), is_used_(is_used) {}

  const ElementSpec* spec_;
  Byte* const* fields_;
  std::optional<int64_t> stacked_;
  bool* is_used_;  // By field, or null.
};

using ElementView = BasicElementView<const std::byte>;

// Where a callable writes its result: often the pinned buffer itself. A field
// that is also an input, with the same dtype and shape, starts as that input.
// Any other starts as zeros, and it is an error if the callable never asks for
// it.
class ElementWriter : public BasicElementView<std::byte> {
 public:
  // Gives a field its shape, and returns its new values, all zeros. It is
  // for fields that were declared with unknown dimensions, which are 0 until
  // then. A shape that does not fit the declared one throws
  // absl::BadStatusOrAccess.
  MutableTensorView Resize(std::string_view name, const Shape& shape) const;

  // A copy of `text` that lives as long as the element. Store this in a string
  // field, unless the text is part of an input or outlives the feed anyway.
  std::string_view Keep(std::string_view text) const;

 private:
  friend class internal::RowWriter;

  ElementWriter(const ElementSpec& spec, std::byte* const* fields,
                std::optional<int64_t> stacked, bool* is_used,
                internal::Arena& arena, internal::RowWriter* row_writer)
      : BasicElementView(spec, fields, stacked, is_used),
        arena_(&arena),
        row_writer_(row_writer) {}

  internal::Arena* arena_;
  internal::RowWriter* row_writer_;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_ELEMENT_H_
