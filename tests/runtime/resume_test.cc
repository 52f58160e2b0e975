#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/graph/state.h"
#include "runtime/src/graph/format_1_text.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::Concat;
using testing::HasSubstr;

// The next step's global batch with its numbers, the end of an epoch, or the
// error.
std::string NextEvent(Feed& feed) {
  const absl::StatusOr<std::optional<Step>> next = feed.Next();
  if (!next.ok()) return "an error";
  if (!*next) return Concat("on to epoch ", feed.epoch());
  const Step& step = **next;
  std::string text =
      Concat(step.epoch(), "/", step.index(), " of ", step.global_rows());
  for (const FieldSpec& field : feed.plan().optimized.back().element) {
    std::vector<double> values;
    for (int replica = 0; replica < step.replicas(); ++replica) {
      const Array share =
          ToArray(field.name, step.replica(replica).Read(field.name).value());
      values.insert(values.end(), share.values.begin(), share.values.end());
    }
    text += Concat(" ", field.name, "=", absl::StrJoin(values, ","));
  }
  return text;
}

Lines NextEvents(Feed& feed, int64_t count) {
  Lines events;
  while (std::ssize(events) < count && feed.status().ok())
    events.push_back(NextEvent(feed));
  return events;
}

// Saves before every event of a run. From each state, a feed that `start` makes
// anew must give the rest.
absl::Status CheckEveryTail(
    const std::function<absl::StatusOr<Feed>(std::optional<Position>)>& start,
    int64_t count) {
  MF_ASSIGN_OR_RETURN(Feed unbroken, start(std::nullopt));
  Lines states;
  Lines events;
  while (std::ssize(events) < count && unbroken.status().ok()) {
    MF_ASSIGN_OR_RETURN(states.emplace_back(), unbroken.position().ToBytes());
    events.push_back(NextEvent(unbroken));
  }
  for (int64_t i = 0; i < std::ssize(states); ++i) {
    MF_ASSIGN_OR_RETURN(const Position saved, Position::FromBytes(states[i]));
    MF_ASSIGN_OR_RETURN(Feed resumed, start(saved));
    // One that has been resumed is saved again too.
    Lines tail = NextEvents(resumed, 1);
    if (resumed.status().ok()) {
      MF_ASSIGN_OR_RETURN(resumed, start(resumed.position()));
      std::ranges::copy(NextEvents(resumed, std::ssize(events) - i - 1),
                        std::back_inserter(tail));
    }
    if (tail == Lines(events.begin() + i, events.end())) continue;
    return internal::InvalidArgument("from event ", i, " of\n",
                                     absl::StrJoin(events, "\n"), "\ncome\n",
                                     absl::StrJoin(tail, "\n"));
  }
  return absl::OkStatus();
}

absl::Status CheckResuming(const Pipeline& pipeline, Dice& dice) {
  FeedOptions options = {.whole_elements = !pipeline.has_rows()};
  if (dice.OneIn(5)) options.steps_per_epoch = dice.Between(1, 9);
  const bool draws_a_seed = dice.OneIn(3);
  // This one may change what is saved.
  options.optimize.switches["field_pruning"] = !dice.OneIn(3);
  return CheckEveryTail(
      [&](std::optional<Position> start) {
        const MirroredStrategy strategy =
            HostStrategy(options.whole_elements ? 1 : dice.Pick({1, 2, 3, 8}),
                         dice.Pick({1, 2, 5}));
        const Dataset data =
            draws_a_seed ? pipeline.Build().Shuffle(3) : pipeline.Build();
        options.start = std::move(start);
        options.steps_per_slot = dice.Pick<int64_t>({kAuto, 1, 2, 5});
        options.optimize.by_default = !dice.OneIn(3);
        options.path = dice.Pick({Path::kAuto, Path::kStaged, Path::kResident});
        if (!strategy.Explain(data, options).ok()) options.path = Path::kAuto;
        return strategy.Distribute(data, options);
      },
      20);
}

TEST(RandomPipelines, ResumeFromEveryStepInANewFeed) {
  CheckSeeds(CheckResuming, 4'000'000, 200);
}

TEST(Resume, RefusesAnUnbatchThatFieldPruningHasChanged) {
  const Dataset data = Range(40)
                           .Enumerate()
                           .Map(internal::Arange(), {.field = "value"})
                           .PaddedBatch(4, {.drop_remainder = true})
                           .Unbatch()
                           .Select({"index"})
                           .Batch(4);
  const MirroredStrategy strategy = HostStrategy(1, 1);
  ASSERT_OK_AND_ASSIGN(Feed pruned, strategy.Distribute(data));
  ASSERT_OK(pruned.Next());
  FeedOptions options = {
      .start =
          Position::FromBytes(pruned.position().ToBytes().value()).value()};
  EXPECT_OK(strategy.Distribute(data, options));
  options.optimize.by_default = false;
  EXPECT_TRUE(Fails(strategy.Distribute(data, options),
                    absl::StatusCode::kInvalidArgument, {"field_pruning"}));
}

