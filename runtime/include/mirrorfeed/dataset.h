// A description of data: a source, and the stages that follow it. Names and
// meanings are tf.data's.
//
// A Dataset is immutable and cheap to copy, and any thread may use it. It reads
// nothing until a strategy distributes it. Building one never fails on the
// spot: the first mistake is kept, with its stage, in status().

#ifndef MIRRORFEED_DATASET_H_
#define MIRRORFEED_DATASET_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {

namespace internal {
class Node;
}  // namespace internal

// Leaves a setting to mirrorfeed.
inline constexpr int64_t kAuto = -1;

// Cardinalities that are not counts.
inline constexpr int64_t kInfinite = -1;
inline constexpr int64_t kUnknownCardinality = -2;

struct BatchOptions {
  bool drop_remainder = false;
};

struct ShuffleOptions {
  // Without one, a seed is drawn when the stage is built; plans show it.
  std::optional<int64_t> seed = std::nullopt;
  bool reshuffle_each_iteration = true;
};

struct MapOptions {
  // The one field that the function is given, while the others pass through. By
  // default it is given all.
  std::optional<std::string> field = std::nullopt;
  // The most calls of a pure callable at once, or kAuto. Unset, it is 1 unless
  // the rewrite map_parallelization makes it kAuto.
  std::optional<int64_t> num_parallel_calls = std::nullopt;
};

class Dataset {
 public:
  // Stacks `batch_size` elements along a new first axis.
  Dataset Batch(int64_t batch_size, BatchOptions options = {}) const;
  // Splits each element along its first axis.
  Dataset Unbatch() const;

  // Draws from a window of `buffer_size` elements, in tf.data's order for the
  // seed. The window holds 8 bytes for each element, not its data.
  Dataset Shuffle(int64_t buffer_size, ShuffleOptions options = {}) const;
  // A permutation of the whole input, with no buffer and no wait. The input
  // must be finite, with no Shuffle, Unbatch, generator or stateful map in it.
  Dataset GlobalShuffle(ShuffleOptions options = {}) const;

  // Keeps the elements whose position modulo `num_shards` is `index`.
  Dataset Shard(int64_t num_shards, int64_t index) const;
  // A negative count stands for all elements, and in Repeat for ever.
  Dataset Take(int64_t count) const;
  Dataset Skip(int64_t count) const;
  Dataset Repeat(int64_t count = -1) const;

  // A feed always works ahead; this asks it for at least so many steps.
  Dataset Prefetch(int64_t buffer_size = kAuto) const;

  Dataset Map(const Function& function, MapOptions options = {}) const;

  absl::Status status() const { return node_.status(); }
  // Empty after a mistake.
  ElementSpec element_spec() const;
  // The number of elements in an epoch, kInfinite or kUnknownCardinality.
  int64_t cardinality() const;

  using NodeOr = absl::StatusOr<std::shared_ptr<const internal::Node>>;
  explicit Dataset(NodeOr node) : node_(std::move(node)) {}
  const NodeOr& node() const { return node_; }

 private:
  NodeOr node_;
};

// The int64 field "value", from `start` up to but not including `stop`.
Dataset Range(int64_t stop);
Dataset Range(int64_t start, int64_t stop, int64_t step = 1);

// Element i holds row i of each tensor. Nothing is copied.
Dataset FromTensorSlices(std::vector<std::pair<std::string, Tensor>> fields);

// `count` elements, of which `read` writes any one. It is called as a pure
// callable is: on several threads at once, for the elements that are delivered.
using IndexedReader =
    std::function<absl::Status(int64_t index, const ElementWriter& out)>;
Dataset FromIndexed(ElementSpec spec, int64_t count, IndexedReader read);

// One pass over data that can only be read in order. It is used by one thread
// at a time, and may block that thread.
class Generator {
 public:
  virtual ~Generator() = default;

  // Writes the next element, or returns false at the end. A call that waits
  // must return, with any result, once `stop` is requested.
  virtual absl::StatusOr<bool> Next(const ElementWriter& out,
                                    const std::stop_token& stop) = 0;

  // Optional: the position, for a new generator to go to.
  virtual absl::StatusOr<std::string> Save() const;
  virtual absl::Status Restore(std::string_view state);
};

// `make` is called at the start of each pass.
using GeneratorFactory = std::function<std::unique_ptr<Generator>()>;
Dataset FromGenerator(ElementSpec spec, GeneratorFactory make);

// Which rewrites may improve a dataset's plan. None changes a result.
struct OptimizeOptions {
  bool by_default = true;
  // By name: "noop_elimination" and "map_parallelization".
  std::map<std::string, bool> switches = {};

  // Refuses an unknown name.
  absl::Status Validate() const;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_DATASET_H_
