// A naive interpreter of pipelines: one whole element at a time, with no
// references, blocks or threads. It follows the documented meaning of each
// stage, and shares only the random generators with the runtime.

#ifndef MIRRORFEED_TESTS_RUNTIME_MODEL_H_
#define MIRRORFEED_TESTS_RUNTIME_MODEL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/traits.h"
#include "tests/runtime/values.h"

namespace mirrorfeed::test::model {

// The failure of a pure function, which counts only if somebody receives it.
struct Flaw {
  int stage = 0;
  // Its row in each enclosing batch, the innermost first.
  std::vector<int64_t> rows = {};
};

struct Element {
  Arrays fields;
  std::vector<Flaw> flaws = {};
};

// Thrown for an error that ends the run, and that any of `stages` may report.
struct Failure {
  std::vector<int> stages;
};
// Thrown when the source has been read too often for a quick test.
struct TooLong {};

// Throws a Failure if the element has flaws.
void Receive(const Element& element);

// Row `index` of each field.
Arrays RowOf(const Arrays& fields, int64_t index);

class Stage {
 public:
  virtual ~Stage() = default;
  virtual void Open() = 0;
  // Nothing at the end of the pass, and from then on.
  virtual std::optional<Element> Next() = 0;
};
using StagePtr = std::unique_ptr<Stage>;
using MaybeElement = std::optional<Element>;

// A stage whose passes each call a fresh copy of `pass`, which may keep count.
using Pass = std::function<MaybeElement(Stage& input)>;
StagePtr Simple(StagePtr input, Pass pass);

// `number` is the stage's, for members that differ in shape.
Element Stack(const std::vector<Element>& members, int number);

StagePtr Source(std::vector<Element> elements, int64_t max_reads = 1500);
// `number` is the stage's, for batches whose elements differ in shape.
StagePtr Batch(StagePtr input, int64_t size, bool drop_remainder, int number);
StagePtr Unbatch(StagePtr input);
StagePtr Shuffle(StagePtr input, int64_t buffer_size, ShuffleOptions options);
StagePtr GlobalShuffle(StagePtr input, ShuffleOptions options);
// With the same order in each pass.
StagePtr BlockShuffle(StagePtr input, int64_t seed,
                      const internal::BlockSizes& sizes);
StagePtr WeightedSample(StagePtr input, const WeightedSampleOptions& options);
StagePtr Shard(StagePtr input, int64_t shards, int64_t index);
// Keeps the positions that pass the test. A failure has a position too.
StagePtr Split(StagePtr input, std::function<bool(int64_t)> keeps);
StagePtr Take(StagePtr input, int64_t count);
StagePtr Skip(StagePtr input, int64_t count);
StagePtr Repeat(StagePtr input, int64_t count);
StagePtr Map(StagePtr input, std::function<void(Element&)> change);
// Leaves out the elements with fewer than `rows` rows.
StagePtr DropShort(StagePtr input, int64_t rows);

}  // namespace mirrorfeed::test::model

#endif  // MIRRORFEED_TESTS_RUNTIME_MODEL_H_
