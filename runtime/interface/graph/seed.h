#ifndef MIRRORFEED_RUNTIME_GRAPH_SEED_H_
#define MIRRORFEED_RUNTIME_GRAPH_SEED_H_

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>

#include "kernels/interface/philox.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/stage_id.h"

namespace mirrorfeed::internal {

// While one lives, the seeds that its thread draws follow from `words`. An
// inner pipeline is built again for a replay, and must then draw the same ones.
class SeedScope {
 public:
  explicit SeedScope(const PhiloxStream& words);
  SeedScope(const SeedScope&) = delete;
  SeedScope& operator=(const SeedScope&) = delete;
  ~SeedScope();

  // From the innermost scope, or with none, from the system.
  static int64_t Draw();
  static bool is_active();

 private:
  PhiloxStream words_;
  uint64_t draws_ = 0;
  SeedScope* outer_;
};

// A seed that the user gave, or that was drawn once in its place. It prints as
// "seed 7", so that a run with a drawn one can be repeated.
class Seed {
 public:
  explicit Seed(std::optional<int64_t> given)
      : value_(given ? *given : SeedScope::Draw()), drawn_(!given) {}

  static Seed Drawn(int64_t value) {
    Seed seed(value);
    seed.drawn_ = true;
    return seed;
  }

  int64_t value() const { return value_; }
  std::optional<int64_t> if_drawn() const {
    return drawn_ ? std::optional(value_) : std::nullopt;
  }

  // For FunctionDef::state_id. A run is the same if it is given the seed that
  // it drew, so this does not tell them apart.
  std::string state_id() const { return "seed " + std::to_string(value_); }

  friend std::ostream& operator<<(std::ostream& out, const Seed& seed) {
    return out << (seed.drawn_ ? "drawn seed " : "seed ") << seed.value_;
  }

 private:
  int64_t value_;
  bool drawn_;
};

// How a shuffle of either kind picks its order.
struct Shuffling {
  explicit Shuffling(const ShuffleOptions& options)
      : seed(options.seed),
        reshuffle(options.reshuffle_each_iteration.value_or(true)),
        is_explicit(options.reshuffle_each_iteration &&
                    (options.seed || (reshuffle && SeedScope::is_active()))) {}

  // A run is the same if it is given the seed that it drew.
  void AddArguments(StageId& id) const {
    id.arguments.emplace_back("seed", seed.value());
    id.arguments.emplace_back("reshuffle", reshuffle);
  }

  // Whether the order is the same in every pass and every run.
  bool is_fixed() const { return is_explicit && !reshuffle; }

  friend std::ostream& operator<<(std::ostream& out, const Shuffling& self) {
    return out << self.seed << (self.reshuffle ? "" : ", no reshuffle");
  }

  Seed seed;
  bool reshuffle;
  // The user has given both. An inner pipeline that is said to reshuffle may
  // derive its seed.
  bool is_explicit;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_SEED_H_
