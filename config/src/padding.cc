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

using FieldNames = std::vector<std::string>;

// A stage's `own` arguments, and then those that the two stages share.
std::vector<std::string> WithPadding(std::vector<std::string> own) {
  own.insert(own.end(),
             {"padding_value", "drop_remainder", "pad_to_multiple", "lengths"});
  return own;
}

absl::StatusOr<PaddedBatchOptions> ReadPadding(
    const ElementSpec& spec, optional<PaddingNode> value, optional<bool> drop,
    optional<int64_t> multiple, const optional<FieldNames>& lengths) {
  PaddedBatchOptions options = {.drop_remainder = drop.value_or(false),
                                .pad_to_multiple = multiple.value_or(1),
                                .lengths = lengths.value_or(FieldNames())};
  if (!value) return options;
  if (!value->node->is_map())
    MF_RETURN_IF_ERROR(Read(*value->node, options.padding_value));
  for (const Node& entry : value->node->children) {
    MF_ASSIGN_OR_RETURN(const size_t field,
                        entry.At(FindField(spec, entry.key)));
    auto& own = options.padding_values[entry.key];
    MF_RETURN_IF_ERROR(spec[field].dtype == DType::kString
                           ? Read(entry, own.emplace<std::string>())
                           : Read(entry, own.emplace<Number>()));
  }
  return options;
}

absl::StatusOr<Dataset> ReadPaddedBatch(const Input& input, int64_t size,
                                        optional<PaddingNode> value,
                                        optional<bool> drop,
                                        optional<int64_t> multiple,
                                        const optional<FieldNames>& lengths) {
  MF_ASSIGN_OR_RETURN(
      const PaddedBatchOptions options,
      ReadPadding(input.element_spec(), value, drop, multiple, lengths));
  return input.PaddedBatch(size, options);
}

absl::StatusOr<Dataset> ReadBucketByLength(
    const Input& input, const std::string& field,
    const std::vector<int64_t>& boundaries, const std::vector<int64_t>& sizes,
    optional<PaddingNode> value, optional<bool> drop,
    optional<int64_t> multiple, const optional<FieldNames>& lengths) {
  MF_ASSIGN_OR_RETURN(
      const PaddedBatchOptions options,
      ReadPadding(input.element_spec(), value, drop, multiple, lengths));
  return input.BucketByLength(field, boundaries, sizes, options);
}

absl::StatusOr<Dataset> ReadPack(const Input& input, int64_t length,
                                 optional<PackMethod> method,
                                 optional<int64_t> bins,
                                 optional<Overlong> overlong,
                                 optional<PaddingNode> value,
                                 optional<bool> drop) {
  MF_ASSIGN_OR_RETURN(const PaddedBatchOptions padding,
                      ReadPadding(input.element_spec(), value, drop, {}, {}));
  const PackOptions usual;
  return input.Pack(length,
                    {method.value_or(usual.method), bins.value_or(usual.bins),
                     overlong.value_or(usual.overlong), padding.padding_value,
                     padding.padding_values, padding.drop_remainder});
}

}  // namespace

StageEntry PackEntry() {
  return {"pack",
          "Packs documents into rows of `length` tokens, and adds the fields "
          "`segments` and `positions`. The default `method`, concatenate, "
          "fills every row and cuts documents at its end. first_fit and "
          "best_fit keep documents whole, with `bins` (default 128) rows open. "
          "For those, `overlong` (default error) says what happens to a "
          "document that is longer than a row. `padding_value` defaults to 0.",
          {"length", "method", "bins", "overlong", "padding_value",
           "drop_remainder"},
          ReadPack};
}

StageEntry PaddedBatchEntry() {
  return {
      "padded_batch",
      "Batches elements of different shapes. Each dimension is padded to the "
      "longest in the batch, rounded up to a multiple of `pad_to_multiple` "
      "(default 1). `padding_value` (default 0) is a number, or a mapping from "
      "fields to numbers. Strings are padded with empty ones. For each field "
      "in `lengths`, it adds the field NAME_length.",
      WithPadding({"batch_size"}), ReadPaddedBatch};
}

StageEntry BucketByLengthEntry() {
  return {"bucket_by_length",
          "Groups elements of similar length, and batches them like "
          "padded_batch. The length is the first dimension of `field`, or its "
          "value if it is an integer scalar. A length equal to one of the "
          "`boundaries` goes in the upper bucket. `batch_sizes` has one entry "
          "for each bucket. The last partial batches come in bucket order.",
          WithPadding({"field", "boundaries", "batch_sizes"}),
          ReadBucketByLength};
}

}  // namespace mirrorfeed::internal::config
