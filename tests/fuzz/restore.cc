#include "tests/fuzz/restore.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed::test {
namespace {

// None has more elements in a pass.
constexpr int64_t kMaxPassLength = 200;

// All are finite, so that no state can ask for an endless replay.
const std::vector<Dataset>& PipelinesToRestore() {
  static const auto& pipelines = *new auto([] {
    const Dataset rows = Range(30);
    const Dataset shuffled = rows.Shuffle(7, {.seed = 1});
    const Dataset costly = shuffled.Map(Function::OnValue<int64_t>(
        [](int64_t value) {
          if (value % 11 == 5) throw std::runtime_error("bad");
          return value;
        },
        {.pure = true}));
    const Dataset odd = rows.Filter(fn::ModEqual(2, 1));
    const Dataset lists = shuffled.Filter(fn::Less(9)).Map(internal::Arange());
    const Dataset records = TFRecord(
        MIRRORFEED_FIXTURES "/examples.tfrecord.gz", {Compression::kGzip});
    const auto inner = [](const ElementView& outer) {
      return Range(*outer["value"].data<int64_t>() % 5).Shuffle(2, {.seed = 2});
    };
    const Function draws = Function::OnElementRandomly(
        [](const ElementView&, const ElementWriter& out, Random& random) {
          *out["value"].data<int64_t>() = static_cast<int64_t>(random() % 9);
          return absl::OkStatus();
        },
        3);
    return std::vector<Dataset>{
        rows.Skip(2).Shard(2, 1).Take(12).Enumerate().Repeat(3),
        rows.GlobalShuffle({.seed = 1}).Map(draws).Repeat(2).Batch(4),
        rows.BlockShuffle({.seed = 1, .lanes = 2}).Repeat(2).Batch(4),
        shuffled.Repeat(2).Shuffle(5, {.seed = 2}),
        odd.Concatenate(shuffled).Cache().Repeat(2),
        costly.IgnoreErrors().Filter(fn::Less(25)).Batch(3).Unbatch(),
        costly.IgnoreErrors().BucketByLength("value", {3, 20}, {4, 3, 2}),
        Zip({odd.Rename({{"value", "odd"}}), shuffled}),
        SampleFromDatasets({odd, shuffled, rows}, {.seed = 4}),
        shuffled.Interleave(inner, {.cycle_length = 3, .block_length = 2}),
        rows.Split({{"a", 2}, {"b", 1}}, "a").PaddedBatch(2),
        records.Repeat(2).Shuffle(3, {.seed = 5}),
        records.Cache().Shuffle(4, {.seed = 6}),
        lists.Pack(7).Batch(2, {.schedule = {{3, 5}}}),
        lists.Pack(3, {PackMethod::kBestFit, 3, Overlong::kSplit}),
        lists.Pack(6, {PackMethod::kFirstFit, 2}).IgnoreErrors(),
        lists.DynamicBatch({20}),
        Blend({odd, shuffled, rows},
              {{1, 2, 3}, {{9, {3, 1, 1}}}, OnExhausted::kContinue}),
        rows.WeightedSample({.weights = "value", .num_samples = 45, .seed = 7})
            .Repeat(2),
        rows.WeightedSample(
                {.balance = "value", .replacement = false, .seed = 8})
            .Repeat(2),
        MixUp(rows.Map(fn::Copy("image"))
                  .Map(fn::Cast(DType::kFloat32), {.field = "image"})
                  .Batch(4),
              1000, 1, {.label = "value", .seed = 9})
            .Select({"value"})
            .Repeat(2)};
  }());
  return pipelines;
}

class PipelineRun {
 public:
  explicit PipelineRun(const Dataset& data)
      : cursor_(data.node().value()->MakeCursor(context_)) {}

  internal::Cursor& cursor() { return *cursor_; }

  // Computes the rest of the pass, so that a sanitizer sees any wrong row.
  void Finish() {
    internal::Events events;
    for (bool goes_on = true; goes_on;) {
      internal::Block elements;
      const internal::AdvanceResult progress = cursor_->Advance(4, &elements);
      Evaluate(elements, internal::AllFields, {}, context_).value();
      events.Add(progress);
      if (events.count > kMaxPassLength)
        throw std::logic_error("a restored pass ends");
      goes_on = progress.count == 4 && progress.status.ok();
    }
  }

 private:
  static internal::Executor* SharedExecutor() {
    static auto* const executor = new internal::Executor(2);
    return executor;
  }

  internal::RunContext context_ = {.executor = SharedExecutor()};
  std::unique_ptr<internal::Cursor> cursor_;
};

}  // namespace

std::vector<std::string> RestoreSamples() {
  std::vector<std::string> samples;
  for (size_t number = 0; number < PipelinesToRestore().size(); ++number) {
    PipelineRun run(PipelinesToRestore()[number]);
    run.cursor().Open();
    for (const int64_t count : {0, 1, 3, 9, 20}) {
      internal::Block elements;
      run.cursor().Advance(count, &elements);
      samples.push_back(std::string{static_cast<char>(number), 0}.append(
          TakeSnapshot(run.cursor()).bytes()));
    }
  }
  return samples;
}

bool CheckRestore(std::string_view bytes) {
  if (bytes.size() < 2) return false;
  const std::vector<Dataset>& pipelines = PipelinesToRestore();
  const Dataset& data =
      pipelines[static_cast<uint8_t>(bytes[0]) % pipelines.size()];
  const int format = internal::kStateFormat -
                     static_cast<uint8_t>(bytes[1]) % internal::kStateFormat;
  PipelineRun run(data);
  if (!RestoreSnapshot(run.cursor(), {bytes.substr(2), format}).ok())
    return false;
  TakeSnapshot(run.cursor());
  run.Finish();
  run.cursor().Open();
  run.Finish();
  return true;
}

}  // namespace mirrorfeed::test
