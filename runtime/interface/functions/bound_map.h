// A function fitted to the layout of the elements that it maps.

#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_BOUND_MAP_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_BOUND_MAP_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/feed_context.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/tables/layout.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

class CallLimit;

// The function reads a run of neighbouring fields, and its results take their
// place. The fields before and after them pass through.
struct BoundMap {
  std::string label;
  Meter meter = Meter::kPlanning;
  // If the fields to read were not neighbours: for each field of `input`, its
  // position in the elements that are mapped. Otherwise empty.
  std::vector<size_t> order = {};
  LayoutPtr input;
  LayoutPtr output;
  LayoutPtr results;
  size_t first = 0;
  size_t reads = 0;
  Binding binding;
  // The input has strings or dynamic tensors, and the output has none.
  bool absorbs = false;
  // A call may take many elements.
  bool is_vectorized = true;
  // It is a user's, or may take long.
  bool is_costly = false;
  // On the calls that run at once. It may be null.
  std::shared_ptr<CallLimit> limit;
  // The same map for the rows of these elements, if it is row-wise.
  std::shared_ptr<const BoundMap> for_rows;

  // Calls the function. Its errors and exceptions come back with the label.
  absl::Status Run(const Call& call) const;

  // `fields`, one for each of the input's, with `replacements` for those read.
  template <typename Fields, typename Replacements>
  Fields Replace(Fields fields, const Replacements& replacements) const {
    const auto place =
        fields.erase(fields.begin() + first, fields.begin() + first + reads);
    fields.insert(place, replacements.begin(), replacements.end());
    return fields;
  }
};

// The maps to apply in turn: one, or one for each field, or one and then
// another that only reorders. Never empty.
using MapChain = std::vector<std::shared_ptr<const BoundMap>>;

absl::StatusOr<MapChain> BindMap(
    const FunctionDef& function, const std::optional<std::string>& field,
    LayoutPtr input, const std::string& label, bool is_vectorized = true,
    Meter meter = Meter::kPlanning,
    const std::shared_ptr<CallLimit>& limit = nullptr);

// Where a random function finds its keys: after the fields that it is given.
absl::StatusOr<size_t> KeyPlace(const FunctionDef& function,
                                const std::optional<std::string>& named,
                                const ElementSpec& input);

// Binds a function again only when the layout changes, as at a short batch. Its
// arguments outlive it.
class CachedBinder {
 public:
  CachedBinder(const std::string& label, const FunctionDef& function,
               const std::optional<std::string>& field, bool is_vectorized,
               std::shared_ptr<CallLimit> limit = nullptr)
      : label_(label),
        function_(function),
        field_(field),
        is_vectorized_(is_vectorized),
        limit_(std::move(limit)) {}

  // The error, if any, is that of each of the table's elements.
  const absl::StatusOr<MapChain>& Bind(const Table& table);

 private:
  const std::string& label_;
  const FunctionDef& function_;
  const std::optional<std::string>& field_;
  bool is_vectorized_;
  std::shared_ptr<CallLimit> limit_;
  Meter meter_ = FeedContext::MeterFor(label_);
  LayoutPtr layout_;
  absl::StatusOr<MapChain> chain_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_BOUND_MAP_H_
