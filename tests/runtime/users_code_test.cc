// Users' sources and callables: when they run, and what their failures become.

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <latch>
#include <memory>
#include <mutex>
#include <new>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using absl::StatusCode;
using testing::ElementsAre;

// Is told of each value, and may fail it.
using Hook = std::function<absl::Status(int64_t value)>;

ElementSpec ValueSpec() { return {{"value", DType::kInt64}}; }

// Has no Save and Restore.
class CountingGenerator final : public Generator {
 public:
  CountingGenerator(int64_t count, Hook hook)
      : count_(count), hook_(std::move(hook)) {}

  absl::StatusOr<bool> Next(const ElementWriter& out,
                            const std::stop_token& /*stop*/) override {
    if (next_ == count_) return false;
    MF_RETURN_IF_ERROR(hook_(next_));
    *out["value"].data<int64_t>() = next_++;
    return true;
  }

 private:
  int64_t count_;
  Hook hook_;
  int64_t next_ = 0;
};

// Each of these gives 0 to `count` - 1 through one kind of a user's code.
Dataset Generated(int64_t count, const Hook& hook) {
  return FromGenerator(ValueSpec(), [=] {
    return std::make_unique<CountingGenerator>(count, hook);
  });
}

Dataset Indexed(int64_t count, const Hook& hook) {
  return FromIndexed(ValueSpec(), count,
                     [hook](int64_t index, const ElementWriter& out) {
                       *out["value"].data<int64_t>() = index;
                       return hook(index);
                     });
}

Function::Callable Copying(const Hook& hook) {
  return [hook](const ElementView& in, const ElementWriter& out) {
    int64_t* next = out["value"].data<int64_t>();
    for (const int64_t value : in["value"].values<int64_t>()) {
      MF_RETURN_IF_ERROR(hook(value));
      *next++ = value;
    }
    return absl::OkStatus();
  };
}

Dataset MappedInOrder(int64_t count, const Hook& hook) {
  return Range(count).Map(Function::OnElement(Copying(hook), {.name = "mine"}));
}

Dataset MappedPurely(int64_t count, const Hook& hook) {
  return Range(count).Map(
      Function::OnElement(Copying(hook), {.name = "mine", .pure = true}));
}

Dataset MappedInStacks(int64_t count, const Hook& hook) {
  return Range(count).Map(
      Function::OnStack(Copying(hook), {.name = "mine", .pure = true}));
}

absl::Status Accept(int64_t /*value*/) { return absl::OkStatus(); }

Hook From(int64_t first, const std::function<absl::Status()>& fail) {
  return
      [=](int64_t value) { return value < first ? absl::OkStatus() : fail(); };
}

absl::Status Missing() { return absl::NotFoundError("no such row"); }

struct Kind {
  std::string name;
  Dataset (*make)(int64_t count, const Hook& hook);
  // What an error at element 703 must say.
  std::string place;
};

class UsersCode : public testing::TestWithParam<Kind> {};

INSTANTIATE_TEST_SUITE_P(
    , UsersCode,
    testing::Values(
        Kind{"Generator", Generated, "stage 1, Generator(), at element 703"},
        Kind{"Indexed", Indexed, "stage 1, Indexed, at index 703"},
        Kind{"Stateful", MappedInOrder, "stage 2, Map(mine)"},
        Kind{"Pure", MappedPurely, "stage 2, ParallelMap(mine)"},
        Kind{"Stacked", MappedInStacks, "stage 2, ParallelMap(mine)"}),
    [](const auto& info) { return info.param.name; });

TEST_P(UsersCode, FailsAtItsEarliestErrorAfterTheGoodSteps) {
  const Hook hook = [](int64_t value) {
    return value < 703 ? absl::OkStatus()
                       : absl::NotFoundError("no " + std::to_string(value));
  };
  for (const int64_t threads : {1, 4}) {
    const Outcome outcome =
        RunEpoch(GetParam().make(2000, hook).Batch(10), threads);
    EXPECT_EQ(outcome.ids, IdsFrom(0, 700));
    EXPECT_TRUE(Fails(outcome.status, StatusCode::kNotFound,
                      {GetParam().place, "no 703"}));
  }
}

