// The input of a stage that needs its elements' values or shapes.

#ifndef MIRRORFEED_RUNTIME_GRAPH_EVALUATING_CURSOR_H_
#define MIRRORFEED_RUNTIME_GRAPH_EVALUATING_CURSOR_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// Gives its input's elements with some fields computed; see Evaluation.
//
// Where computing is costly, it reads ahead and lets the workers evaluate
// what will be asked for next, so that they do not idle between a stage's
// requests. None of that shows: it saves the position of what it has handed on,
// rewinds its input before the next pass, and never runs stateful code early.
class EvaluatingCursor final : public Cursor {
 public:
  struct Options {
    // If it is null, the elements are handed on as they are.
    FieldSelector fields = nullptr;
    // By default, that of the input.
    std::optional<Workload> workload = std::nullopt;
    // Makes the elements to evaluate, one from each of the input's.
    std::function<Block(const Block&)> derive = nullptr;
    // See TakeInputs.
    bool keeps_inputs = false;
  };

  // For the first input of `node`.
  EvaluatingCursor(const Node& node, RunContext& context, Options options)
      : EvaluatingCursor(node.label(), *node.inputs()[0],
                         node.inputs()[0]->MakeCursor(context), context,
                         std::move(options)) {}
  // Its own errors start with `label`. `input` runs `input_node`.
  EvaluatingCursor(const std::string& label, const Node& input_node,
                   std::unique_ptr<Cursor> input, RunContext& context,
                   Options options);

  void Open() override;
  AdvanceResult Advance(int64_t count, Block* out) override;
  absl::Status Drain() override;
  void Save(State& state) const override;
  absl::Status Restore(StateReader& state) override;
  std::vector<int64_t> BlendInputCounts(int64_t unread) const override;

  // What the last Advance handed on, as the input gave it. It is empty unless
  // there are `fields`.
  Block TakeInputs() { return std::exchange(inputs_, {}); }

 private:
  // What one call to the input gave.
  struct Chunk {
    int64_t left() const { return inputs.size() - served; }
    bool is_last() const { return ends_pass || is_abandoned || !error.ok(); }

    State snapshot;  // The input's, from before that call.
    Block inputs = {};
    absl::Status error = absl::OkStatus();
    bool ends_pass = false;
    // The call was cut short, so the input has to go back to `snapshot`.
    bool is_abandoned = false;
    bool is_speculative = false;
    Skipped skipped = {};
    // With `hides_blend_`: BlendInputCounts, from before that call.
    std::vector<int64_t> taken = {};
    int64_t bytes = 0;
    int64_t served = 0;
    // Null before it has been started, and once it has given `results`.
    std::unique_ptr<Evaluation> evaluation = nullptr;
    std::optional<Block> results = std::nullopt;
  };

  AdvanceResult EvaluateNow(int64_t count, Block& out);
  AdvanceResult AdvanceThroughChunks(int64_t count, Block* out);
  Chunk& Read(int64_t count);
  // Reads and starts what is missing of `needed` elements, and more after them.
  void KeepAhead(int64_t needed);
  void ReadSpeculatively(int64_t count);
  void PauseSpeculation();
  int64_t ElementsToKeepAhead() const;
  absl::Status Start(Chunk& chunk, Priority priority);
  // It may abandon the chunk instead.
  absl::Status FinishFront();
  void HelpUntilFrontIsDone();
  // Puts the input where it would be had nothing been read ahead.
  absl::Status RewindInput();
  void Forget();

  const std::string& label_;
  const Properties& properties_;
  const std::unique_ptr<Cursor> input_;
  RunContext& context_;
  const Options options_;
  const Workload workload_;
  const bool can_run_ahead_;
  // Its elements are made of differing numbers of a blend's.
  const bool hides_blend_;
  // So that what is taken, skipped or dropped is counted with its element.
  const bool reads_singly_;
  // How many cursors like this one share the memory.
  const int64_t peers_;

  std::deque<Chunk> chunks_;
  Block inputs_;
  // The error of the rewind in Open, for the next Advance to give.
  absl::Status open_error_;
  int64_t largest_request_ = 0;
  // Of the last chunk that was finished; 0 before the first.
  int64_t bytes_per_element_ = 0;
};

// The first input of `node`, with those fields computed unless they are null.
inline std::unique_ptr<Cursor> EvaluatedInput(const Node& node,
                                              RunContext& context,
                                              FieldSelector fields) {
  return std::make_unique<EvaluatingCursor>(
      node, context, EvaluatingCursor::Options{std::move(fields)});
}

// DynamicFields, or null if no element has any.
inline FieldSelector DynamicFieldsOf(const Properties& elements) {
  return elements.largest ? FieldSelector() : DynamicFields;
}

// FieldsToSplit, or null if MakeSplittable has only cheap work to do.
inline FieldSelector FieldsToSplitOf(const Properties& elements) {
  return elements.workload.costly || !elements.largest ? FieldsToSplit
                                                       : FieldSelector();
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_EVALUATING_CURSOR_H_
