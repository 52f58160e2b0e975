#ifndef MIRRORFEED_RUNTIME_TABLES_OUTLET_H_
#define MIRRORFEED_RUNTIME_TABLES_OUTLET_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "mirrorfeed/element.h"
#include "runtime/src/tables/arena.h"
#include "runtime/src/tables/layout.h"

namespace mirrorfeed::internal {

// Lets a user's code write consecutive elements, and choose the shapes that
// `layout` leaves unknown. Nothing that it leaves out is delivered unnoticed;
// see ElementWriter.
class Outlet {
 public:
  // The elements that those are made from, if there are any.
  struct Input {
    const Layout* layout;
    std::span<const std::byte* const> fields;
  };

  // For `count` elements. The layouts outlive it. No field of `out` is null.
  Outlet(const Layout& layout, Outputs out, int64_t count, Arena& arena,
         Input input = {});
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;

  // Moves to the next element; at first, to the first.
  const ElementWriter& Next();
  // In place of that: all elements, stacked. None of their fields is boxed.
  ElementWriter All();
  // To be called when the user's code has written what it was given.
  absl::Status CheckWritten() const;

  // See ElementWriter.
  void Resize(std::string_view name, const Shape& shape);

 private:
  struct Field {
    std::byte* first;
    // Its values in the input, if it starts as those.
    const std::byte* initial = nullptr;
    bool must_be_written = false;
  };

  void Initialize(int64_t count);
  void EmptyBoxes();
  void MakeBox(size_t field, const Shape& shape);

  const Layout& layout_;
  const int64_t count_;
  Arena& arena_;
  ElementSpec shapes_;  // Those of the current element, if any is boxed.
  absl::InlinedVector<Field, 8> fields_;
  FieldPointers current_;
  FieldMask is_used_;
  int64_t position_ = -1;
  int64_t initialized_ = 0;
  ElementWriter writer_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_OUTLET_H_
