// What stages may rely on in their inputs' cursors, and what they may not.

#include "runtime/interface/graph/cursor.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gtest/gtest.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/standalone_run.h"

namespace mirrorfeed::test {
namespace {

// Its first call gives all that was asked for, and an error too.
class LateErrorCursor final : public internal::ChainedCursor {
 public:
  using ChainedCursor::ChainedCursor;

  internal::AdvanceResult Advance(int64_t count,
                                  internal::Block* out) override {
    return {input().Advance(count, out).count,
            std::exchange(error_, absl::OkStatus())};
  }

 private:
  absl::Status error_ = absl::AbortedError("late");
};

class LateErrorStage final : public internal::Stage {
 public:
  std::string name() const override { return "LateError"; }
  std::string arguments() const override { return ""; }
  internal::StageId id() const override { return {name()}; }

  absl::StatusOr<internal::Properties> Infer(
      internal::Inputs inputs) const override {
    return inputs[0]->properties();
  }

  std::unique_ptr<internal::Cursor> MakeCursor(
      const internal::Node& node,
      internal::RunContext& context) const override {
    return std::make_unique<LateErrorCursor>(node, context);
  }
};

TEST(Cursor, KeepsAnErrorThatComesWhereTheBatchSizeChanges) {
  const Dataset data =
      internal::AppendStage(Range(100), std::make_shared<LateErrorStage>())
          .Batch(2, {.schedule = {{3, 5}}});
  internal::StandaloneRun run(/*threads=*/1, kAuto, {});
  const auto cursor = data.node().value()->MakeCursor(run.context());
  cursor->Open();
  const internal::AdvanceResult progress = cursor->Advance(5, nullptr);
  EXPECT_EQ(progress.count, 3);
  EXPECT_EQ(progress.status, absl::AbortedError("late"));
}

}  // namespace
}  // namespace mirrorfeed::test
