// The immutable graph behind a Dataset. A Stage is what the user asked for; a
// Node is a stage joined to its inputs, with what follows from that.

#ifndef MIRRORFEED_RUNTIME_GRAPH_NODE_H_
#define MIRRORFEED_RUNTIME_GRAPH_NODE_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "io/interface/file_system.h"
#include "kernels/interface/value_op.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/indexes.h"
#include "runtime/interface/executor/fill.h"
#include "runtime/interface/graph/stage_id.h"
#include "runtime/interface/graph/traits.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

class Cursor;
class Node;
class Stage;
struct ArrayDef;
struct RunContext;
struct MapStep;

using NodePtr = std::shared_ptr<const Node>;
using StagePtr = std::shared_ptr<const Stage>;
using Inputs = std::span<const NodePtr>;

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
struct Recipe {
  Tensor source;
  std::vector<OwnedOp> ops = {};
};

// Says that every element is a row of `table`, or one batch of its rows. Then a
// device that holds the tensors needs only row numbers to make a step.
struct Provenance {
  TablePtr table;
  bool batched = false;
  std::vector<std::optional<Recipe>> fields = {};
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

// What is known of a node's elements before it runs. Rewrites and plans ask
// these; they never match names. Each default is the safe claim: a stage that
// leaves one out is slow, but not wrong.
struct Properties {
  ElementSpec spec;
  // `spec` with its unknown dimensions at their largest, if there is a bound.
  // Then no element is dynamic.
  std::optional<ElementSpec> largest = std::nullopt;
  int64_t cardinality = kUnknownCardinality;
  // That of the last batch stage, while the first axis still is its rows.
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

// Those of elements that come now from one input and now from another, in the
// first one's order of fields; but for the cardinality.
absl::StatusOr<Properties> EitherOf(Inputs inputs);

// The stages that plans have to tell apart from all others.
enum class StageKind : uint8_t {
  kOther,
  kBlend,
  kCache,
  kIgnoreErrors,
  kPack,
  kPrefetch,
  kRepeat,
  kSelect,
  // It marks the place for the policy HINT.
  kShardHint,
  // Dataset::Shuffle, with its buffer.
  kShuffle,
  kSplit,
  kZip,
};

struct LaterBatch {
  int64_t size = 0;
  // There is a repeat before it.
  bool spans_passes = false;
  // There is a stage that picks or numbers elements by their positions.
  bool is_of_a_part = false;
};

// A stage with the arguments that a saved state has for it.
struct SavedStage {
  StagePtr stage = nullptr;
  // If the user has changed them: what goes on from there, once `stage` has
  // given so many elements. Only a blend is told that number.
  std::function<StagePtr(int64_t given)> successor = nullptr;
  // The successor would misread positions from before the change, so no later
  // stage may hold any.
  bool resizes_batches = false;
};

class Stage {
 public:
  virtual ~Stage() = default;

  // For plans and errors, such as "Batch" and "4096, drop_remainder".
  virtual std::string name() const = 0;
  virtual std::string arguments() const = 0;

  // For saved states. Unlike name() and arguments(), it must never change.
  virtual StageId id() const = 0;

  virtual StageKind kind() const { return StageKind::kOther; }

  // These two properties are cleared after Infer unless they are set here, so a
  // stage that forgets them is safe. The resident path needs `provenance`.
  struct Keeps {
    bool random_access = false;
    bool provenance = false;
  };
  virtual Keeps keeps() const { return {}; }

  // Checks the arguments, and works out the properties.
  virtual absl::StatusOr<Properties> Infer(Inputs inputs) const = 0;

  // Refuses a use that would run, but give what nobody means. Unlike Infer, it
  // sees the pipeline only as the user wrote it, and not after rewrites.
  virtual absl::Status CheckUse(Inputs /*inputs*/) const {
    return absl::OkStatus();
  }

  // `node` holds this stage. It and `context` outlive the cursor.
  virtual std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                             RunContext& context) const = 0;

  // Whether the stage hands on its input unchanged.
  virtual bool is_noop() const { return false; }
  // The seed that it drew, if it needs one and was given none.
  virtual std::optional<int64_t> drawn_seed() const { return std::nullopt; }
  // The same stage, as if it had drawn this one.
  virtual StagePtr WithDrawnSeed(int64_t /*seed*/) const { return nullptr; }

  // The files that a source reads or lists.
  virtual std::vector<FoundFile> files() const { return {}; }
  // Those whose sizes and bytes a saved state should know.
  virtual std::vector<FoundFile> sampled_files() const { return files(); }
  // Those of a source's string fields that its data says are text.
  virtual std::vector<std::string> text_fields() const { return {}; }
  // What the user has called their generator or reader.
  virtual std::string users_name() const { return {}; }
  // Text that tells the values of a source from others, by a few of them.
  virtual absl::StatusOr<std::string> sample() const { return ""; }

  // The array behind a source's field, if its rows are windows.
  virtual const ArrayDef* windows(const std::string& /*field*/) const {
    return nullptr;
  }

  virtual Traits traits(const Node& /*node*/) const { return {}; }
  // The field of its input, or of its example, that `field` is made from.
  virtual std::string OriginOf(const Node& /*node*/,
                               const std::string& field) const {
    return field;
  }
  // Whether the values of `field` have the range that its origin's have.
  virtual bool KeepsValues(const Node& /*node*/,
                           const std::string& /*field*/) const {
    return example() == nullptr;
  }
  // For one that keeps its inputs' order, but not their positions: how many
  // elements it gives before that at `position` of the input `input`.
  virtual std::optional<int64_t> CountBefore(const Node& /*node*/,
                                             size_t /*input*/,
                                             int64_t /*position*/) const {
    return std::nullopt;
  }
  // The functions of a map, in turn; null for any other stage.
  virtual const std::vector<MapStep>* map_steps() const { return nullptr; }
  // The same source on every `workers`-th of its streamed files.
  virtual StagePtr ForWorker(int64_t /*workers*/, int64_t /*index*/) const {
    return nullptr;
  }

