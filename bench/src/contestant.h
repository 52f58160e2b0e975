// What is timed: something that delivers one step after another, for ever.
//
// Within the benchmarks every failure is thrown, since it ends the whole run.
// RunSuite turns it back into a status.

#ifndef MIRRORFEED_BENCH_CONTESTANT_H_
#define MIRRORFEED_BENCH_CONTESTANT_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace mirrorfeed::bench {

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

inline void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw absl::BadStatusOrAccess(status);
}

inline int64_t CeilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Consecutive rows of a step, in host memory.
struct Rows {
  int64_t count = 0;
  const std::byte* values = nullptr;
  // The lowest byte of each row's label, if there are any.
  const std::byte* labels = nullptr;
  // For tokens: as `values`.
  const std::byte* targets = nullptr;
  // For images-recipe, in place of `labels`: kRecipeClasses for each row.
  const float* soft_labels = nullptr;
};
using RowsVisitor = std::function<void(const Rows&)>;

class Contestant {
 public:
  virtual ~Contestant() = default;

  // Gives back the current step, waits for the next and returns its rows. One
  // epoch follows another with no mark between them.
  virtual int64_t Next() = 0;
  // The trainer's work on the current step, for the rows that have any.
  virtual void Consume() {}
  // Shows the current step's bytes, in order, as the trainer would find them.
  virtual void Inspect(const RowsVisitor& visit) = 0;
  // Waits for whatever has been queued on a GPU.
  virtual void Synchronize() {}
  // Threads that spin must sleep while it is another contestant's turn.
  virtual void SetOnTurn(bool /*on_turn*/) {}

  virtual int64_t steps_per_epoch() const = 0;
  // The most steps that it can prepare while nobody asks.
  virtual int64_t steps_ahead() const = 0;
  // How many times it delivers each row: once to each GPU, or just once.
  virtual int64_t copies() const { return 1; }
  virtual std::string settings() const = 0;
  // The buffers on the host that it tells its user of.
  virtual int64_t stated_bytes() const { return 0; }
  // Profile::shared_seconds, since the last call.
  virtual double TakeSharedSeconds() { return 0; }
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_CONTESTANT_H_
