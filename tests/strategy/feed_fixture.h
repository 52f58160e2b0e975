// The one suite that every back end and path must pass.

#ifndef MIRRORFEED_TESTS_STRATEGY_FEED_FIXTURE_H_
#define MIRRORFEED_TESTS_STRATEGY_FEED_FIXTURE_H_

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "mirrorfeed/strategy.h"
#include "tests/strategy/fake_cuda.h"
#include "tests/strategy/trainer.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {

inline constexpr int64_t kMiB = int64_t{1} << 20;

enum class BackEnd : uint8_t {
  kHost,
  kFakeCuda,  // The CUDA back end's own code, on the fake.
  kCuda,
};

std::string NameOf(BackEnd back_end);

// Ends a test that hangs, and fails one that breaks a rule of the fake or
// leaves anything allocated on it. Helpers throw where they cannot go on.
class BackEndTest : public testing::Test {
 protected:
  void Use(BackEnd back_end);
  void TearDown() override;

  std::shared_ptr<internal::StrategyState> MakeMirror(
      const StrategyOptions& options) const;
  MirroredStrategy MakeStrategy(int64_t replicas, int64_t threads = 2) const;
  Trainer MakeTrainer(int64_t replicas, int64_t threads = 2) const;
  // Calls `work` with each worker's strategy, on a thread of its own.
  void OnWorkers(
      int count, StrategyOptions options,
      const std::function<void(const MirroredStrategy&)>& work) const;

  // Whether those workers talk through mailboxes, or else a fake of MPI.
  bool uses_mailboxes_ = false;
  // Null on the host.
  std::shared_ptr<internal::CudaApi> cuda_;
  // Null unless that is the fake.
  std::shared_ptr<FakeCuda> fake_;
  std::vector<internal::DevicePtr> devices_;
};

// On every back end and path.
class FeedTest : public BackEndTest,
                 public testing::WithParamInterface<std::tuple<BackEnd, Path>> {
 protected:
  void SetUp() override { Use(back_end()); }

  static BackEnd back_end() { return std::get<BackEnd>(GetParam()); }
  static Path path() { return std::get<Path>(GetParam()); }
  // `options`, on the path under test.
  static FeedOptions OnPath(FeedOptions options = {});
};

// The same for sources other than tensors, which cannot be resident.
class StreamedFeedTest : public FeedTest {};

struct ClusterBackEnd {
  BackEnd back_end;
  bool uses_mailboxes;
};

inline constexpr auto kClusterBackEnds =
    std::to_array<ClusterBackEnd>({{BackEnd::kHost, false},
                                   {BackEnd::kHost, true},
                                   {BackEnd::kFakeCuda, false}});

std::string ClusterTestName(const testing::TestParamInfo<ClusterBackEnd>& info);

// For suites of several workers, which are instantiated with those two.
class ClusterFixture : public BackEndTest,
                       public testing::WithParamInterface<ClusterBackEnd> {
 protected:
  void SetUp() override {
    Use(GetParam().back_end);
    uses_mailboxes_ = GetParam().uses_mailboxes;
  }
};

Ids Iota(int64_t count, int64_t first = 0);
// Slices of the int64 field "id", from 0.
Dataset IdRows(int64_t count);

// These throw if there is no step, or no such field.
Step NextStep(Feed& feed);
Ids Read(const Replica& replica, const char* field = "id");
Ids Read(const Step& step, const char* field = "id");

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_FEED_FIXTURE_H_
