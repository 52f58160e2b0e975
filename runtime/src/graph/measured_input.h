#ifndef MIRRORFEED_RUNTIME_SRC_GRAPH_MEASURED_INPUT_H_
#define MIRRORFEED_RUNTIME_SRC_GRAPH_MEASURED_INPUT_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/src/graph/lookahead.h"
#include "runtime/src/tables/measured.h"

namespace mirrorfeed::internal {

// Whether the lengths of a node's lists are known with no element computed.
bool HasIndexedLengths(const Node& node);

// The input of a stage that goes by its elements' lengths. It takes them from
// an index where there is one, and otherwise has the elements evaluated.
class MeasuredInput {
 public:
  // Durations are counted in microseconds.
  static constexpr double kUnitsPerSecond = 1e6;

  struct Options {
    // Lists, which must have one length; or one scalar, which is the length. A
    // floating-point one is a duration.
    std::vector<size_t> fields = {};
    // Null if HasIndexedLengths.
    FieldSelector evaluates = nullptr;
  };

  // For the input of `node`.
  MeasuredInput(const Node& node, RunContext& context, Options options);

  // Neighbouring elements of one read.
  struct Run {
    std::shared_ptr<const Measured> read;
    int64_t first = 0;
    int64_t end = 0;
  };
  // The next elements, without taking them; none at the end. An element that
  // has failed is taken, and gives its error.
  absl::StatusOr<Run> Peek();
  // Takes some of those.
  void Take(int64_t count);
  // Elements whose lengths have this sum will probably be taken soon.
  void Expect(int64_t length);

  // To be called when elements have been taken that give no result, and with 0
  // when one has given any. An endless input of those is an error, not a hang.
  absl::Status CountUnused(int64_t count);

  void Open();
  absl::Status Drain() { return input_.Drain(); }
  void Save(State& state) const;
  absl::Status Restore(StateReader& state);
  std::vector<int64_t> BlendInputCounts() const {
    return input_.BlendInputCounts(0);
  }

 private:
  absl::StatusOr<Block> Measure(const Block& elements);
  // Returns false if some have to be evaluated first.
  bool FindLengths(Measured& read) const;

  const Node& node_;
  RunContext& context_;
  const Options options_;
  Lookahead input_;
  std::shared_ptr<const Measured> read_;  // What `input_` has read last.
  // Peek has looked at the next element. A restore does so again, which leaves
  // the input where any other way to this position would.
  bool has_peeked_ = false;
  int64_t unused_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_GRAPH_MEASURED_INPUT_H_
