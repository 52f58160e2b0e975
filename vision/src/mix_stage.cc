// MixUp and CutMix. The stage only draws; MixedTable computes the rows.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/interface/access.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/image_batch.h"
#include "mirrorfeed/augmentation.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/element_keys.h"
#include "runtime/interface/graph/evaluating_cursor.h"
#include "runtime/interface/rewrites/last_function.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/interface/tables/failed_table.h"
#include "vision/interface/annotations.h"
#include "vision/src/distributions.h"
#include "vision/src/image_field.h"
#include "vision/src/mixed_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr int64_t kMaxClasses = int64_t{1} << 24;
constexpr double kMaxAlpha = 1e6;
// A task computes at most one row beside its own.
constexpr int64_t kRowsInATask = 8;

// None unless just one axis could be the channels.
std::optional<ImageLayout> PlainLayoutOf(const Shape& image) {
  if (image.size() == 2) return ImageLayout::kHw;
  if (image.size() != 3 || IsChannelCount(image[0]) == IsChannelCount(image[2]))
    return std::nullopt;
  return IsChannelCount(image[0]) ? ImageLayout::kChw : ImageLayout::kHwc;
}

// Its centre is anywhere, so the edges often clip it.
Extent DrawPatchSide(double share, int64_t length, Random& random) {
  const int64_t centre = DrawUpTo(random, length - 1);
  const auto reach =
      static_cast<int64_t>(share / 2 * static_cast<double>(length));
  const int64_t start = std::max<int64_t>(centre - reach, 0);
  return {static_cast<int32_t>(start),
          static_cast<int32_t>(std::min(centre + reach, length) - start)};
}

struct MixSettings {
  absl::Status Check() const {
    if (num_classes < 1 || num_classes > kMaxClasses)
      return InvalidArgument("num_classes must be from 1 to ", kMaxClasses,
                             ", got ", num_classes);
    for (const double alpha :
         {mixup_alpha.value_or(1), cutmix_alpha.value_or(1)}) {
      if (alpha >= 1 / kMaxAlpha && alpha <= kMaxAlpha) continue;
      return InvalidArgument("alpha must be from ", 1 / kMaxAlpha, " to ",
                             kMaxAlpha, ", got ", alpha);
    }
    if (options.image == options.label)
      return InvalidArgument("`image` and `label` must be two fields");
    MF_RETURN_IF_ERROR(
        CheckProbability(options.label_smoothing, "label_smoothing"));
    return CheckProbability(options.probability);
  }

  absl::StatusOr<PixelGrid> GridOf(const FieldSpec& image) const {
    if (on_device) return *on_device;
    if (!CanBlend(image.dtype))
      return InvalidArgument(
          "it takes images of floats, uint8 or uint16, and not rows of ",
          image);
    if (!cutmix_alpha)
      return PixelGrid{
          1, 1,
          image.shape.is_known() ? image.shape.value_count() : kUnknownDim};
    const std::optional<ImageLayout> layout =
        options.layout ? options.layout : PlainLayoutOf(image.shape);
    if (!layout)
      return InvalidArgument(
          "rows of ", image,
          " are not plainly images; give `layout: hwc` or `layout: chw`");
    MF_ASSIGN_OR_RETURN(const ImageField field, ImageField::Of(image, *layout));
    MF_RETURN_IF_ERROR(field.CheckSize());
    return field.grid();
  }

  // Turns the spec of batches into that of the results. Nothing is drawn yet.
  absl::StatusOr<BatchMix> Bind(ElementSpec& spec) const {
    MF_RETURN_IF_ERROR(SharedFirstDim(spec).status());
    if (HasRagged(spec))
      return InvalidArgument("it cannot take the ragged ", spec,
                             "; use padded_batch");
    const ElementSpec row = RowSpec(spec);
    BatchMix mix = {.label_smoothing = options.label_smoothing};
    MF_ASSIGN_OR_RETURN(mix.image, FindField(row, options.image));
    MF_ASSIGN_OR_RETURN(mix.label, FindField(row, options.label));
    MF_ASSIGN_OR_RETURN(mix.grid, GridOf(row[mix.image]));
    const auto& [name, dtype, shape] = row[mix.label];
    const bool is_class = IsInteger(dtype) && shape.empty();
    const bool is_soft =
        dtype <= DType::kFloat64 && Fits(Shape{num_classes}, shape);
    if (!is_class && !is_soft)
      return InvalidArgument("a label is ", row[mix.label],
                             "; it must be an integer, or ", num_classes,
                             " numbers");
    spec[mix.label] = {
        name, DType::kFloat32, {spec[mix.label].shape[0], num_classes}};
    return mix;
  }