  // The same stage with random access, which takes a pass over its files or its
  // input; null if it cannot have that. A `trial` reads nothing.
  virtual absl::StatusOr<StagePtr> Indexed(Inputs /*inputs*/,
                                           bool /*trial*/) const {
    return nullptr;
  }

  // Builds and keeps the indexes of its files; null if it has none.
  using IndexBuilder = std::function<absl::StatusOr<IndexSummary>()>;
  virtual IndexBuilder index_builder() const { return nullptr; }

  // The same stage, laid out for the batches that follow; null if it does not
  // care.
  virtual StagePtr ForBatch(const LaterBatch& /*batch*/) const {
    return nullptr;
  }

  // The same stage, with each batch laid out as `parts` steps of `replicas`
  // shares; null if it does not care. Which rows a part has does not depend on
  // `replicas`. See Table::share_ends.
  virtual StagePtr ForReplicas(int64_t /*replicas*/, int64_t /*parts*/) const {
    return nullptr;
  }

  // The same stage for when `field` holds the input of a device operator, to
  // which it then leaves its own work on that field; null if it cannot.
  virtual StagePtr ForDeviceOperator(const Node& /*node*/,
                                     const std::string& /*field*/) const {
    return nullptr;
  }

  // For a stage with arguments that a restore may change, or takes over.
  // `saved` is of its kind, and may be corrupt. Without a result, or where the
  // result's id is not `saved`, the state is refused.
  virtual SavedStage AsSaved(const StageId& /*saved*/) const { return {}; }

  // For a stage that makes inner pipelines while it runs, such as Interleave:
  // a sample of one, as in InterleaveOptions::example.
  virtual NodePtr example() const { return nullptr; }
  // What makes those.
  virtual InnerPipeline inner_pipeline() const { return nullptr; }
  // The same stage, which puts each of those through `rewrite`.
  using InnerRewrite = std::function<absl::StatusOr<NodePtr>(const NodePtr&)>;
  virtual StagePtr WithInner(const InnerRewrite& /*rewrite*/,
                             const NodePtr& /*example*/) const {
    return nullptr;
  }
};

class Node {
 public:
  // `number` is the stage's place in what the user wrote, from 1. Rewrites keep
  // it, so that errors still point there.
  static absl::StatusOr<NodePtr> Make(StagePtr stage,
                                      std::vector<NodePtr> inputs, int number,
                                      std::string variables = "",
                                      int prefetches_before = 0);

  // A node in the place of this one.
  absl::StatusOr<NodePtr> With(StagePtr stage,
                               std::vector<NodePtr> inputs) const {
    return Make(std::move(stage), std::move(inputs), number_, variables_,
                prefetches_before_);
  }

  const StagePtr& stage() const { return stage_; }
  const std::vector<NodePtr>& inputs() const { return inputs_; }
  const Properties& properties() const { return properties_; }
  int number() const { return number_; }
  // The same without the prefetch stages before it, which must change no
  // result.
  int ordinal() const { return number_ - prefetches_before_; }
  // What its arguments came from, if they were not known when it was written.
  const std::string& variables() const { return variables_; }
  bool is(StageKind kind) const { return stage_->kind() == kind; }
  Traits traits() const { return stage_->traits(*this); }
  // Its stage's, with the variables.
  std::string arguments() const;

  // Such as "stage 3, Batch(4096)".
  const std::string& label() const { return label_; }

  std::unique_ptr<Cursor> MakeCursor(RunContext& context) const;

 private:
  StagePtr stage_;
  std::vector<NodePtr> inputs_;
  Properties properties_;
  int number_ = 0;
  int prefetches_before_ = 0;
  std::string variables_;
  int depth_ = 1;
  int size_ = 1;
  std::string label_;
};

// A source may have `branches` as its inputs, and a stage may have them after
// `input`.
Dataset StartWith(StagePtr source, std::span<const Dataset> branches = {});
Dataset Extend(const Dataset& input, StagePtr stage,
               std::span<const Dataset> branches = {});

// `data`, whose last stage has its arguments from `variables`, such as
// "$count".
Dataset WithVariables(const Dataset& data, std::string variables);

// The first node of `last`'s graph that passes the test, inputs first; or null.
const Node* FindNode(const Node& last,
                     absl::FunctionRef<bool(const Node&)> test);

// The same, but it looks at the examples of inner pipelines too.
const Node* FindNodeOrInner(const Node& last,
                            absl::FunctionRef<bool(const Node&)> test);

// Visits them all, in that order.
void ForEachNode(const Node& last, absl::FunctionRef<void(const Node&)> visit);

// Builds the graph again in that order, with `change(node)` in each node's
// place.
absl::StatusOr<NodePtr> BottomUp(
    const NodePtr& last,
    absl::FunctionRef<absl::StatusOr<NodePtr>(const NodePtr&)> change);

// The nodes that lead to `last`, the source first, without their branches.
std::vector<const Node*> Lineage(const Node& last);
// The last nodes of its branches, and its stage's example.
std::vector<NodePtr> Branches(const Node& node);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_NODE_H_
