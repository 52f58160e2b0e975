// The stages of the model that choose among elements, join inputs or pad.

#ifndef MIRRORFEED_TESTS_RUNTIME_STREAM_MODEL_H_
#define MIRRORFEED_TESTS_RUNTIME_STREAM_MODEL_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "tests/runtime/model.h"

namespace mirrorfeed::test::model {

StagePtr Filter(StagePtr input, std::function<bool(const Element&)> keeps);
StagePtr IgnoreErrors(StagePtr input);
StagePtr Enumerate(StagePtr input, int64_t start);
StagePtr Cache(StagePtr input);
StagePtr Zip(StagePtr first, StagePtr second);
StagePtr Concatenate(StagePtr first, StagePtr second);
StagePtr Sample(StagePtr first, StagePtr second, const SampleOptions& options);
StagePtr Interleave(StagePtr input,
                    std::function<StagePtr(const Element&)> inner,
                    int64_t cycle, int64_t block);

// `bucket_of` gives an index of `sizes`. With one size, this is PaddedBatch.
// `spec` is that of the input, and the padding value an int64_t.
StagePtr Buckets(StagePtr input, const ElementSpec& spec,
                 std::function<size_t(const Element&)> bucket_of,
                 std::vector<int64_t> sizes, const PaddedBatchOptions& options);

}  // namespace mirrorfeed::test::model

#endif  // MIRRORFEED_TESTS_RUNTIME_STREAM_MODEL_H_
