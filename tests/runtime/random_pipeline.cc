#include "tests/runtime/random_pipeline.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "base/interface/errors.h"
#include "gtest/gtest.h"
#include "runtime/interface/graph/node.h"
#include "runtime/src/stages/split_selection.h"

namespace mirrorfeed::test {
namespace {

using model::Element;
using model::StagePtr;

constexpr int64_t kNever = -1;

// The content of a source, and the row at which a user's code fails.
struct Rows {
  absl::Status Write(int64_t index, const ElementWriter& out) const {
    if (index == failing) return absl::DataLossError("a bad row");
    for (const Array& field : elements[index].fields) WriteArray(field, out);
    return absl::OkStatus();
  }

  Arrays whole;
  ElementSpec spec;
  std::vector<Element> elements;
  int64_t failing = kNever;
};
using RowsPtr = std::shared_ptr<const Rows>;

class RowGenerator final : public Generator {
 public:
  explicit RowGenerator(RowsPtr rows) : rows_(std::move(rows)) {}

  absl::StatusOr<bool> Next(const ElementWriter& out,
                            const std::stop_token& /*stop*/) override {
    if (next_ == std::ssize(rows_->elements)) return false;
    MF_RETURN_IF_ERROR(rows_->Write(next_++, out));
    return true;
  }

  absl::StatusOr<std::string> Save() const override {
    return std::to_string(next_);
  }
  absl::Status Restore(std::string_view state) override {
    next_ = std::stoll(std::string(state));
    return absl::OkStatus();
  }