TEST_P(UsersCode, MayThrowAnything) {
  struct Throw {
    absl::Status (*raise)();
    StatusCode code;
    std::string words;
  };
  const std::vector<Throw> throws = {
      {[]() -> absl::Status { throw std::out_of_range("too far"); },
       StatusCode::kUnknown, "too far"},
      {[]() -> absl::Status { throw std::bad_alloc(); },
       StatusCode::kResourceExhausted, "out of memory"},
      {[]() -> absl::Status { throw 42; }, StatusCode::kUnknown,
       "unknown type"}};
  for (const auto& [raise, code, words] : throws) {
    const Outcome outcome =
        RunEpoch(GetParam().make(800, From(703, raise)).Batch(10));
    EXPECT_EQ(outcome.ids, IdsFrom(0, 700));
    EXPECT_TRUE(Fails(outcome.status, code, {GetParam().place, words}));
  }
}

TEST_P(UsersCode, DoesNotFailOnARowThatIsNeverAskedFor) {
  const Outcome outcome =
      RunEpoch(GetParam().make(100, From(20, Missing)).Batch(5).Take(4));
  EXPECT_EQ(outcome.ids, IdsFrom(0, 20));
  EXPECT_OK(outcome.status);
}

TEST_P(UsersCode, RunsAgainAfterAResetThatFollowsItsError) {
  std::atomic<bool> is_mended = false;
  const Hook hook =
      From(6, [&] { return is_mended ? absl::OkStatus() : Missing(); });
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(2, 2).Distribute(
                                      GetParam().make(9, hook).Batch(4)));
  EXPECT_EQ(ReadEpoch(feed), IdsFrom(0, 4));
  is_mended = true;
  EXPECT_TRUE(Fails(feed.Next(), StatusCode::kNotFound));
  ASSERT_OK(feed.Reset(0));
  EXPECT_EQ(ReadEpoch(feed), IdsFrom(0, 9));
  EXPECT_OK(feed.status());
}

TEST_P(UsersCode, IsReleasedWithItsFeedEvenAfterAnError) {
  const auto captured = std::make_shared<int>();
  EXPECT_FALSE(
      RunEpoch(GetParam()
                   .make(99, From(50, [captured] { return Missing(); }))
                   .Shuffle(9)
                   .Batch(4))
          .status.ok());
  EXPECT_EQ(captured.use_count(), 1);
}

// The values that a hook was told of, on any threads.
class Log {
 public:
  Hook hook() {
    return [this](int64_t value) {
      const std::lock_guard lock(mutex_);
      values_.push_back(value);
      return absl::OkStatus();
    };
  }
  const Ids& values() const { return values_; }

 private:
  std::mutex mutex_;
  Ids values_;
};

TEST(PureCode, RunsOnlyForRowsThatAreDelivered) {
  for (const auto make : {Indexed, MappedPurely, MappedInStacks}) {
    Log log;
    const Dataset data = make(1000, log.hook()).Skip(10).Shard(7, 2);
    const Outcome outcome =
        RunEpoch(data.Shuffle(50, {1, false}).Batch(4).Take(3), 4);
    EXPECT_EQ(outcome.ids.size(), 12);
    EXPECT_THAT(outcome.ids, testing::IsSubsetOf(log.values()));
    EXPECT_THAT(log.values(), testing::Each(testing::AnyOfArray(outcome.ids)));
  }
}

TEST(PureCode, OverlapsNoMoreThanItsMapAllows) {
  for (const int64_t most : {1, 2}) {
    std::atomic<int64_t> running = 0;
    const Hook hook = [&](int64_t /*value*/) {
      const bool is_crowded = ++running > most;
      std::this_thread::yield();
      --running;
      return is_crowded ? absl::InternalError("crowded") : absl::OkStatus();
    };
    const Function function =
        Function::OnElement(Copying(hook), {.pure = true});
    const Dataset data =
        Range(2000).Map(function, {.num_parallel_calls = most});
    ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(2, 8).Distribute(
                                        data.Batch(50), {.steps_per_slot = 1}));
    EXPECT_EQ(ReadEpoch(feed).size(), 2000);
    EXPECT_OK(feed.status());
  }
}

TEST(OrderedCode, SeesEachElementOnceAndInOrderEvenIfItIsSkipped) {
  for (const auto make : {Generated, MappedInOrder}) {
    Log log;
    const Outcome outcome = RunEpoch(make(30, log.hook()).Shard(10, 4), 4);
    EXPECT_THAT(outcome.ids, ElementsAre(4, 14, 24));
    // The feed may have begun the next epoch.
    ASSERT_GE(log.values().size(), 30);
    for (size_t call = 0; call < log.values().size(); ++call) {
      ASSERT_EQ(log.values()[call], call % 30);
    }
  }
}