  void Draw(Random& random, BatchMix& mix) const {
    if (!DrawChance(random, options.probability)) return;
    if (mixup_alpha && (!cutmix_alpha || DrawChance(random, 0.5))) {
      mix.label_weight = mix.mixing.weight =
          static_cast<float>(DrawBeta(random, *mixup_alpha));
      return;
    }
    const double share =
        std::sqrt(1 - DrawBeta(random, cutmix_alpha.value_or(1)));
    const Rectangle patch = {DrawPatchSide(share, mix.grid.height, random),
                             DrawPatchSide(share, mix.grid.width, random)};
    mix.mixing.patch = patch;
    mix.label_weight = 1 - static_cast<double>(patch.rows.length) *
                               patch.columns.length /
                               static_cast<double>(mix.grid.pixel_count());
  }

  int64_t num_classes;
  std::optional<double> mixup_alpha;
  std::optional<double> cutmix_alpha;
  MixOptions options;
  Seed seed = Seed(options.seed);
  // The images' grid, if the field holds their jobs for a GPU.
  std::optional<PixelGrid> on_device = std::nullopt;
};

// A batch's draws follow from its position in the pass, as a random map's do.
class MixCursor final : public ChainedCursor {
 public:
  MixCursor(const Node& node, RunContext& context, const MixSettings& settings)
      : ChainedCursor(
            node, context,
            EvaluatedInput(node, context,
                           FieldsToSplitOf(node.inputs()[0]->properties()))),
        settings_(settings),
        keys_(node, context, node.ordinal()) {
    Track({{keys_.openings(), kMaxOpenings}, {&position_}});
  }

  void Open() override {
    keys_.StartPass();
    position_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    Block batches;
    AdvanceResult progress =
        input().Advance(count, out != nullptr ? &batches : nullptr);
    const absl::StatusOr<Block> splittable =
        MakeSplittable(batches, input_properties().workload, context());
    if (!splittable.ok())
      return {0, Annotate(node().label(), splittable.status())};
    for (int64_t i = 0; i < splittable->size(); ++i) {
      const auto [segment, offset] = splittable->Locate(i);
      out->Append(Mixed(*segment->table, segment->rows.Slice(offset, 1),
                        position_ + i));
    }
    position_ += progress.positions();
    return progress;
  }

 private:
  Segment Mixed(const Table& table, const RowOrder& batch,
                int64_t position) const {
    ElementSpec spec = table.layout().spec();
    const int64_t size = spec[0].shape[0];
    absl::StatusOr<BatchMix> mix =
        Annotate(node().label(), settings_.Bind(spec));
    absl::Status failure = FailureOf(table);
    failure.Update(mix.status());
    if (!failure.ok())
      return FailedElements(
          StackedSpec(RowSpec(node().properties().spec), size), 1, failure);

    mix->stage = node().label();
    auto random =
        Access::Make<Random>(settings_.seed.value(), keys_.KeyAt(position));
    settings_.Draw(random, *mix);
    Block rows;
    table.Split(batch, rows);
    Block mixed;
    mixed.Append({MakeMixedTable(Layout::Make(RowSpec(spec)), std::move(rows),
                                 *std::move(mix), context().memory),
                  RowOrder::Run(0, size)});
    const std::span<const int64_t> ends = table.share_ends();
    return {MakeBatchTable(Layout::Make(spec), std::move(mixed),
                           {ends.begin(), ends.end()}),
            RowOrder::Run(0, 1)};
  }

  const MixSettings& settings_;
  ElementKeys keys_;
  int64_t position_ = 0;
};

class MixStage final : public Stage {
 public:
  explicit MixStage(MixSettings settings) : settings_(std::move(settings)) {}