 private:
  RowsPtr rows_;
  int64_t next_ = 0;
};

RowsPtr RandomRows(Dice& dice, int64_t count, bool may_fail) {
  auto rows = std::make_shared<Rows>();
  for (int64_t left = dice.Pick({1, 1, 2, 3}); left > 0; --left) {
    const FieldSpec field = {
        "f" + std::to_string(left),
        dice.OneIn(5) ? DType::kString : dice.NumericDType(),
        dice.OneIn(40) ? dice.Pick<Shape>({{0}, {2, 0}, {33}, {70}})
                       : dice.Pick<Shape>({{}, {}, {}, {1}, {3}, {2, 3}})};
    rows->spec.push_back(field);
    Array& whole = rows->whole.emplace_back();
    whole.spec = {field.name, field.dtype, field.shape.Stacked(count)};
    whole.values.resize(whole.spec.shape.value_count());
    for (double& value : whole.values) value = dice.Between(0, 255);
  }
  for (int64_t index = 0; index < count; ++index) {
    rows->elements.push_back({model::RowOf(rows->whole, index)});
  }
  if (may_fail && count > 0) {
    rows->failing = dice.Between(0, count - 1);
    rows->elements[rows->failing].flaws.push_back({.stage = 1});
  }
  return rows;
}

Twin RandomRange(Dice& dice, int64_t count) {
  const int64_t start = dice.Pick({0, 0, 5, -9});
  const int64_t step = dice.Pick({1, 1, 3, -2});
  std::vector<Element> elements(count);
  for (int64_t i = 0; i < count; ++i) {
    elements[i].fields = {
        {{"value", DType::kInt64}, {static_cast<double>(start + i * step)}}};
  }
  return {
      [=](const Dataset&) { return Range(start, start + count * step, step); },
      [=](StagePtr) { return model::Source(elements); }};
}

Dataset Slices(const Rows& rows) {
  std::vector<std::pair<std::string, mirrorfeed::Array>> fields;
  for (const Array& field : rows.whole) {
    fields.emplace_back(field.spec.name, ToTensor(field));
  }
  return FromTensorSlices(std::move(fields));
}

Twin RandomSource(Dice& dice, Pipeline& pipeline) {
  const int64_t count =
      dice.OneIn(8) ? dice.Between(0, 3) : dice.Between(4, 40);
  if (dice.OneIn(7)) return RandomTextFiles(dice, count, pipeline);
  if (dice.OneIn(6)) return RandomDocuments(dice, count);
  const int64_t kind = dice.Between(0, 5);
  if (kind < 2) return RandomRange(dice, count);

  pipeline.may_have_flaws = kind >= 4 && dice.OneIn(5);
  const RowsPtr rows = RandomRows(dice, count, pipeline.may_have_flaws);
  const auto source = [rows](StagePtr) {
    return model::Source(rows->elements);
  };
#ifdef MIRRORFEED_HAS_TABLES
  if (kind == 2 && !dice.OneIn(4)) {
    if (const auto table = RandomTable(dice, rows->whole, rows->elements))
      return *table;
  }
#endif
  if (kind == 3 && dice.OneIn(2))
    return {RandomZarrSlices(dice, rows->whole), source};
  if (kind < 4) return {[=](const Dataset&) { return Slices(*rows); }, source};
  if (kind == 4) {
    return {[=](const Dataset&) {
              return FromIndexed(rows->spec, count,
                                 std::bind_front(&Rows::Write, rows));
            },
            source};
  }
  pipeline.random_access = false;
  // A generator runs in order, so its error counts even on a skipped element.
  return {
      [=](const Dataset&) {
        return FromGenerator(rows->spec, [rows] {
          return std::make_unique<RowGenerator>(rows);
        });
      },
      [=](StagePtr) { return model::Map(source(nullptr), model::Receive); }};
}

Twin RandomBatch(Dice& dice, Pipeline& pipeline) {
  const int64_t size = dice.Pick({1, 2, 2, 3, 3, 4, 5, 8, 35});
  const bool drop = size < 8 && dice.OneIn(3);
  const int number = static_cast<int>(pipeline.stages.size()) + 1;
  pipeline.may_have_flaws |= !internal::IsKnown(pipeline.spec);
  pipeline.batch_size = size;
  pipeline.random_access &= pipeline.is_bounded();
  ++pipeline.shared_axes;
  return {[=](const Dataset& in) { return in.Batch(size, {drop}); },
          [=](StagePtr in) {
            return model::Batch(std::move(in), size, drop, number);
          }};
}

std::optional<Twin> UnbatchIfPossible(Pipeline& pipeline) {
  if (!pipeline.has_rows()) return std::nullopt;
  // Nobody can tell the rows of an element that has failed.
  if (!pipeline.is_bounded() &&
      (pipeline.may_have_flaws || pipeline.may_be_endless))
    return std::nullopt;
  pipeline.shared_axes = std::max(pipeline.shared_axes - 1, 0);
  pipeline.random_access = false;
  return Twin{&Dataset::Unbatch, model::Unbatch};
}

ShuffleOptions RandomShuffling(Dice& dice) {
  return {.seed = dice.Pick<int64_t>({0, 7, 42, -3, int64_t{1} << 40}),
          .reshuffle_each_iteration = !dice.OneIn(4)};
}

Twin RandomShuffle(Dice& dice, Pipeline& pipeline) {
  const int64_t size = dice.Pick({1, 2, 3, 5, 9, 20, 64});
  const ShuffleOptions options = RandomShuffling(dice);
  pipeline.random_access = false;
  return {[=](const Dataset& in) { return in.Shuffle(size, options); },
          [=](StagePtr in) {
            return model::Shuffle(std::move(in), size, options);
          }};
}

// Its order depends neither on the size of a row nor on a later batch, but on
// any chunks of its input.
Twin RandomBlockShuffle(Dice& dice, const Pipeline& pipeline) {
  const int64_t seed = dice.Between(0, 1'000'000);
  const int64_t lanes = dice.Between(1, 4);
  const int64_t window = dice.Between(1, 5);
  const int64_t run = dice.Between(1, 3);
  const auto shuffle = [=](const Dataset& in) {
    return in.BlockShuffle({seed, false, lanes, 1, window, run});
  };
  internal::BlockSizes sizes = {lanes, 1, window, lanes * run};
  if (const Dataset real = shuffle(pipeline.Build()); real.status().ok())
    sizes.block_ends =
        (*real.node())->traits().blocks.value_or(sizes).block_ends;
  return {shuffle, [=](StagePtr in) {
            return model::BlockShuffle(std::move(in), seed, sizes);
          }};
}

std::optional<Twin> RandomGlobalShuffle(Dice& dice, const Pipeline& pipeline) {
  if (!pipeline.random_access) return std::nullopt;
  if (dice.OneIn(3)) return RandomBlockShuffle(dice, pipeline);
  const ShuffleOptions options = RandomShuffling(dice);
  return Twin{[=](const Dataset& in) { return in.GlobalShuffle(options); },
              [=](StagePtr in) {
                return model::GlobalShuffle(std::move(in), options);
              }};
}

std::optional<Twin> RandomWeightedSample(Dice& dice, const Pipeline& pipeline) {
  if (!pipeline.random_access) return std::nullopt;
  const std::string field =
      pipeline.spec[dice.Between(0, std::ssize(pipeline.spec) - 1)].name;
  WeightedSampleOptions options = {.replacement = !dice.OneIn(3),
                                   .seed = RandomShuffling(dice).seed};
  (dice.OneIn(2) ? options.weights : options.balance) = field;
  if (options.balance && dice.OneIn(2)) options.power = dice.Pick({0.0, 0.3});
  if (dice.OneIn(2)) options.num_samples = dice.Between(1, 30);
  // No skip could follow fixed draws with replacement.
  options.reshuffle_each_iteration = options.replacement || dice.OneIn(2);
  Twin sample = {[=](const Dataset& in) { return in.WeightedSample(options); },
                 [=](StagePtr in) {
                   return model::WeightedSample(std::move(in), options);
                 }};
  // As for a field that is no scalar, or is negative.
  if (!sample.real(pipeline.Build()).status().ok()) return std::nullopt;
  return sample;
}

Twin RandomShard(Dice& dice) {
  const int64_t shards = dice.Pick({1, 2, 2, 3, 5});
  const int64_t index = dice.Between(0, shards - 1);
  return {
      [=](const Dataset& in) { return in.Shard(shards, index); },
      [=](StagePtr in) { return model::Shard(std::move(in), shards, index); }};
}

std::optional<Twin> RandomSplit(Dice& dice, const Pipeline& pipeline) {
  const std::map<std::string, double> parts = {
      {"a", dice.Pick({1.0, 2.0, 7.0})}, {"b", dice.Pick({1.0, 3.0})}};
  const std::string take = dice.OneIn(4) ? "b" : "a";
  Twin split = {[=](const Dataset& in) { return in.Split(parts, take); },
                [part = internal::SplitSelection::Make(parts, take).value()](
                    StagePtr in) {
                  return model::Split(std::move(in), [part](int64_t position) {
                    return part->Contains(position);
                  });
                }};
  // As after a shuffle.
  if (!split.real(pipeline.Build()).status().ok()) return std::nullopt;
  return split;
}

Twin Counted(Dataset (Dataset::*real)(int64_t) const,
             StagePtr (*modelled)(StagePtr, int64_t), int64_t count) {
  return {[=](const Dataset& in) { return (in.*real)(count); },
          [=](StagePtr in) { return modelled(std::move(in), count); }};
}

Twin RandomRepeat(Dice& dice, Pipeline& pipeline) {
  const int64_t count = dice.OneIn(40) ? 0 : dice.Pick({-1, 1, 2, 2, 3});
  if (count < 0) {
    pipeline.may_be_endless = true;
    pipeline.random_access = false;
    pipeline.may_end_early |=
        pipeline.Build().cardinality() == kUnknownCardinality;
  }
  return Counted(&Dataset::Repeat, model::Repeat, count);
}

std::optional<Twin> RandomStage(Dice& dice, Pipeline& pipeline) {
  if (dice.OneIn(pipeline.spec[0].name == "tokens" ? 3 : 7))
    return RandomTokenStage(dice, pipeline);
  if (dice.OneIn(3)) return RandomStreamStage(dice, pipeline);
  switch (dice.Between(0, 19)) {
    case 0:
    case 1:
    case 2:
      return RandomBatch(dice, pipeline);
    case 3:
    case 4:
      return UnbatchIfPossible(pipeline);
    case 5:
    case 6:
      return RandomShuffle(dice, pipeline);
    case 7:
      return RandomGlobalShuffle(dice, pipeline);
    case 8:
      return RandomShard(dice);
    case 9:
      return Counted(&Dataset::Take, model::Take,
                     dice.OneIn(4) ? dice.Between(-1, 2) : dice.Between(3, 30));
    case 10:
      return Counted(&Dataset::Skip, model::Skip,
                     dice.OneIn(8) ? dice.Between(-1, 20) : dice.Between(0, 3));
    case 11:
    case 12:
      return RandomRepeat(dice, pipeline);
    case 13:
      return Counted(
          &Dataset::Prefetch, [](StagePtr in, int64_t) { return in; },
          dice.Between(kAuto, 4));
    case 14:
    case 15:
      return RandomSplit(dice, pipeline);
    case 16:
    case 17:
      if (auto sample = RandomWeightedSample(dice, pipeline)) return sample;
      [[fallthrough]];
    default:
      return RandomMap(dice, pipeline);
  }
}

}  // namespace

Dataset Pipeline::Build() const {
  Dataset data(absl::InternalError("no source"));
  for (const Twin& stage : stages) data = stage.real(data);
  return data;
}

StagePtr Pipeline::BuildModel() const {
  StagePtr last;
  for (const Twin& stage : stages) last = stage.model(std::move(last));
  return last;
}

std::string Pipeline::Describe() const {
  const Dataset data = Build();
  if (!data.status().ok()) return data.status().ToString();
  std::string text;
  for (const internal::Node* node : internal::Lineage(**data.node())) {
    text += internal::Concat("\n  ", node->label(), " gives ",
                             node->properties().cardinality, " of ",
                             node->properties().spec);
  }
  return text;
}

bool Pipeline::has_rows() const {
  return shared_axes > 0 || std::ranges::all_of(spec, [&](const auto& field) {
           return !field.shape.empty() && field.shape[0] == spec[0].shape[0] &&
                  (field.shape[0] != kUnknownDim || spec.size() == 1);
         });
}

bool Pipeline::is_bounded() const {
  return (*Build().node())->properties().largest.has_value();
}

void Pipeline::Append(const Twin& stage) {
  stages.push_back(stage);
  spec = Build().element_spec();
}

Pipeline RandomPipeline(Dice& dice, int64_t max_stages) {
  Pipeline pipeline;
  pipeline.Append(RandomSource(dice, pipeline));
  // A mistake leaves no spec.
  for (int64_t left = dice.Between(1, max_stages - 1);
       left > 0 && !pipeline.spec.empty();) {
    if (const auto stage = RandomStage(dice, pipeline)) {
      pipeline.Append(*stage);
      --left;
    }
  }
  if (!pipeline.spec.empty() && !pipeline.has_rows() && !dice.OneIn(3))
    pipeline.Append(RandomBatch(dice, pipeline));
  return pipeline;
}

void CheckSeeds(absl::Status (*check)(const Pipeline&, Dice&), int64_t first,
                int64_t count) {
  if (const char* more = std::getenv("MIRRORFEED_SEEDS")) {
    count = std::stoll(more);
  }
  if (const char* start = std::getenv("MIRRORFEED_FIRST_SEED")) {
    first = std::stoll(start);
  }
  int failures = 0;
  for (int64_t seed = first; seed < first + count && failures < 5; ++seed) {
    Dice dice(seed);
    const Pipeline pipeline = RandomPipeline(dice);
    absl::Status status = pipeline.Build().status();
    if (status.ok()) {
      status = internal::CatchExceptions([&] { return check(pipeline, dice); });
    }
    if (status.ok()) continue;
    ++failures;
    ADD_FAILURE() << "seed " << seed << pipeline.Describe() << "\n"
                  << status.message();
  }
}

}  // namespace mirrorfeed::test
