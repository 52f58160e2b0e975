#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/stages/bucket_cursor.h"
#include "runtime/src/stages/padding.h"

namespace mirrorfeed {
namespace internal {
namespace {

class BucketStage final : public Stage {
 public:
  explicit BucketStage(Bucketing bucketing)
      : bucketing_(std::move(bucketing)) {}

  std::string name() const override { return "BucketByLength"; }
  std::string arguments() const override {
    return Concat(bucketing_.field, " at [",
                  absl::StrJoin(bucketing_.boundaries, ", "), "], batches of [",
                  absl::StrJoin(bucketing_.batch_sizes, ", "), "]",
                  bucketing_.options.drop_remainder ? ", drop_remainder" : "",
                  BatchPadder::Describe(bucketing_.options));
  }

  StageId id() const override {
    StageId id = {"BucketByLength", {{"field", bucketing_.field}}};
    for (const int64_t boundary : bucketing_.boundaries)
      id.arguments.emplace_back("boundaries", boundary);
    for (const int64_t size : bucketing_.batch_sizes)
      id.arguments.emplace_back("batch_sizes", size);
    id.arguments.emplace_back("drop_remainder",
                              bucketing_.options.drop_remainder);
    BatchPadder::AddArguments(bucketing_.options, id);
    return id;
  }

  Traits traits(const Node& /*node*/) const override {
    return {.pads = true,
            .evaluated_part = Concat("field '", bucketing_.field,
                                     "', and those whose shapes vary")};
  }
  std::string OriginOf(const Node& /*node*/,
                       const std::string& field) const override {
    return BatchPadder::OriginOf(bucketing_.options, field);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_RETURN_IF_ERROR(Check(properties.spec));
    MF_ASSIGN_OR_RETURN(const BatchPadder padder,
                        BatchPadder::Make(properties, bucketing_.options));
    properties.spec = StackedSpec(padder.row_spec(), kUnknownDim);
    properties.largest = StackedSpec(padder.row_spec(),
                                     std::ranges::max(bucketing_.batch_sizes));
    if (properties.cardinality > 0)
      properties.cardinality = kUnknownCardinality;
    properties.batch_size.reset();
    properties.is_batch = true;
    padder.AddPaddingValues(properties);
    MarkEvaluated(properties);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeBucketCursor(node, context, bucketing_);
  }

 private:
  absl::Status Check(const ElementSpec& spec) const {
    const auto& [field, boundaries, sizes, options] = bucketing_;
    MF_ASSIGN_OR_RETURN(const size_t key, FindField(spec, field));
    if (spec[key].shape.empty() && !IsInteger(spec[key].dtype)) {
      return InvalidArgument("field ", spec[key],
                             " has no length, and is no integer");
    }
    if (std::ranges::adjacent_find(boundaries, std::greater_equal()) !=
        boundaries.end()) {
      return InvalidArgument(
          "each boundary must be greater than the one before");
    }
    if (sizes.size() != boundaries.size() + 1 || std::ranges::min(sizes) < 1) {
      return InvalidArgument("batch_sizes needs ", boundaries.size() + 1,
                             " entries, one for each bucket, of at least 1");
    }
    return absl::OkStatus();
  }

  Bucketing bucketing_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::BucketByLength(std::string field,
                                std::vector<int64_t> boundaries,
                                std::vector<int64_t> batch_sizes,
                                PaddedBatchOptions options) const {
  return AppendStage(
      *this, std::make_shared<internal::BucketStage>(internal::Bucketing{
                 std::move(field), std::move(boundaries),
                 std::move(batch_sizes), std::move(options)}));
}

}  // namespace mirrorfeed
