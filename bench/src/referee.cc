#include "bench/src/referee.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "bench/src/feed_contestant.h"
#include "bench/src/gpu_baselines.h"
#include "bench/src/hand_loop.h"
#include "bench/src/jpeg_loop.h"

namespace mirrorfeed::bench {
namespace {

// Reading the clock twice costs a good part of a small step, so only a sample
// is timed. A prime stride does not fall in with a ring's period.
constexpr int kWaitStride = 7;
constexpr size_t kMaxWaits = 1 << 20;
// A trainer reads its loss now and then. Without that, the host would queue a
// second of work beyond the end of a round.
constexpr int64_t kKernelsPerWait = 100;

double Quantile(std::vector<float>& values, double share) {
  const auto nth = values.begin() + static_cast<int64_t>(share * values.size());
  std::ranges::nth_element(values, nth);
  return *nth;
}

// A trainer waits for its GPU asleep, but a short sleep overshoots by too much.
void PassSeconds(double seconds) {
  constexpr double kShortestSleep = 200e-6;
  const Clock::time_point start = Clock::now();
  if (seconds >= kShortestSleep) {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
  while (SecondsSince(start) < seconds) continue;
}

}  // namespace

Referee::Referee(Options options, Workload workload)
    : options_(std::move(options)), workload_(std::move(workload)) {
  // This makes the contexts, which a trainer has long before its first step.
  for (const auto& device : options_.hardware.Devices(options_.devices))
    ThrowIfError(device->FreeMemory().status());
  feed_variants_ = options_.tune != 0 ? SettingsAroundAuto(workload_, options_)
                                      : std::vector{options_};
}

double Referee::Start() {
  const Clock::time_point start = Clock::now();
  Build(std::max<int64_t>(options_.variant, 0));
  contestant_->SetOnTurn(true);
  Next();
  contestant_->Synchronize();
  const double seconds = SecondsSince(start);
  contestant_->SetOnTurn(false);
  return seconds;
}

void Referee::WarmUp(double seconds) {
  if (options_.variant < 0 && VariantCount() > 1) {
    // Noise only slows, so a variant is judged by the best of its tries. One
    // that is far behind gets no more.
    constexpr int kTries = 5;
    constexpr double kFarBehind = 0.6;
    const double try_seconds = std::max(seconds / (2 * kTries), 0.01);
    std::vector<double> rates(VariantCount());
    for (int attempt = 0; attempt < kTries * VariantCount(); ++attempt) {
      const int variant = attempt % VariantCount();
      if (attempt >= VariantCount() &&
          rates[variant] < kFarBehind * std::ranges::max(rates)) {
        continue;
      }
      Build(variant);
      rates[variant] = std::max(rates[variant], Time(try_seconds).rate());
    }
    Build(std::ranges::max_element(rates) - rates.begin());
  }
  Time(seconds);
}

Round Referee::Time(double seconds) {
  std::vector<float> waits;
  waits.reserve(kMaxWaits);
  const bool has_kernel = options_.kernel_iterations > 0;
  const bool trainer_works = options_.pause_microseconds > 0 || has_kernel;
  const int stride = trainer_works ? 1 : kWaitStride;

  // What was prepared during the others' turns does not count.
  Contestant& contestant = *contestant_;
  contestant.SetOnTurn(true);
  for (int64_t step = 0; step < contestant.steps_ahead(); ++step) {
    Next();
    if (!has_kernel) contestant.Consume();
  }
  contestant.Synchronize();

  const int64_t lap_steps = trainer_works ? 1 : LapSteps();
  Round round;
  int until_sample = 1;
  const Clock::time_point start = Clock::now();
  do {
    for (int64_t step = 0; step < lap_steps; ++step) {
      if (--until_sample == 0) {
        until_sample = stride;
        const Clock::time_point asked = Clock::now();
        round.rows += Next();
        const double wait = SecondsSince(asked);
        if (waits.size() < kMaxWaits) waits.push_back(wait);
      } else {
        round.rows += Next();
      }
      contestant.Consume();
      if (has_kernel && steps_ % kKernelsPerWait == 0) contestant.Synchronize();
    }
  } while (SecondsSince(start) < seconds);
  contestant.Synchronize();
  round.seconds = SecondsSince(start);
  contestant.SetOnTurn(false);

  round.median_wait_seconds = Quantile(waits, 0.5);
  round.p99_wait_seconds = Quantile(waits, 0.99);
  return round;
}

double Referee::IdleCpuShare(double seconds) {
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / seconds;
}

double Referee::EpochGapSeconds() {
  constexpr size_t kEpochs = 3;
  // A thread that has gone to sleep needs this long to start on a step.
  constexpr double kWakeSeconds = 20e-6;
  const int64_t epoch_steps = contestant_->steps_per_epoch();
  const double pause = 2 * Time(0).seconds / epoch_steps + kWakeSeconds;
  // Enough for the ring to fill. The rest of an epoch is hurried through.
  const int64_t slow_steps =
      std::clamp<int64_t>(2 * contestant_->steps_ahead(), 1, epoch_steps);
  const auto slow_step = [&] {
    PassSeconds(pause);
    const Clock::time_point asked = Clock::now();
    Next();
    return SecondsSince(asked);
  };

  std::vector<float> usual_waits;
  std::vector<float> first_waits;
  contestant_->SetOnTurn(true);
  while (first_waits.size() < kEpochs) {
    while ((steps_ + slow_steps) % epoch_steps != 0) Next();
    for (int64_t step = 0; step < slow_steps; ++step) {
      usual_waits.push_back(slow_step());
    }
    first_waits.push_back(slow_step());
  }
  contestant_->SetOnTurn(false);
  return std::max(Quantile(first_waits, 0.5) - Quantile(usual_waits, 0.5), 0.0);
}

Audit Referee::Check(int64_t epoch) {
  Audit audit(workload_, contestant_->copies());
  const int64_t epoch_steps = contestant_->steps_per_epoch();
  contestant_->SetOnTurn(true);
  const int64_t start = std::max(epoch, next_epoch()) * epoch_steps;
  while (steps_ < start) Next();
  for (int64_t step = 0; step < epoch_steps; ++step) {
    Next();
    contestant_->Inspect([&audit](const Rows& rows) { audit.Add(rows); });
  }
  contestant_->SetOnTurn(false);
  return audit;
}

// Wherever it starts, an epoch's count of steps has all an epoch's costs, such
// as filling a shuffle's buffer.
int64_t Referee::LapSteps() const {
  constexpr int64_t kLapBytes = 32 << 20;
  const int64_t epoch_steps = contestant_->steps_per_epoch();
  const bool has_buffer =
      options_.contestant == "mirrorfeed" && options_.stage == "shuffle";
  if (options_.times_whole_epochs || has_buffer) return epoch_steps;
  return std::min(
      epoch_steps,
      CeilDivide(kLapBytes, workload_.batch * workload_.row_bytes()));
}

int Referee::VariantCount() const {
  if (options_.contestant == "mirrorfeed") return std::ssize(feed_variants_);
  if (options_.contestant == "hand-loop") return kHandLoopVariants;
  return options_.contestant == "memcpy" ? kMemcpyVariants : 1;
}

void Referee::Build(int variant) {
  if (variant >= VariantCount()) {
    throw std::invalid_argument("the last variant is " +
                                std::to_string(VariantCount() - 1));
  }
  contestant_ = nullptr;  // First, so that two never count towards the peak.
  contestant_ = MakeContestant(variant);
  steps_ = 0;
}

std::unique_ptr<Contestant> Referee::MakeContestant(int variant) const {
  const std::string& kind = options_.contestant;
  if (kind == "mirrorfeed")
    return MakeFeedContestant(workload_, feed_variants_[variant]);
  if (kind == "hand-loop" || kind == "memcpy") {
    return MakeHandLoop(
        workload_, options_.thread_count(), variant,
        options_.permutes != 0 ? Order::kComputed : Order::kReady);
  }
  if (kind == "libjpeg")
    return MakeJpegLoop(workload_, options_.thread_count());
  if (kind == "constant" && options_.uses_gpu())
    return MakeConstantBatch(workload_, options_);
  if (kind == "copy" && options_.uses_gpu())
    return MakeCopy(workload_, options_);
  throw std::invalid_argument("no contestant '" + kind + "' on this device");
}

int64_t Referee::Next() {
  ++steps_;
  return contestant_->Next();
}

}  // namespace mirrorfeed::bench
