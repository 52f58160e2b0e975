#ifndef MIRRORFEED_TESTS_RUNTIME_TOKEN_MODEL_H_
#define MIRRORFEED_TESTS_RUNTIME_TOKEN_MODEL_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "tests/runtime/model.h"

namespace mirrorfeed::test::model {

// `number` is the stage's, for its errors. The padding value is an int64_t.
StagePtr Pack(StagePtr input, int64_t length, const PackOptions& options,
              int number);

// It shares BlendTree with the runtime. `on_exhausted` is kContinue.
StagePtr Blend(std::vector<StagePtr> inputs, const BlendOptions& options);

// The rows of every other dynamic batch, which shows where the batches end. No
// element may be over the budget.
StagePtr OddDynamicBatches(StagePtr input, size_t field, int64_t max_tokens);

}  // namespace mirrorfeed::test::model

#endif  // MIRRORFEED_TESTS_RUNTIME_TOKEN_MODEL_H_