TEST(OrderedCode, WithoutStateHooksRefusesOnlyToGoBack) {
  for (const auto& [make, cure] :
       {std::pair(&Generated, "override Generator::Save"),
        std::pair(&MappedInOrder, "give it save and restore")}) {
    ASSERT_OK_AND_ASSIGN(Feed feed,
                         HostStrategy(1, 2).Distribute(make(9, Accept).Batch(2),
                                                       {.steps_per_slot = 1}));
    ASSERT_OK(feed.Next());
    const Position position = feed.Next().value()->position();
    EXPECT_TRUE(
        Fails(feed.Seek(position), StatusCode::kFailedPrecondition, {cure}));
    EXPECT_EQ(ReadEpoch(feed), IdsFrom(4, 5));
  }
}

TEST(Callable, ThatMisreadsAFieldGetsAnError) {
  const auto run = [](const Function::Callable& callable) {
    return RunEpoch(Range(3).Map(Function::OnElement(callable))).status;
  };
  EXPECT_TRUE(Fails(run([](const ElementView& in, const ElementWriter&) {
                      in["valeu"];
                      return absl::OkStatus();
                    }),
                    StatusCode::kInvalidArgument,
                    {"stage 2", "did you mean 'value'"}));
  EXPECT_TRUE(Fails(run([](const ElementView&, const ElementWriter& out) {
                      *out["value"].data<double>() = 1;
                      return absl::OkStatus();
                    }),
                    StatusCode::kInvalidArgument,
                    {"stage 2", "int64 was read as float64"}));
}

TEST(Callable, AfterABatchIsGivenAllOfItWhateverTheReplicas) {
  const Function reverse = Function::OnElement(
      [](const ElementView& in, const ElementWriter& out) {
        std::ranges::reverse_copy(in["value"].values<int64_t>(),
                                  out["value"].data<int64_t>());
        return absl::OkStatus();
      },
      {.pure = true});
  ASSERT_OK_AND_ASSIGN(
      Feed feed, HostStrategy(3, 2).Distribute(Range(7).Batch(5).Map(reverse)));
  EXPECT_THAT(ReadEpoch(feed), ElementsAre(4, 3, 2, 1, 0, 6, 5));
}

TEST(GeneratorFactory, MayFailToo) {
  EXPECT_TRUE(
      Fails(RunEpoch(FromGenerator(ValueSpec(), [] { return nullptr; })).status,
            StatusCode::kInvalidArgument, {"stage 1", "no generator"}));
  const GeneratorFactory throwing = []() -> std::unique_ptr<Generator> {
    throw std::runtime_error("no connection");
  };
  EXPECT_TRUE(Fails(RunEpoch(FromGenerator(ValueSpec(), throwing)).status,
                    StatusCode::kUnknown, {"stage 1", "no connection"}));
}

TEST(UsersSource, WithElementsTooLargeForMemoryGetsAnError) {
  const ElementSpec huge = {{"value", DType::kInt64, {int64_t{1} << 55}}};
  const auto read = [](int64_t, const ElementWriter&) { return Missing(); };
  for (const Dataset& data : {FromIndexed(huge, 1000, read),
                              FromGenerator(huge, [] { return nullptr; })}) {
    EXPECT_TRUE(Fails(RunEpoch(data).status, StatusCode::kResourceExhausted));
  }
}

class BlockingGenerator final : public Generator {
 public:
  explicit BlockingGenerator(std::latch& entered) : entered_(entered) {}

  absl::StatusOr<bool> Next(const ElementWriter& /*out*/,
                            const std::stop_token& stop) override {
    entered_.count_down();
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, stop, [] { return false; });
    return true;
  }

 private:
  std::latch& entered_;
};

// It would hang otherwise.
TEST(Generator, ThatBlocksIsToldToStopWhenItsFeedGoes) {
  std::latch entered(1);
  const Dataset data = FromGenerator(ValueSpec(), [&] {
    return std::make_unique<BlockingGenerator>(entered);
  });
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       HostStrategy(2, 2).Distribute(
                           data.Prefetch(2).Shuffle(9).Batch(4).Prefetch(2)));
  const std::jthread canceller([&] {
    entered.wait();
    feed.Cancel();
  });
  EXPECT_TRUE(Fails(feed.Next().status(), StatusCode::kCancelled));
}

}  // namespace
}  // namespace mirrorfeed::test
