// The stages of random pipelines that token_model.h follows.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "mirrorfeed/megatron.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/runtime/token_model.h"
#include "tests/support/megatron_corpus.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {
namespace {

using model::StagePtr;

bool HasLists(const ElementSpec& spec) {
  const auto is_scalar = [](const FieldSpec& field) {
    return field.shape.empty();
  };
  return !std::ranges::all_of(spec, is_scalar) &&
         std::ranges::all_of(spec, [&](const FieldSpec& field) {
           return is_scalar(field) || field.shape.Row().is_known();
         });
}

std::optional<Twin> RandomPack(Dice& dice, Pipeline& pipeline) {
  // An endless input might have no item.
  if (!HasLists(pipeline.spec) || pipeline.may_be_endless ||
      FindField(pipeline.spec, "segments").ok() ||
      FindField(pipeline.spec, "positions").ok())
    return std::nullopt;
  const int64_t length = dice.Pick({1, 2, 3, 5, 8, 20});
  PackOptions options = {
      .method = dice.Pick({PackMethod::kConcatenate, PackMethod::kConcatenate,
                           PackMethod::kFirstFit, PackMethod::kBestFit}),
      .bins = dice.Pick({1, 2, 3, 11}),
      .padding_value = dice.Between(0, 9)};
  if (options.method == PackMethod::kConcatenate) {
    options.drop_remainder = dice.OneIn(3);
  } else {
    options.overlong = dice.Pick({Overlong::kError, Overlong::kTruncate,
                                  Overlong::kSplit, Overlong::kDrop});
  }
  const int number = static_cast<int>(pipeline.stages.size()) + 1;
  const auto pack = [=](const Dataset& in) { return in.Pack(length, options); };
  pipeline.may_have_flaws |=
      pipeline.spec.size() > 1 || (options.method != PackMethod::kConcatenate &&
                                   options.overlong == Overlong::kError);
  pipeline.random_access =
      pipeline.random_access &&
      pack(pipeline.Build()).GlobalShuffle({.seed = 1}).status().ok();
  pipeline.batch_size.reset();
  pipeline.shared_axes = 1;
  return Twin{pack, [=](StagePtr in) {
                return model::Pack(std::move(in), length, options, number);
              }};
}

// Blends the pipeline with other orders of itself.
Twin RandomBlend(Dice& dice, Pipeline& pipeline) {
  const int64_t count = dice.Between(1, 4);
  const auto weights = [&] {
    std::vector<double> drawn = {dice.Pick({0.3, 1.0, 2.0})};
    while (std::ssize(drawn) < count)
      drawn.push_back(dice.Pick({0.0, 0.1, 1.0, 1.0, 5.0}));
    return drawn;
  };
  BlendOptions options = {weights(), {}, OnExhausted::kContinue};
  for (int64_t left = dice.Pick({0, 0, 1, 3}); left > 0; --left) {
    const int64_t after = dice.Between(1, 50);
    options.schedule[after] = weights();
  }
  const Pipeline first = pipeline;
  pipeline.stages.clear();
  pipeline.random_access = false;
  return {[=](const Dataset&) {
            std::vector<Dataset> inputs = {first.Build()};
            for (int64_t i = 1; i < count; ++i)
              inputs.push_back(first.Build().Shuffle(3, {i, true}).Skip(i));
            return Blend(inputs, options);
          },
          [=](StagePtr) {
            std::vector<StagePtr> inputs;
            inputs.push_back(first.BuildModel());
            for (int64_t i = 1; i < count; ++i)
              inputs.push_back(model::Skip(
                  model::Shuffle(first.BuildModel(), 3, {.seed = i}), i));
            return model::Blend(std::move(inputs), options);
          }};
}

std::optional<Twin> RandomDynamicBatch(Dice& dice, Pipeline& pipeline) {
  // Only these have a known bound on their lengths.
  const FieldSpec& list = pipeline.spec[0];
  if (!HasLists(pipeline.spec) || pipeline.may_have_flaws ||
      (list.name != "tokens" && list.name != "list") ||
      list.shape != Shape{kUnknownDim} || pipeline.batch_size ||
      pipeline.shared_axes > 0)
    return std::nullopt;
  const DynamicBatchOptions options = {.max_tokens = dice.Between(12, 40),
                                       .field = list.name};
  const auto as_it_is = [](StagePtr in) { return in; };
  pipeline.random_access = false;
  pipeline.Append(
      {[=](const Dataset& in) { return in.DynamicBatch(options); }, as_it_is});
  pipeline.Append({[](const Dataset& in) { return in.Shard(2, 1); }, as_it_is});
  return Twin{&Dataset::Unbatch, [=](StagePtr in) {
                return model::OddDynamicBatches(std::move(in), 0,
                                                *options.max_tokens);
              }};
}

}  // namespace

std::optional<Twin> RandomTokenStage(Dice& dice, Pipeline& pipeline) {
  const int64_t kind = dice.Between(0, 5);
  if (kind == 0) return RandomBlend(dice, pipeline);
  return kind == 1 ? RandomDynamicBatch(dice, pipeline)
                   : RandomPack(dice, pipeline);
}

Twin RandomDocuments(Dice& dice, int64_t count) {
  const auto folder = std::make_shared<ScratchFolder>();
  std::vector<Documents> corpora(dice.Between(1, 2));
  std::vector<model::Element> elements;
  for (int64_t i = 0; i < count; ++i) {
    std::vector<uint16_t>& tokens =
        corpora[i * corpora.size() / count].emplace_back(dice.Between(0, 12));
    for (uint16_t& token : tokens) token = dice.Between(0, 255);
    elements.push_back({{{{"tokens", DType::kInt32, {std::ssize(tokens)}},
                          {tokens.begin(), tokens.end()}}}});
  }
  Files files;
  for (const Documents& corpus : corpora)
    files.patterns.push_back(
        WriteCorpus(*folder, std::to_string(files.patterns.size()), corpus));
  return {[folder, files](const Dataset&) { return TokenDocuments(files); },
          [=](StagePtr) { return model::Source(elements); }};
}

}  // namespace mirrorfeed::test