Function Jitter(std::optional<int64_t> seed = std::nullopt) {
  return Function::OnElementRandomly(
      [](const ElementView& in, const ElementWriter& out, Random& random) {
        *out["value"].data<int64_t>() =
            *in["value"].data<int64_t>() +
            100 * static_cast<int64_t>(random() % 1000);
        return absl::OkStatus();
      },
      seed);
}

// Each stage that can draw a seed does.
Dataset Unseeded() {
  const Dataset inner_shuffles = Range(3).FlatMap(
      [](const ElementView& /*outer*/) { return Range(3).Shuffle(3); });
  const Dataset mixed = SampleFromDatasets(
      {inner_shuffles, Range(5).GlobalShuffle(),
       Range(3).Map(internal::StatefulRandom(0, 99, std::nullopt))});
  return mixed.Map(Jitter()).Shuffle(4).Batch(4).Prefetch(4);
}

TEST(Resume, TakesOverDrawnSeedsThroughThreeEpochs) {
  EXPECT_OK(CheckEveryTail(
      [](std::optional<Position> start) {
        const int64_t replicas = start ? 4 : 8;
        return HostStrategy(replicas, 2)
            .Distribute(Unseeded(), {.start = std::move(start)});
      },
      18));
}

Position After(int64_t steps, const Dataset& data,
               const FeedOptions& options = {}) {
  Feed feed = HostStrategy(2, 2).Distribute(data, options).value();
  for (; steps > 0; --steps) feed.Next().value();
  return feed.position();
}

TEST(Resume, NamesWhatDiffers) {
  const ScratchFolder folder;
  const std::string a = folder.Write("a", "1\n2\n");
  const std::string b = folder.Write("b", "3\n");
  const std::string renamed = folder.Write("c", "3\n");
  const std::string longer = folder.Write("other/b", "3\n4\n");
  const auto lines = [](const Files& files, int64_t seed = 1) {
    return TextLines(files).Shuffle(9, {.seed = seed}).Batch(2);
  };
  const Position saved = After(1, lines({a, b}));
  const auto refusal = [&](const Dataset& data, FeedOptions options = {},
                           int64_t workers = 1) {
    options.start = saved;
    return MirroredStrategy::Create({.devices = {"host"}, .workers = workers})
        .value()
        .Distribute(data, options)
        .status()
        .ToString();
  };
  EXPECT_THAT(refusal(lines({a, b}, 2)),
              HasSubstr("seed 2) here, but Shuffle(9, seed 1) in the state"));
  EXPECT_THAT(refusal(lines(a)),
              HasSubstr("the file list of stage 1 is 1 from a to a"));
  EXPECT_THAT(refusal(lines({a, renamed})), HasSubstr("2 from a to c"));
  EXPECT_THAT(refusal(lines({b, a})), HasSubstr("2 from b to a"));
  EXPECT_THAT(refusal(lines({folder.Write("other/a", "1\n2\n"), longer})),
              HasSubstr("the size of the files of stage 1 is 8 bytes"));
  EXPECT_THAT(
      refusal(lines({a, b}).Take(5)),
      HasSubstr("stage 4 is Take(5) here, but is missing in the state"));
  EXPECT_THAT(refusal(lines({a, b}), {.remainder = Remainder::kDrop}),
              HasSubstr("remainder"));
  EXPECT_THAT(refusal(lines({a, b}), {.steps_per_epoch = 3}),
              HasSubstr("steps_per_epoch is 3"));
  EXPECT_THAT(
      refusal(lines({a, b}), {.auto_shard = AutoShardPolicy::kFile}, 2),
      HasSubstr(
          "FILE among 2 here, but DATA or none in the state; only under DATA"));
  EXPECT_EQ(refusal(lines({a, b}).Prefetch(9),
                    {.remainder = Remainder::kPad,
                     .auto_shard = AutoShardPolicy::kData},
                    2),
            "OK");
  EXPECT_EQ(refusal(lines({folder.Write("moved/a", "1\n2\n"),
                           folder.Write("moved/b", "3\n")})),
            "OK");

  Feed drawn = HostStrategy(1, 1).Distribute(Unseeded()).value();
  EXPECT_THAT(drawn.Seek(After(1, Unseeded())).ToString(),
              HasSubstr("FeedOptions::start takes over"));
}

