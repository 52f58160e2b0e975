#ifndef MIRRORFEED_RUNTIME_TABLES_ROW_WRITER_H_
#define MIRRORFEED_RUNTIME_TABLES_ROW_WRITER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/element.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// What becomes of the fields that a user's code leaves out; see ElementWriter.
struct OutputRules {
  // `input` is that of the elements that these are made from, if there are any.
  explicit OutputRules(LayoutPtr output, const ElementSpec& input = {});

  LayoutPtr layout;
  // By field: the input that it starts as, or else it starts as zeros.
  std::vector<std::optional<size_t>> initial;
  // The fields that it must ask for.
  std::vector<size_t> required;
  // Few enough that they are still in the cache when they are written.
  int64_t elements_to_initialize;
};

// Lets a user's code write consecutive elements, and choose the shapes that
// their layout leaves unknown.
class RowWriter {
 public:
  // For `count` elements. Its arguments outlive it. No field of `out` is null.
  RowWriter(const OutputRules& rules, Outputs out, int64_t count, Arena& arena,
            std::span<const std::byte* const> in = {})
      : rules_(rules),
        layout_(*rules.layout),
        in_(in),
        out_(out),
        count_(count),
        arena_(arena),
        shapes_(layout_.is_dynamic() ? layout_.spec() : ElementSpec()),
        current_(out.size()),
        is_used_(out.size()),
        writer_(layout_.is_dynamic() ? shapes_ : layout_.spec(),
                current_.data(), std::nullopt, used_flags(), arena, this) {}
  RowWriter(const RowWriter&) = delete;
  RowWriter& operator=(const RowWriter&) = delete;

  // Moves to the next element; at first, to the first.
  const ElementWriter& Next() {
    if (++position_ == initialized_)
      Initialize(std::min(count_ - position_, rules_.elements_to_initialize));
    for (size_t field = 0; field < out_.size(); ++field)
      current_[field] = out_[field] + position_ * layout_.bytes(field);
    if (layout_.is_dynamic()) EmptyDynamicTensors();
    return writer_;
  }
  // In place of that: all elements, stacked. None of their fields is dynamic.
  ElementWriter All();

  // To be called each time that the user's code has written what it was given.
  absl::Status CheckWritten() {
    for (const size_t field : rules_.required) {
      if (!std::exchange(is_used_[field], false)) return NotWritten(field);
    }
    return absl::OkStatus();
  }

  // See ElementWriter.
  void Resize(std::string_view name, const Shape& shape);

 private:
  bool* used_flags() {
    return rules_.required.empty() ? nullptr : is_used_.data();
  }
  absl::Status NotWritten(size_t field) const;
  void Initialize(int64_t count);
  void EmptyDynamicTensors();
  void MakeDynamicTensor(size_t field, const Shape& shape);

  const OutputRules& rules_;
  const Layout& layout_;
  const std::span<const std::byte* const> in_;
  const Outputs out_;
  const int64_t count_;
  Arena& arena_;
  ElementSpec shapes_;  // The current element's, if any is dynamic.
  FieldPointers current_;
  FieldMask is_used_;
  int64_t position_ = -1;
  int64_t initialized_ = 0;
  ElementWriter writer_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_ROW_WRITER_H_
