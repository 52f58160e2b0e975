// Seeded random pipelines, each both as a Dataset and as a model.

#ifndef MIRRORFEED_TESTS_RUNTIME_RANDOM_PIPELINE_H_
#define MIRRORFEED_TESTS_RUNTIME_RANDOM_PIPELINE_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/dataset.h"
#include "tests/runtime/model.h"

namespace mirrorfeed::test {

// The same choices with any standard library, unlike its distributions.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t Between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool OneIn(int64_t count) { return Between(1, count) == 1; }

  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[engine_() % choices.size()];
  }

  DType NumericDType() {
    return Pick({DType::kInt64, DType::kInt64, DType::kInt32, DType::kInt16,
                 DType::kUInt8, DType::kFloat32, DType::kFloat64,
                 DType::kComplex128});
  }

 private:
  std::mt19937_64 engine_;
};

// One stage, which can be built any number of times with a fresh state. That of
// a source ignores its input.
struct Twin {
  std::function<Dataset(const Dataset&)> real;
  std::function<model::StagePtr(model::StagePtr)> model;
};

struct Pipeline {
  Dataset Build() const;
  model::StagePtr BuildModel() const;
  // A line for each stage.
  std::string Describe() const;

  // Whether all fields have rows, and as many as each other.
  bool has_rows() const;

  // Whether no shape depends on the data.
  bool is_bounded() const;

  void Append(const Twin& stage);

  std::vector<Twin> stages;
  ElementSpec spec;
  std::optional<int64_t> batch_size;
  // The leading axes on which the fields are sure to agree.
  int shared_axes = 0;
  bool random_access = true;
  bool may_have_flaws = false;
  // It repeats for ever what may be empty, so its cardinality is only a bound.
  bool may_end_early = false;
  // Then a stage that drops elements might never give one.
  bool may_be_endless = false;
};

Pipeline RandomPipeline(Dice& dice, int64_t max_stages = 9);

// Fails the test for each of `count` pipelines that `check` refuses, with its
// seed and stages. To try others, set MIRRORFEED_FIRST_SEED, and
// MIRRORFEED_SEEDS to their number.
void CheckSeeds(absl::Status (*check)(const Pipeline&, Dice&), int64_t first,
                int64_t count);

// A map that can follow `pipeline`, whose traits it updates; or nothing, if the
// one that was drawn does not fit.
std::optional<Twin> RandomMap(Dice& dice, Pipeline& pipeline);

// The same for clip, hash_bucket, copy, stack and the filter length_between.
std::optional<Twin> RandomFieldFunction(Dice& dice, Pipeline& pipeline);

// The same for the stages of stream_model.h. One that joins pipelines takes the
// place of the stages so far.
std::optional<Twin> RandomStreamStage(Dice& dice, Pipeline& pipeline);

// The same for those of token_model.h.
std::optional<Twin> RandomTokenStage(Dice& dice, Pipeline& pipeline);

// TokenDocuments, in up to two corpora.
Twin RandomDocuments(Dice& dice, int64_t count);

// A source of the string field "line", in up to three files.
Twin RandomTextFiles(Dice& dice, int64_t count, Pipeline& pipeline);

// FromTensorSlices of `fields`, with those of numbers stored as Zarr arrays.
std::function<Dataset(const Dataset&)> RandomZarrSlices(Dice& dice,
                                                        const Arrays& fields);

// The `elements` of `fields`, from a table; or nothing, if none can hold them.
// It is built only if the modules for tables are.
std::optional<Twin> RandomTable(Dice& dice, const Arrays& fields,
                                const std::vector<model::Element>& elements);

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_RUNTIME_RANDOM_PIPELINE_H_