TEST(Resume, NoticesSmallDifferences) {
  const auto four = [](const ElementView& /*outer*/) { return Range(4); };
  const auto mixed_four = [](const ElementView& /*outer*/) {
    return Range(4).Shuffle(2, {.seed = 1});
  };
  const auto parse = [](int64_t value) {
    return TFRecord(Fixture("examples.tfrecord"))
        .Map(fn::ParseExample(
            {{"absent", DType::kInt64, {}, Tensor::Own(Ids{value}, {})}}));
  };
  const auto tar = [](const char* extension) {
    return WebDataset(Fixture("gnu.tar"), {{"text", {extension}}});
  };
  const Dataset floats = Range(9).Map(fn::Cast(DType::kFloat64));
  const std::vector<std::pair<Dataset, Dataset>> pairs = {
      {Range(2).FlatMap(four).Shuffle(2, {.seed = 1}),
       Range(2).FlatMap(mixed_four)},
      {Range(2).Concatenate(Range(3)).Take(2),
       Range(2).Concatenate(Range(3).Take(2))},
      {Texts({"x/a", "x/b"}), Texts({"x/b", "x/a"})},
      {parse(1), parse(2)},
      {tar("txt"), tar("cls")},
      {floats.Map(fn::Multiply(0.00392157)),
       floats.Map(fn::Multiply(0.00392156862))}};
  const auto resumes = [](const Dataset& saved, const Dataset& now) {
    return HostStrategy(1, 1)
        .Distribute(now.Batch(2), {.start = After(0, saved.Batch(2))})
        .status();
  };
  for (const auto& [saved, now] : pairs)
    EXPECT_THAT(resumes(saved, now).ToString(), HasSubstr("another feed"));
  EXPECT_OK(resumes(Texts({"x/a", "x/b"}), Texts({"y/a", "y/b"})));
  EXPECT_OK(CheckEveryTail(
      [](std::optional<Position> start) {
        const Dataset rows = start ? Range(9).Prefetch(2) : Range(9);
        return HostStrategy(1, 1).Distribute(
            rows.Map(Jitter()).Shuffle(4).Batch(2),
            {.start = std::move(start)});
      },
      9));
}

TEST(Resume, RefusesEveryCutAndEveryChangedByte) {
  const std::string whole = After(2, Unseeded()).ToBytes().value();
  for (size_t at = 0; at < whole.size(); ++at) {
    EXPECT_TRUE(Fails(Position::FromBytes(whole.substr(0, at)),
                      absl::StatusCode::kDataLoss, {"cut short"}));
    std::string changed = whole;
    changed[at] ^= 1 << at % 8;
    EXPECT_FALSE(Position::FromBytes(changed).ok()) << at;
  }
  EXPECT_TRUE(Fails(Position::FromBytes(whole + "\n"),
                    absl::StatusCode::kDataLoss, {"too long"}));
  std::string newer = whole;
  newer[8] = 9;
  EXPECT_TRUE(Fails(Position::FromBytes(newer),
                    absl::StatusCode::kFailedPrecondition,
                    {"format 9", "newer"}));
}

