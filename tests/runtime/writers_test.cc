// What becomes of the fields that users' code does not write, and of the
// dimensions that it does not give.

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

ElementSpec XAndLabel() {
  return {{"x", DType::kInt64, {2}}, {"label", DType::kInt64}};
}

Dataset LabelledRows(int64_t count) {
  return FromTensorSlices(
      {{"x", Tensor::Iota(DType::kInt64, {count, 2}).value()},
       {"label", Tensor::Iota(DType::kInt64, {count}).value()}});
}

absl::Status WriteFirstOfX(const ElementView& /*in*/,
                           const ElementWriter& out) {
  *out["x"].data<int64_t>() = -1;
  return absl::OkStatus();
}

TEST(Writers, PassOnWhatACallableLeavesAlone) {
  for (const bool pure : {false, true}) {
    const Lines lines = LinesOf(LabelledRows(3000).Map(
        Function::OnElement(WriteFirstOfX, {.pure = pure})));
    ASSERT_EQ(lines.size(), 3000);
    for (int64_t i = 0; i < 3000; ++i) {
      ASSERT_EQ(lines[i], "x=[-1 " + std::to_string(2 * i + 1) +
                              "] label=" + std::to_string(i));
    }
  }
  EXPECT_EQ(LinesOf(LabelledRows(1).Map(Function::OnStack(WriteFirstOfX))),
            Lines({"x=[-1 1] label=0"}));
}

TEST(Writers, StartANewFieldAsZerosAndNameOneThatIsNeverWritten) {
  for (const auto make : {Function::OnElement, Function::OnStack}) {
    const auto mapped = [&](ElementSpec output) {
      return Range(1).Map(make(WriteFirstOfX, {.output = std::move(output)}));
    };
    EXPECT_EQ(LinesOf(mapped({XAndLabel()[0]})), Lines({"x=[-1 0]"}));
    EXPECT_TRUE(FailsAfter(mapped(XAndLabel()), 0, {"label", "not written"}));
  }
  const auto forgetful = [](int64_t index, const ElementWriter& out) {
    if (index != 2) *out["label"].data<int64_t>() = index;
    *out["x"].data<int64_t>() = index;
    return absl::OkStatus();
  };
  EXPECT_TRUE(FailsAfter(FromIndexed(XAndLabel(), 9, forgetful), 2,
                         {"index 2", "label", "not written"}));
}

// It never ends, and writes only x.
class OnlyX : public Generator {
 public:
  absl::StatusOr<bool> Next(const ElementWriter& out,
                            const std::stop_token& /*stop*/) override {
    *out["x"].data<int64_t>() = 1;
    return true;
  }
  absl::StatusOr<std::string> Save() const override { return "its own"; }
  absl::Status Restore(std::string_view /*state*/) override {
    return absl::OkStatus();
  }
};
class AnotherOnlyX final : public OnlyX {};

TEST(Writers, NameAFieldThatAGeneratorNeverWrites) {
  EXPECT_TRUE(FailsAfter(FromGenerator(XAndLabel(), std::make_unique<OnlyX>), 0,
                         {"label", "not written"}));
}

TEST(Writers, AreKnownToAStateByNameOrElseByClass) {
  const ElementSpec spec = {XAndLabel()[0]};
  const auto own = [] { return std::make_unique<OnlyX>(); };
  const auto other = [] { return std::make_unique<AnotherOnlyX>(); };
  const auto read = [](int64_t /*index*/, const ElementWriter& out) {
    *out["x"].data<int64_t>() = 1;
    return absl::OkStatus();
  };
  const auto restore = [](const Dataset& saved, const Dataset& onto) {
    Feed feed = HostStrategy(1, 1).Distribute(saved.Batch(2)).value();
    for (int step = 0; step < 600; ++step) feed.Next().value();
    const std::string state = feed.position().ToBytes().value();
    auto resumed = HostStrategy(1, 1).Distribute(
        onto.Batch(2), {.start = Position::FromBytes(state).value()});
    return resumed.ok() ? resumed->Next().status() : resumed.status();
  };
  EXPECT_OK(restore(FromGenerator(spec, own), FromGenerator(spec, own)));
  EXPECT_TRUE(
      Fails(restore(FromGenerator(spec, own), FromGenerator(spec, other)),
            absl::StatusCode::kAborted, {"generator's class"}));
  EXPECT_OK(restore(FromGenerator(spec, own, {"a"}),
                    FromGenerator(spec, other, {"a"})));
  for (const auto& [saved, onto] :
       {std::pair(FromGenerator(spec, own, {"a"}),
                  FromGenerator(spec, own, {"b"})),
        std::pair(FromIndexed(spec, 9999, read, {"a"}),
                  FromIndexed(spec, 9999, read, {"b"}))}) {
    EXPECT_THAT(restore(saved, onto).ToString(),
                testing::HasSubstr("the name 'b' here, but 'a' in the state"));
  }
}

// Element i has i boxes.
Dataset ImagesWithBoxes() {
  return FromIndexed(
      {{"image", DType::kUInt8, {3, 1}}, {"boxes", DType::kInt64, {-1, 1}}}, 3,
      [](int64_t index, const ElementWriter& out) {
        *out["image"].data<uint8_t>() = 9;
        for (int64_t& box : out.Resize("boxes", {index, 1}).values<int64_t>())
          box = 7;
        return absl::OkStatus();
      });
}

absl::Status WriteNothing(const ElementView& /*in*/,
                          const ElementWriter& /*out*/) {
  return absl::OkStatus();
}

TEST(Writers, GiveAListTheLengthOfTheInputWithItsName) {
  const Dataset data = ImagesWithBoxes();
  const Lines lines = LinesOf(data.Map(
      Function::OnElement(WriteNothing, {.output = data.element_spec()})));
  EXPECT_EQ(lines, LinesOf(data));
  EXPECT_EQ(lines.back(), "image=[[9] [0] [0]] boxes=[[7] [7]]");
}

TEST(Writers, DoNotGuessTheLengthOfAList) {
  const Dataset data = ImagesWithBoxes();
  EXPECT_TRUE(IsMistake(
      data.Map(Function::OnElement(
          WriteNothing, {.output = {{{"areas", DType::kInt64, {-1}}}}})),
      "set `resizes`"));
  EXPECT_TRUE(FailsAfter(
      data.Map(Function::OnElement(
          WriteNothing, {.output = data.element_spec(), .resizes = true})),
      1, {"boxes", "not written"}));
}

}  // namespace
}  // namespace mirrorfeed::test
