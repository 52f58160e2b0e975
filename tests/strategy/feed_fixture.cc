#include "tests/strategy/feed_fixture.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <thread>
#include <utility>

#include "base/interface/access.h"
#include "strategy/interface/choose_devices.h"
#include "strategy/interface/create_strategy.h"
#include "tests/strategy/require_gpu.h"
#include "tests/strategy/thread_cluster.h"
#include "tests/support/memory_mailboxes.h"

namespace mirrorfeed::test {
namespace {

constexpr unsigned kWatchdogSeconds = 240;

std::string CaseName(const testing::TestParamInfo<FeedTest::ParamType>& info) {
  constexpr std::array kPaths = {"Auto", "Staged", "Resident"};
  const auto [back_end, path] = info.param;
  return NameOf(back_end) + "_" + kPaths[static_cast<int>(path)];
}

auto OnEveryBackEnd(const std::vector<Path>& paths) {
  return testing::Combine(
      testing::Values(BackEnd::kHost, BackEnd::kFakeCuda, BackEnd::kCuda),
      testing::ValuesIn(paths));
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(, FeedTest,
                         OnEveryBackEnd({Path::kAuto, Path::kStaged,
                                         Path::kResident}),
                         CaseName);
INSTANTIATE_TEST_SUITE_P(, StreamedFeedTest,
                         OnEveryBackEnd({Path::kAuto, Path::kStaged}),
                         CaseName);

std::string NameOf(BackEnd back_end) {
  constexpr std::array kBackEnds = {"Host", "FakeCuda", "Cuda"};
  return kBackEnds[static_cast<int>(back_end)];
}

std::string ClusterTestName(
    const testing::TestParamInfo<ClusterBackEnd>& info) {
  return NameOf(info.param.back_end) +
         (info.param.uses_mailboxes ? "_Mailbox" : "");
}

void BackEndTest::Use(BackEnd back_end) {
  alarm(kWatchdogSeconds);
  if (back_end == BackEnd::kFakeCuda) {
    cuda_ = fake_ = std::make_shared<FakeCuda>();
  } else if (back_end == BackEnd::kCuda) {
    RequireGpu();
    if (IsSkipped() || HasFatalFailure()) return;
    cuda_ = internal::CudaRuntime();
  }
  ASSERT_OK_AND_ASSIGN(
      devices_, internal::ChooseDevices({cuda_ ? "cuda" : "host"}, cuda_));
}

void BackEndTest::TearDown() {
  alarm(0);
  if (fake_ == nullptr) return;
  EXPECT_EQ(fake_->TakeViolations(), std::vector<std::string>());
  EXPECT_EQ(fake_->live_objects(), 0);
  EXPECT_EQ(*FakeCuda::GetDevice(), 0) << "the current device was not put back";
}

std::shared_ptr<internal::StrategyState> BackEndTest::MakeMirror(
    const StrategyOptions& options) const {
  return internal::CreateStrategyState(options, devices_).value();
}

MirroredStrategy BackEndTest::MakeStrategy(int64_t replicas,
                                           int64_t threads) const {
  return internal::Access::Make<MirroredStrategy>(
      MakeMirror({.replicas = replicas, .threads = threads}));
}

Trainer BackEndTest::MakeTrainer(int64_t replicas, int64_t threads) const {
  return Trainer(MakeMirror({.replicas = replicas, .threads = threads}));
}

void BackEndTest::OnWorkers(
    int count, StrategyOptions options,
    const std::function<void(const MirroredStrategy&)>& work) const {
  options.threads = 2;
  if (uses_mailboxes_) {
    std::vector<std::jthread> threads;
    options.workers = count;
    for (const std::shared_ptr<Mailbox>& mailbox :
         MemoryMailbox::MakeAll(count)) {
      options.worker_index = std::ssize(threads);
      options.mailbox = mailbox;
      threads.emplace_back([this, options, &work] {
        work(internal::Access::Make<MirroredStrategy>(MakeMirror(options)));
      });
    }
    return;
  }
  RunWorkers(count, [&](internal::Launch launch) {
    work(internal::Access::Make<MirroredStrategy>(
        internal::CreateStrategyState(options, devices_, std::move(launch))
            .value()));
  });
}

FeedOptions FeedTest::OnPath(FeedOptions options) {
  options.path = path();
  return options;
}

Ids Iota(int64_t count, int64_t first) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

Dataset IdRows(int64_t count) {
  return FromTensorSlices({{"id", Tensor::Own(Iota(count), {count})}});
}

Step NextStep(Feed& feed) { return feed.Next().value().value(); }

Ids Read(const Replica& replica, const char* field) {
  const Tensor copy = replica.Read(field).value();
  const auto values = copy.values<int64_t>();
  return {values.begin(), values.end()};
}

Ids Read(const Step& step, const char* field) {
  Ids all;
  for (int replica = 0; replica < step.replicas(); ++replica) {
    const Ids share = Read(step.replica(replica), field);
    all.insert(all.end(), share.begin(), share.end());
  }
  return all;
}

}  // namespace mirrorfeed::test
