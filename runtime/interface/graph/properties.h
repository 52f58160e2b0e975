// What is known of a node's elements before it runs.

#ifndef MIRRORFEED_RUNTIME_GRAPH_PROPERTIES_H_
#define MIRRORFEED_RUNTIME_GRAPH_PROPERTIES_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/interface/arithmetic.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/executor/fill.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Whether a cardinality is a number.
constexpr bool IsCount(int64_t cardinality) { return cardinality >= 0; }

constexpr int64_t SumOfCardinalities(int64_t a, int64_t b) {
  if (a == kInfinite || b == kInfinite) return kInfinite;
  return IsCount(a) && IsCount(b) && SaturatingAdd(a, b) < kUnbounded
             ? a + b
             : kUnknownCardinality;
}

// An operation, and what keeps its constants alive.
struct OwnedOp {
  ValueOp op;
  std::shared_ptr<const void> constants = nullptr;
};

// Whether a value's place on the last axis matters to any of them.
inline bool HasChannels(std::span<const OwnedOp> ops) {
  return std::ranges::any_of(
      ops, [](const OwnedOp& owned) { return owned.op.channels > 1; });
}

// A field whose rows are those of a tensor, with `ops` applied to each value.
struct FieldSource {
  Tensor tensor;
  std::vector<OwnedOp> ops = {};
};

// Says that every element is a row of `table`, or one batch of its rows. Then a
// device that holds the tensors needs only row numbers to make a step.
struct Provenance {
  TablePtr table;
  bool batched = false;
  std::vector<std::optional<FieldSource>> fields = {};
};

// The value that a field has been padded with.
struct PaddingValue {
  // As an integer.
  int64_t number() const;

  DType dtype;
  Cell value;
  // Keeps the text of a string alive.
  std::shared_ptr<const void> owner = nullptr;
  // It marks the targets that have no loss, so later padding must hold it too.
  bool is_ignore_index = false;
};

// Rewrites and plans ask these; they never match names. Each default is the
// safe claim: a stage that leaves one out is slow, but not wrong.
struct Properties {
  ElementSpec spec;
  // `spec` with its unknown dimensions at their largest, if there is a bound.
  // Then no element is dynamic.
  std::optional<ElementSpec> largest = std::nullopt;
  int64_t cardinality = kUnknownCardinality;
  // The size of the last batch stage, while the first axis still is its rows.
  std::optional<int64_t> batch_size = std::nullopt;
  // Elements come from a stage that makes batches, of one size or not.
  bool is_batch = false;
  // Whose part of the data it is, once that has been sharded for workers.
  std::optional<int64_t> worker = std::nullopt;
  // The most steps that a prefetch stage asks for, and whether one leaves that
  // open.
  int64_t prefetch = 0;
  bool prefetches_freely = false;

  // References to a whole pass can be had at once, in a few segments.
  bool random_access = false;
  // A pass depends on those before it, as after a reshuffle.
  bool remembers_passes = true;
  // A user's code runs in order, and the user may see that it has run.
  bool has_side_effects = true;
  // An element may not come until the trainer has had those before it.
  bool may_block = true;
  // It, or an inner pipeline, repeats for ever, and no count is known.
  bool may_be_endless = true;
  // References keep memory alive that would otherwise go, such as a file's
  // chunk. A stage that holds on to a few of many must compact them.
  bool holds_bytes = true;
  // Writing an element may fail.
  bool may_fail = true;

  Workload workload = {};
  std::optional<Provenance> provenance = std::nullopt;
  // By field, unless it is 0 or empty. Rows that fill up a step take it too.
  std::map<std::string, PaddingValue> padding = {};
};

// Adds what holds of elements that are made from those of `input` too. It
// leaves the spec and the counts alone.
void Inherit(const Properties& input, Properties& properties);

// For a stage that computes fields of its elements, and hands on the results.
void MarkEvaluated(Properties& properties);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_PROPERTIES_H_
