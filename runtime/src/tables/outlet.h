#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_OUTLET_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_OUTLET_H_

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "mirrorfeed/element.h"
#include "runtime/src/tables/arena.h"
#include "runtime/src/tables/layout.h"

namespace mirrorfeed::internal {

// Lets a user's code write consecutive elements, and choose the shapes that
// `layout` leaves unknown.
class Outlet {
 public:
  // `layout` outlives it. No field of `out` is null.
  Outlet(const Layout& layout, Outputs out, Arena& arena)
      : layout_(layout),
        arena_(arena),
        shapes_(layout.is_boxed() ? layout.spec() : ElementSpec()),
        next_(out.begin(), out.end()),
        fields_(out.size()),
        writer_(layout.is_boxed() ? shapes_ : layout.spec(), fields_.data(),
                std::nullopt, arena, this) {}
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  // Moves to the next element; at first, to the first.
  const ElementWriter& Next() {
    for (size_t field = 0; field < next_.size(); ++field) {
      fields_[field] =
          std::exchange(next_[field], next_[field] + layout_.bytes(field));
    }
    if (layout_.is_boxed()) EmptyBoxes();
    return writer_;
  }

  // See ElementWriter.
  void Resize(std::string_view name, const Shape& shape);

 private:
  void EmptyBoxes();
  void MakeBox(size_t field, const Shape& shape);

  const Layout& layout_;
  Arena& arena_;
  ElementSpec shapes_;  // Those of the current element, if any is boxed.
  FieldPointers next_;
  FieldPointers fields_;
  ElementWriter writer_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_OUTLET_H_