TEST(Resume, HoldsPositionsAndNoData) {
  const auto size = [](int64_t steps, const Dataset& data) {
    return After(steps, data).ToBytes().value().size();
  };
  const auto shuffled = [](const Dataset& rows, int64_t buffer) {
    return rows.Shuffle(buffer, {.seed = 1})
        .Map(internal::Identity())
        .Repeat()
        .Batch(1000);
  };
  EXPECT_LT(size(700, shuffled(Range(3'000'000).Map(Jitter(1)).GlobalShuffle(),
                               1'000'000)),
            1024);
  std::vector<Dataset> corpora;
  for (int64_t i = 0; i < 50; ++i)
    corpora.push_back(
        TokenWindows(Fixture("llmc.bin"), {.length = 2, .stride = i + 1})
            .GlobalShuffle()
            .Repeat());
  EXPECT_LT(size(100, SampleFromDatasets(corpora).Batch(9)), 4096);
  const ScratchFolder folder;
  Dataset lines = TextLines(folder.Write("lines", std::string(500'000, '\n')));
  const auto cycle = [&](int64_t length) {
    return Range(length).Interleave(
        [&](const ElementView& /*outer*/) { return lines; }, {length});
  };
  EXPECT_LT(size(300, shuffled(cycle(4), 100'000)), 2048);
  EXPECT_LT(size(300, shuffled(cycle(64), 10)), 2048 + 64 * 100);
}

class Counter : public Generator {
 public:
  absl::StatusOr<bool> Next(const ElementWriter& out,
                            const std::stop_token& /*stop*/) override {
    *out["value"].data<int64_t>() = next_++;
    return true;
  }

 protected:
  int64_t next_ = 0;
};

class SavedCounter final : public Counter {
 public:
  absl::StatusOr<std::string> Save() const override {
    return std::to_string(next_);
  }
  absl::Status Restore(std::string_view state) override {
    next_ = std::stoll(std::string(state));
    return absl::OkStatus();
  }
};

template <typename Kind>
Dataset Counting() {
  return FromGenerator({{"value", DType::kInt64}},
                       [] { return std::make_unique<Kind>(); });
}

TEST(Resume, CannotSaveUsersCodeThatHasNoHooks) {
  const Function stateful =
      Function::OnValue<int64_t>([](int64_t value) { return value; });
  EXPECT_TRUE(Fails(After(1, Counting<Counter>().Batch(2)).ToBytes(),
                    absl::StatusCode::kFailedPrecondition,
                    {"stage 1, Generator", "Generator::Save"}));
  EXPECT_TRUE(
      Fails(After(1, Range(9).Map(stateful).Shuffle(2).Batch(2)).ToBytes(),
            absl::StatusCode::kFailedPrecondition, {"stage 2, Map"}));
  const Function hooked = Function::OnValue<int64_t>(
      [](int64_t value) { return value; },
      {.save = [] { return ""; },
       .restore = [](std::string_view /*state*/) { return absl::OkStatus(); }});
  const Dataset shared = Range(4).Interleave(
      [&](const ElementView& /*outer*/) { return Range(9).Map(hooked); }, {2});
  EXPECT_TRUE(Fails(After(1, shared.Batch(2)).ToBytes(),
                    absl::StatusCode::kFailedPrecondition,
                    {"stage 2, Map", "give each its own"}));
}

TEST(Resume, RefusesACallableWhosePurityChanged) {
  const auto options = [](bool pure) -> CallableOptions {
    return {.pure = pure,
            .save = [] { return ""; },
            .restore = [](std::string_view) { return absl::OkStatus(); }};
  };
  const std::function<Dataset(bool)> pipelines[] = {
      [&](bool pure) {
        return Range(99).Map(Function::OnValue<int64_t>(
            [](int64_t value) { return value; }, options(pure)));
      },
      [&](bool pure) {
        return Range(99).Filter(Function::Predicate(
            [](const ElementView& /*row*/) { return true; }, options(pure)));
      }};
  for (const auto& data : pipelines) {
    for (const bool was_pure : {false, true}) {
      const auto resume = [&](bool pure) {
        return HostStrategy(1, 1).Distribute(
            data(pure).Batch(2), {.start = After(3, data(was_pure).Batch(2))});
      };
      EXPECT_OK(resume(was_pure).status());
      EXPECT_TRUE(Fails(resume(!was_pure), absl::StatusCode::kInvalidArgument,
                        {"the callable of stage 2 is", "not pure"}));
    }
  }
}

// What pipeline files cannot name. With MIRRORFEED_WRITE_STATES it writes a
// fixture that is missing.
TEST(Resume, ReadsEveryFormatOfUsersCode) {
  const auto data = [] {
    const auto total = std::make_shared<int64_t>(0);
    const Function add_up = Function::OnValue<int64_t>(
        [total](int64_t value) { return *total += value; },
        {.save = [total] { return std::to_string(*total); },
         .restore =
             [total](std::string_view state) {
               *total = std::stoll(std::string(state));
               return absl::OkStatus();
             }});
    const Dataset indexed =
        FromIndexed({{"index", DType::kInt64}}, 99,
                    [](int64_t index, const ElementWriter& out) {
                      *out["index"].data<int64_t>() = -index;
                      return absl::OkStatus();
                    });
    return Zip({Counting<SavedCounter>().Map(add_up).Map(Jitter(5)), indexed})
        .Shuffle(3, {.seed = 1})
        .Batch(2);
  };
  const auto path = [](int format) {
    return Fixture(Concat("states/format-", format, "/users-code.state"));
  };
  if (std::getenv("MIRRORFEED_WRITE_STATES") != nullptr &&
      !std::filesystem::exists(path(internal::kStateFormat))) {
    ASSERT_OK(After(5, data()).Save(path(internal::kStateFormat)));
  }
  Feed unbroken = HostStrategy(1, 1).Distribute(data()).value();
  NextEvents(unbroken, 5);
  const Lines expected = NextEvents(unbroken, 60);
  for (int format = 1; format <= internal::kStateFormat; ++format) {
    ASSERT_OK_AND_ASSIGN(const Position saved, Position::Load(path(format)));
    ASSERT_OK_AND_ASSIGN(
        Feed resumed, HostStrategy(2, 2).Distribute(data(), {.start = saved}));
    EXPECT_EQ(NextEvents(resumed, 60), expected) << format;
  }
}

TEST(Format1, SpellsAFieldThatIsNamedLikeADrawnSeed) {
  internal::StageId stage = {"Map"};
  stage.arguments.emplace_back("function", "Add(1)");
  stage.arguments.emplace_back("field", "drawn seeds");
  EXPECT_EQ(internal::Format1Text(stage), "Map(Add(1) on seeds)");
}

}  // namespace
}  // namespace mirrorfeed::test
