// A stage is what the user asked for, apart from its inputs. It is immutable.

#ifndef MIRRORFEED_RUNTIME_GRAPH_STAGE_H_
#define MIRRORFEED_RUNTIME_GRAPH_STAGE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "io/interface/file_system.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/indexes.h"
#include "runtime/interface/graph/properties.h"
#include "runtime/interface/graph/stage_id.h"
#include "runtime/interface/graph/traits.h"

namespace mirrorfeed::internal {

class Cursor;
class NestedStage;
class Node;
class SourceStage;
class Stage;
struct ArrayDef;
struct RunContext;
struct MapStep;

using NodePtr = std::shared_ptr<const Node>;
using StagePtr = std::shared_ptr<const Stage>;
using Inputs = std::span<const NodePtr>;

// The stages that plans have to tell apart from all others.
enum class StageKind : uint8_t {
  kOther,
  kBlend,
  kCache,
  kIgnoreErrors,
  kPack,
  kPrefetch,
  // It makes batches of some of a batch's rows.
  kRebatch,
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
  // Set if the user has changed the arguments. Returns the stage to continue
  // with, given the number of elements that `stage` has produced. Only a blend
  // is told that number.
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
  // Null unless it is one.
  virtual const SourceStage* as_source() const { return nullptr; }
  virtual const NestedStage* as_nested() const { return nullptr; }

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

  virtual Traits traits(const Node& /*node*/) const { return {}; }
  // The field of its input, or of its example, that `field` is made from.
  virtual std::string OriginOf(const Node& /*node*/,
                               const std::string& field) const {
    return field;
  }
  // Whether the values of `field` have the range that its origin's have.
  virtual bool KeepsValues(const Node& /*node*/,
                           const std::string& /*field*/) const {
    return true;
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

  // The same stage with random access, which takes a pass over its files or its
  // input; null if it cannot have that. A `trial` reads nothing.
  virtual absl::StatusOr<StagePtr> Indexed(Inputs /*inputs*/,
                                           bool /*trial*/) const {
    return nullptr;
  }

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
};

// A stage with no inputs.
class SourceStage : public Stage {
 public:
  const SourceStage* as_source() const final { return this; }

  // The files that it reads or lists.
  virtual std::vector<FoundFile> files() const { return {}; }
  // Those whose sizes and bytes a saved state should know.
  virtual std::vector<FoundFile> sampled_files() const { return files(); }
  // The string fields that its data says are text.
  virtual std::vector<std::string> text_fields() const { return {}; }
  // What the user has called their generator or reader.
  virtual std::string user_given_name() const { return {}; }
  // Text that tells its values from another source's, by a few of them.
  virtual absl::StatusOr<std::string> content_fingerprint() const { return ""; }

  // The array behind a field, if its rows are windows.
  virtual const ArrayDef* windows(const std::string& /*field*/) const {
    return nullptr;
  }

  // The same source on every `workers`-th of its streamed files.
  virtual StagePtr ForWorker(int64_t /*workers*/, int64_t /*index*/) const {
    return nullptr;
  }

  // Builds and keeps the indexes of its files; null if it has none.
  using IndexBuilder = std::function<absl::StatusOr<IndexSummary>()>;
  virtual IndexBuilder index_builder() const { return nullptr; }
};

// A stage that makes inner pipelines while it runs, such as Interleave.
class NestedStage : public Stage {
 public:
  const NestedStage* as_nested() const final { return this; }
  bool KeepsValues(const Node& /*node*/,
                   const std::string& /*field*/) const final {
    return false;
  }

  // What makes the inner pipelines.
  virtual InnerPipeline inner_pipeline() const = 0;
  // A sample of one, as in InterleaveOptions::example.
  virtual NodePtr example() const = 0;
  // Whether that follows from the data, and so perhaps from a drawn seed.
  virtual bool example_varies() const = 0;

  // The same stage, which puts each inner pipeline through `rewrite`.
  using InnerRewrite = std::function<absl::StatusOr<NodePtr>(const NodePtr&)>;
  virtual StagePtr WithInner(const InnerRewrite& rewrite,
                             const NodePtr& example) const = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_STAGE_H_