  std::string name() const override {
    if (!settings_.cutmix_alpha) return "MixUp";
    return settings_.mixup_alpha ? "MixUpOrCutMix" : "CutMix";
  }
  std::string arguments() const override {
    std::string text = Concat(settings_.num_classes, " classes");
    for (const auto& alpha : {settings_.mixup_alpha, settings_.cutmix_alpha}) {
      if (alpha) text += ", alpha " + NumberText(*alpha);
    }
    return Concat(text, ", ", settings_.seed);
  }

  StageId id() const override {
    const MixOptions& options = settings_.options;
    return {"Mix",
            {{"num_classes", settings_.num_classes},
             {"mixup_alpha", NumberText(settings_.mixup_alpha.value_or(0))},
             {"cutmix_alpha", NumberText(settings_.cutmix_alpha.value_or(0))},
             {"probability", NumberText(options.probability)},
             {"label_smoothing", NumberText(options.label_smoothing)},
             {"image", options.image},
             {"label", options.label},
             {"layout", options.layout ? static_cast<int64_t>(*options.layout)
                                       : int64_t{-1}},
             {"seed", settings_.seed.value()}}};
  }
  std::optional<int64_t> drawn_seed() const override {
    return settings_.seed.if_drawn();
  }
  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<MixStage>(*this);
    stage->settings_.seed = Seed::Drawn(seed);
    return stage;
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .reads = {settings_.options.image, settings_.options.label},

            .seeds_by_position = true,
            .evaluates = Evaluates::kNothing};
  }

  StagePtr ForDeviceOperator(const Node& node,
                             const std::string& field) const override {
    if (field != settings_.options.image) return nullptr;
    const FieldSpec image = RowSpec({FieldOf(node, field)})[0];
    // Then the kernel and the stage agree on where the channels are.
    const std::optional<ImageLayout> layout = PlainLayoutOf(image.shape);
    if (!ImageBatch::CanCompute(image.dtype) || !layout ||
        settings_.options.layout.value_or(*layout) != *layout)
      return nullptr;
    auto stage = std::make_shared<MixStage>(*this);
    stage->settings_.on_device = ImageField::Of(image, *layout)->grid();
    return stage;
  }

  absl::Status CheckUse(Inputs inputs) const override {
    if (!inputs[0]->properties().is_batch)
      return InvalidArgument("it mixes the rows of a batch; put it after one");
    const Annotations annotations =
        AnnotationsSoFar(*inputs[0], settings_.options.image);
    if (annotations.masks.empty() && annotations.boxes.empty())
      return absl::OkStatus();
    return InvalidArgument(
        "the image has masks or boxes, which cannot be mixed");
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_RETURN_IF_ERROR(settings_.Check());
    Properties properties = inputs[0]->properties();
    MF_RETURN_IF_ERROR(settings_.Bind(properties.spec).status());
    if (properties.largest && !settings_.Bind(*properties.largest).ok())
      properties.largest.reset();
    properties.padding.erase(settings_.options.label);
    properties.remembers_passes = properties.may_fail = properties.holds_bytes =
        true;
    const int64_t row_bytes =
        Layout::Make(RowSpec(properties.largest.value_or(properties.spec)))
            ->total_bytes();
    properties.workload.Add(
        {.costly = true,
         .task_bytes = SaturatingMultiply(kRowsInATask, row_bytes)});
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<MixCursor>(node, context, settings_);
  }

 private:
  MixSettings settings_;
};

Dataset WithMixing(const Dataset& batches, MixSettings settings) {
  return AppendStage(batches, std::make_shared<MixStage>(std::move(settings)));
}

}  // namespace
}  // namespace internal

Dataset MixUp(const Dataset& batches, int64_t num_classes, double alpha,
              const MixOptions& options) {
  return internal::WithMixing(batches,
                              {num_classes, alpha, std::nullopt, options});
}

Dataset CutMix(const Dataset& batches, int64_t num_classes, double alpha,
               const MixOptions& options) {
  return internal::WithMixing(batches,
                              {num_classes, std::nullopt, alpha, options});
}

Dataset MixUpOrCutMix(const Dataset& batches, int64_t num_classes,
                      double mixup_alpha, double cutmix_alpha,
                      const MixOptions& options) {
  return internal::WithMixing(
      batches, {num_classes, mixup_alpha, cutmix_alpha, options});
}

}  // namespace mirrorfeed
