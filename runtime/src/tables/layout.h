// The fields of an element, with their sizes in memory.

#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_LAYOUT_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"

namespace mirrorfeed::internal {

// For each field, where consecutive elements go. Null leaves the field out, and
// with it any function that only this field needs.
using Outputs = std::span<std::byte* const>;
using FieldPointers = absl::InlinedVector<std::byte*, 8>;

bool WantsAny(Outputs out);

class Layout;
using LayoutPtr = std::shared_ptr<const Layout>;

class Layout {
 public:
  // Only a spec whose shapes are known has sizes.
  static LayoutPtr Make(ElementSpec spec);

  const ElementSpec& spec() const { return spec_; }
  size_t field_count() const { return spec_.size(); }
  int64_t bytes(size_t field) const { return bytes_[field]; }
  int64_t total_bytes() const { return total_bytes_; }

  bool operator==(const Layout& other) const {
    return this == &other || spec_ == other.spec_;
  }

  // Where the element `count` places after `out` goes.
  FieldPointers Advanced(Outputs out, int64_t count) const;

 private:
  ElementSpec spec_;
  std::vector<int64_t> bytes_;
  int64_t total_bytes_ = 0;
};

// The spec of `rows` elements stacked, and that of one row of an element.
ElementSpec StackedSpec(ElementSpec spec, int64_t rows);
ElementSpec RowSpec(ElementSpec spec);

// The first dimension that all fields share, which may be kUnknownDim.
absl::StatusOr<int64_t> SharedFirstDim(const ElementSpec& spec);

bool IsKnown(const ElementSpec& spec);
bool HasStrings(const ElementSpec& spec);

// Refuses a spec with no fields, a repeated name or a size past 2^63 bytes.
absl::Status ValidateSpec(const ElementSpec& spec);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_LAYOUT_H_
