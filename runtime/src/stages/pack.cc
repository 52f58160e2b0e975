#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/drawn_seeds.h"
#include "runtime/src/stages/pack_cursor.h"
#include "runtime/src/stages/padding.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr int64_t kMaxPackedLength = int64_t{1} << 30;
constexpr int64_t kMaxBins = 65536;

// Saved states hold these.
std::string_view NameOf(PackMethod method) {
  return std::array{"concatenate", "first_fit",
                    "best_fit"}[static_cast<size_t>(method)];
}
std::string_view NameOf(Overlong overlong) {
  return std::array{"error", "truncate", "split",
                    "drop"}[static_cast<size_t>(overlong)];
}

// From one pass to the next, or in a run that takes over other seeds.
bool OrderVaries(const Node& node) {
  return node.properties().remembers_passes || !SeedsDrawnBy(node).empty();
}

bool ElementsVary(const Node& last) {
  return FindNode(last, [](const Node& node) {
           return (node.traits().selects_by_position ||
                   node.is(StageKind::kZip)) &&
                  std::ranges::any_of(node.inputs(), [](const NodePtr& input) {
                    return OrderVaries(*input);
                  });
         }) != nullptr;
}

class PackStage final : public Stage {
 public:
  PackStage(int64_t length, PackOptions options)
      : length_(length), options_(std::move(options)) {}

  std::string name() const override { return "Pack"; }
  std::string arguments() const override {
    std::string text = Concat(length_, ", ", NameOf(options_.method));
    if (has_bins())
      text += Concat(" in ", options_.bins, " bins, overlong ",
                     NameOf(options_.overlong));
    return Concat(text, options_.drop_remainder ? ", drop_remainder" : "",
                  BatchPadder::Describe(padding()));
  }

  StageId id() const override {
    StageId id = {"Pack",
                  {{"length", length_},
                   {"method", NameOf(options_.method)},
                   {"drop_remainder", options_.drop_remainder}}};
    if (has_bins()) {
      id.arguments.emplace_back("bins", options_.bins);
      id.arguments.emplace_back("overlong", NameOf(options_.overlong));
    }
    BatchPadder::AddArguments(padding(), id);
    return id;
  }
  StageKind kind() const override { return StageKind::kPack; }
  Keeps keeps() const override { return {.random_access = rows_.has_value()}; }

  Traits traits(const Node& node) const override {
    return {.drops_items = options_.drop_remainder ||
                           options_.overlong == Overlong::kTruncate ||
                           options_.overlong == Overlong::kDrop,
            .evaluates = RowsIf(!HasIndexedLengths(*node.inputs()[0])),
            .evaluated_part = "its elements, to learn their lengths"};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    MF_RETURN_IF_ERROR(CheckOptions());
    MF_ASSIGN_OR_RETURN(const BatchPadder padder, PadderFor(properties));
    properties.spec = PackedSpec(properties.spec);
    if (rows_) {
      properties.cardinality = *rows_;
    } else if (properties.cardinality > 0) {
      properties.cardinality = kUnknownCardinality;
    }
    properties.batch_size.reset();
    properties.is_batch = false;
    properties.may_fail = true;
    padder.AddPaddingValues(properties);
    if (!HasIndexedLengths(*inputs[0])) MarkEvaluated(properties);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    const Node& input = *node.inputs()[0];
    const ElementSpec& spec = input.properties().spec;
    Packing packing = {length_,
                       options_,
                       {Layout::Make(node.properties().spec),
                        PadderFor(input.properties())->padding(),
                        node.properties().holds_bytes}};
    for (size_t field = 0; field < spec.size(); ++field) {
      if (!spec[field].shape.empty()) packing.measuring.fields.push_back(field);
    }
    if (!HasIndexedLengths(input)) packing.measuring.evaluates = AllFields;
    return (has_bins() ? MakeBinPackingCursor : MakeConcatenatingCursor)(
        node, context, std::move(packing));
  }

  // It counts its rows, which every pass must then have as many of.
  absl::StatusOr<StagePtr> Indexed(Inputs inputs, bool trial) const override {
    const Node& input = *inputs[0];
    if (!input.properties().random_access || !HasIndexedLengths(input) ||
        (has_bins() ? OrderVaries(input) : ElementsVary(input)))
      return nullptr;
    auto stage = std::make_shared<PackStage>(*this);
    stage->rows_ = 1;
    if (trial) return stage;
    MF_ASSIGN_OR_RETURN(const NodePtr node,
                        Node::Make(stage, {inputs[0]}, input.number() + 1));
    Executor executor(1);
    RunContext context = {.executor = &executor};
    const std::unique_ptr<Cursor> cursor = node->MakeCursor(context);
    cursor->Open();
    const AdvanceResult all = cursor->Advance(kUnbounded, nullptr);
    MF_RETURN_IF_ERROR(all.status);
    stage->rows_ = all.count;
    return stage;
  }

 private:
  bool has_bins() const { return options_.method != PackMethod::kConcatenate; }

  PaddedBatchOptions padding() const {
    return {.padding_value = options_.padding_value,
            .padding_values = options_.padding_values};
  }

  absl::Status CheckOptions() const {
    if (length_ < 1 || length_ > kMaxPackedLength)
      return InvalidArgument("length must be from 1 to ", kMaxPackedLength);
    if (options_.bins < 1 || options_.bins > kMaxBins)
      return InvalidArgument("bins must be from 1 to ", kMaxBins);
    if (has_bins() && options_.drop_remainder)
      return InvalidArgument(
          "drop_remainder is for the method concatenate; with this one, any "
          "row may be padded");
    if (!has_bins() && options_.overlong != Overlong::kError &&
        options_.overlong != Overlong::kSplit)
      return InvalidArgument(
          "overlong is for the methods first_fit and best_fit; concatenate "
          "splits every element that does not fit");
    return absl::OkStatus();
  }

  // It also checks the fields.
  absl::StatusOr<BatchPadder> PadderFor(Properties input) const {
    ElementSpec& spec = input.spec;
    bool has_list = false;
    for (FieldSpec& field : spec) {
      if (field.name == "segments" || field.name == "positions")
        return InvalidArgument("it adds the field '", field.name,
                               "', which its input has; rename that");
      if (field.shape.empty()) continue;
      has_list = true;
      if (!field.shape.Row().is_known())
        return InvalidArgument("field ", field,
                               " may differ only in its first dimension");
      field.shape[0] = kUnknownDim;
    }
    if (!has_list)
      return InvalidArgument("it needs a field that is a list, but has only ",
                             spec);
    return BatchPadder::Make(input, padding());
  }

  ElementSpec PackedSpec(ElementSpec spec) const {
    for (FieldSpec& field : spec) {
      field.shape = (field.shape.empty() ? field.shape : field.shape.Row())
                        .Stacked(length_);
    }
    spec.push_back({"segments", DType::kInt32, {length_}});
    spec.push_back({"positions", DType::kInt32, {length_}});
    return spec;
  }

  int64_t length_;
  PackOptions options_;
  // Of each pass, if it has been given random access.
  std::optional<int64_t> rows_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Pack(int64_t length, PackOptions options) const {
  return AppendStage(
      *this, std::make_shared<internal::PackStage>(length, std::move(options)));
}

}  // namespace mirrorfeed
