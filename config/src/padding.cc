// The stages of pipeline files that pad.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;

// The arguments that the two stages share.
struct PaddingArguments {
  absl::StatusOr<PaddedBatchOptions> For(const ElementSpec& spec) const {
    PaddedBatchOptions options = {
        .drop_remainder = drop_remainder.value_or(false),
        .pad_to_multiple = multiple.value_or(1)};
    if (lengths) options.lengths = *lengths;
    if (!value) return options;
    if (!(*value)->is_map())
      MF_RETURN_IF_ERROR(Read(**value, options.padding_value));
    for (const Node& entry : (*value)->children) {
      MF_ASSIGN_OR_RETURN(const size_t field,
                          entry.At(FindField(spec, entry.key)));
      auto& own = options.padding_values[entry.key];
      MF_RETURN_IF_ERROR(spec[field].dtype == DType::kString
                             ? Read(entry, own.emplace<std::string>())
                             : Read(entry, own.emplace<Number>()));
    }
    return options;
  }

  optional<const Node*> value;  // One number, or a value for some fields.
  optional<bool> drop_remainder;
  optional<int64_t> multiple;
  optional<std::vector<std::string>> lengths;
};

// Reads the stage's `own` arguments, which come first, into `out`.
template <typename... Types>
absl::StatusOr<PaddedBatchOptions> ReadWithPadding(const Input& input,
                                                   const Node& node,
                                                   std::vector<std::string> own,
                                                   Types&... out) {
  own.insert(own.end(),
             {"padding_value", "drop_remainder", "pad_to_multiple", "lengths"});
  PaddingArguments padding;
  MF_RETURN_IF_ERROR(ReadArguments(node, own, out..., padding.value,
                                   padding.drop_remainder, padding.multiple,
                                   padding.lengths));
  return padding.For(input.element_spec());
}

}  // namespace

absl::StatusOr<Dataset> ReadPaddedBatch(const Input& input, const Node& node) {
  int64_t size = 0;
  MF_ASSIGN_OR_RETURN(const PaddedBatchOptions options,
                      ReadWithPadding(input, node, {"batch_size"}, size));
  return input.PaddedBatch(size, options);
}

absl::StatusOr<Dataset> ReadBucketByLength(const Input& input,
                                           const Node& node) {
  std::string field;
  std::vector<int64_t> boundaries;
  std::vector<int64_t> sizes;
  MF_ASSIGN_OR_RETURN(
      const PaddedBatchOptions options,
      ReadWithPadding(input, node, {"field", "boundaries", "batch_sizes"},
                      field, boundaries, sizes));
  return input.BucketByLength(field, boundaries, sizes, options);
}

}  // namespace mirrorfeed::internal::config
