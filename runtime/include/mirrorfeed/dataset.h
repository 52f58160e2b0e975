// A description of data: a source, and the stages that follow it. Names and
// meanings are tf.data's.
//
// A Dataset is immutable and cheap to copy, and any thread may use it. It reads
// nothing until a strategy distributes it. Building one never fails on the
// spot: the first mistake is kept, with its stage, in status().

#ifndef MIRRORFEED_DATASET_H_
#define MIRRORFEED_DATASET_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/array.h"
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
  // After so many batches, counted over all epochs, they have this size.
  std::map<int64_t, int64_t> schedule = {};
};

struct ShuffleOptions {
  // Without one, a seed is drawn when the stage is built; plans show it.
  std::optional<int64_t> seed = std::nullopt;
  // By default, true.
  std::optional<bool> reshuffle_each_iteration = std::nullopt;
};

// All of these decide the order. docs/reference/storage.md says how to choose
// them.
struct BlockShuffleOptions {
  // As in ShuffleOptions.
  std::optional<int64_t> seed = std::nullopt;
  std::optional<bool> reshuffle_each_iteration = std::nullopt;
  // The most workers that can each read just their own share. By default, 64.
  std::optional<int64_t> lanes = std::nullopt;
  // By default 2 MiB, or less for a small input.
  std::optional<int64_t> block_bytes = std::nullopt;
  // The blocks whose rows a lane mixes at a time. By default, 2.
  std::optional<int64_t> window_blocks = std::nullopt;
  // The rows that each lane gives in its turn. By default, its share of the
  // batch that follows.
  std::optional<int64_t> run_length = std::nullopt;
};

// Give one of the first two.
struct WeightedSampleOptions {
  // The field that has each element's weight: a real scalar.
  std::optional<std::string> weights = std::nullopt;
  // The field that has each element's class: an integer, bool or string scalar.
  // An element then weighs 1 / (the size of its class) ^ `power`.
  std::optional<std::string> balance = std::nullopt;
  // From 0 to 1. By default 1, which makes all classes equally likely.
  std::optional<double> power = std::nullopt;
  // The draws in a pass. By default, as many as the input has elements.
  std::optional<int64_t> num_samples = std::nullopt;
  bool replacement = true;
  // As in ShuffleOptions.
  std::optional<int64_t> seed = std::nullopt;
  std::optional<bool> reshuffle_each_iteration = std::nullopt;
};

struct SplitOptions {
  // Elements with the same value in this field, an integer or a string, go to
  // the same part. For a source's field of windows, those of one trajectory do.
  std::optional<std::string> by = std::nullopt;
};

struct MapOptions {
  // The one field that the function is given, while the others pass through, or
  // "*" for all. A callable is given all by default, and a built-in function
  // only if they are of one kind: not an image and its label.
  std::optional<std::string> field = std::nullopt;
  // The most calls of a pure callable at once, or kAuto. Unset, it is 1 unless
  // the rewrite map_parallelization makes it kAuto.
  std::optional<int64_t> num_parallel_calls = std::nullopt;
  // The order is always kept, but only with this may workers rely on it.
  bool deterministic = true;
};

// How PaddedBatch and BucketByLength bring elements to one shape.
struct PaddedBatchOptions {
  bool drop_remainder = false;
  // For numbers. Strings are padded with the empty string.
  Number padding_value = int64_t{0};
  // By field, in place of those.
  std::map<std::string, std::variant<Number, std::string>> padding_values = {};
  // Each dimension that may differ between elements is rounded up to this.
  int64_t pad_to_multiple = 1;
  // For each of these fields, the int64 field NAME_length is added: its first
  // dimension before padding.
  std::vector<std::string> lengths = {};
};

enum class PackMethod : uint8_t {
  // Fills each row, and cuts an element where the row ends.
  kConcatenate,
  // These keep `bins` rows open, and put each element in the first that has
  // room, or in the fullest. When none has, they give them all.
  kFirstFit,
  kBestFit,
};

// What kFirstFit and kBestFit do with an element that is longer than a row.
enum class Overlong : uint8_t { kError, kTruncate, kSplit, kDrop };

struct PackOptions {
  PackMethod method = PackMethod::kConcatenate;
  int64_t bins = 128;
  Overlong overlong = Overlong::kError;
  // As in PaddedBatchOptions.
  Number padding_value = int64_t{0};
  std::map<std::string, std::variant<Number, std::string>> padding_values = {};
  // For kConcatenate: leaves out a last row that is not full.
  bool drop_remainder = false;
};

// The budget of a global batch. Give one of the first two.
struct DynamicBatchOptions {
  // For the sum of the field's lengths, or of its values if it is an integer.
  std::optional<int64_t> max_tokens = std::nullopt;
  // For a field that is a duration, or one of samples at `sample_rate`.
  std::optional<double> max_seconds = std::nullopt;
  std::optional<int64_t> sample_rate = std::nullopt;
  // By default, the only field whose length varies.
  std::optional<std::string> field = std::nullopt;
};

struct FilterOptions {
  // The one field that the predicate is given. By default it is given all.
  std::optional<std::string> field = std::nullopt;
};

class Dataset;
struct FlatMapOptions;
struct InterleaveOptions;

// Makes the dataset that stands for one outer element. It is called on a
// feed's thread, perhaps more than once for an element, and must always make
// the same one. It must copy what it keeps of `outer`.
using InnerPipeline = std::function<Dataset(const ElementView& outer)>;

class Dataset {
 public:
  // Stacks `batch_size` elements along a new first axis.
  Dataset Batch(int64_t batch_size, BatchOptions options = {}) const;

  // As Batch, but pads each dimension to the longest in the batch.
  Dataset PaddedBatch(int64_t batch_size,
                      PaddedBatchOptions options = {}) const;

  // As Batch, but rows may differ in their first dimension. A replica gets such
  // a field as its rows' values, one after another, and the field NAME.offsets.
  Dataset RaggedBatch(int64_t batch_size, BatchOptions options = {}) const;

  // Makes padded batches of elements of like length: the first dimension of
  // `field`, or its value if it is an integer scalar. A length equal to a
  // boundary goes in the upper bucket. There is a batch size for each bucket.
  Dataset BucketByLength(std::string field, std::vector<int64_t> boundaries,
                         std::vector<int64_t> batch_sizes,
                         PaddedBatchOptions options = {}) const;

  // As RaggedBatch, but a batch takes elements for as long as they fit a
  // budget. Replicas get about equal parts of that, and not of its rows.
  Dataset DynamicBatch(DynamicBatchOptions options) const;

  // Joins elements into rows of `length`. An element's lists have one length,
  // and its scalars are repeated for each item. The int32 field "segments"
  // numbers a row's pieces from 1, and "positions" counts within each.
  Dataset Pack(int64_t length, PackOptions options = {}) const;

  // Splits each element along its first axis.
  Dataset Unbatch() const;

  // Draws from a window of `buffer_size` elements, in tf.data's order for the
  // seed. The window holds 8 bytes for each element, not its data.
  Dataset Shuffle(int64_t buffer_size, ShuffleOptions options = {}) const;
  // A permutation of the whole input, with no buffer and no wait. The input
  // must be finite, with no stage whose count or order shows only by running
  // it, such as Filter or Shuffle. Record files are indexed by this call.
  Dataset GlobalShuffle(ShuffleOptions options = {}) const;
  // A permutation of such an input, for storage that is slow to seek. It reads
  // whole blocks, and each worker about its own share of them. Its batches are
  // the same for any number of workers.
  Dataset BlockShuffle(BlockShuffleOptions options = {}) const;

  // Draws elements by their weights, from an input such as GlobalShuffle needs.
  // This call reads the one field that gives the weights, and no other.
  Dataset WeightedSample(const WeightedSampleOptions& options) const;

  // Keeps the part named `take`, of those that `parts` gives with their
  // weights. The parts are disjoint, complete and evenly mixed, and the same in
  // every process, epoch and release. It keeps the order, and random access.
  // Put it before any shuffle, repeat or shard.
  Dataset Split(const std::map<std::string, double>& parts,
                const std::string& take,
                const SplitOptions& options = {}) const;

  // Keeps the elements whose position modulo `num_shards` is `index`.
  Dataset Shard(int64_t num_shards, int64_t index) const;

  // Marks where AutoShardPolicy::kHint shards for the workers.
  Dataset ShardHint() const;

  // A negative count stands for all elements, and in Repeat for ever. Skip
  // refuses a finite shuffled order, unless both ShuffleOptions are given.
  Dataset Take(int64_t count) const;
  Dataset Skip(int64_t count) const;
  Dataset Repeat(int64_t count = -1) const;

  // A feed always works ahead; this asks it for at least so many steps.
  Dataset Prefetch(int64_t buffer_size = kAuto) const;

  Dataset Map(const Function& function, MapOptions options = {}) const;

  // Keeps the elements for which `predicate` gives true, as one bool scalar.
  Dataset Filter(const Function& predicate, FilterOptions options = {}) const;

  // Keeps `cycle_length` inner datasets open, and takes `block_length` elements
  // from each in turn, in tf.data's order. Their files are read in parallel.
  Dataset Interleave(InnerPipeline inner,
                     const InterleaveOptions& options) const;

  // The inner datasets, one after another.
  Dataset FlatMap(InnerPipeline inner) const;
  Dataset FlatMap(InnerPipeline inner, const FlatMapOptions& options) const;

  // `next` must have the same fields, dtypes and ranks.
  Dataset Concatenate(const Dataset& next) const;

  // Adds the int64 field "index", which counts from `start` in each pass.
  Dataset Enumerate(int64_t start = 0) const;

  // From old names to new ones, all at once.
  Dataset Rename(std::map<std::string, std::string> names) const;

  // Keeps just these fields, in this order.
  Dataset Select(std::vector<std::string> fields) const;

  // Keeps the first whole pass in the feed's memory, and repeats that.
  Dataset Cache() const;

  // Leaves out the elements that fail. Feed::skipped() lists them.
  Dataset IgnoreErrors() const;

  // Has a plan refused unless, once it is optimised, the stages that come next
  // have these names, such as {"ParallelMap", "Batch"}.
  Dataset AssertNext(std::vector<std::string> names) const;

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

struct FlatMapOptions {
  // A dataset like the inner ones, which tells their spec and is never read.
  // Without it, the first outer element is read when the stage is built.
  std::optional<Dataset> example = std::nullopt;
  // Inner stages that are given no seed derive theirs from this one.
  std::optional<int64_t> seed = std::nullopt;
};

struct InterleaveOptions {
  int64_t cycle_length = 1;
  int64_t block_length = 1;
  // As in FlatMapOptions.
  std::optional<Dataset> example = std::nullopt;
  std::optional<int64_t> seed = std::nullopt;
  // As in MapOptions.
  bool deterministic = true;
};

// What has been left out at the user's request.
struct Skipped {
  // The elements that IgnoreErrors has.
  int64_t count = 0;
  // Those of the first 100.
  std::vector<absl::Status> errors = {};
  // The tokens that Pack has cut off or dropped, and the elements that had
  // them.
  int64_t tokens = 0;
  int64_t documents = 0;
};

// The int64 field "value", from `start` up to but not including `stop`.
Dataset Range(int64_t stop);
Dataset Range(int64_t start, int64_t stop, int64_t step = 1);

// Element i holds row i of each array or tensor. Nothing is copied.
Dataset FromTensorSlices(std::vector<std::pair<std::string, Array>> fields);

// Element i has the fields of element i of each input. Ends with the shortest.
Dataset Zip(const std::vector<Dataset>& inputs);

struct SampleOptions {
  // One for each input; by default they are equal.
  std::vector<double> weights = {};
  // As in ShuffleOptions.
  std::optional<int64_t> seed = std::nullopt;
  std::optional<bool> reshuffle_each_iteration = std::nullopt;
  // Ends when an exhausted input is drawn, instead of going on with the others.
  bool stop_on_empty_dataset = false;
};

// Takes each element from an input that is drawn by weight. The inputs must
// have the same fields, dtypes and ranks.
Dataset SampleFromDatasets(const std::vector<Dataset>& inputs,
                           SampleOptions options = {});

// What Blend does when an input has ended, and others have not.
enum class OnExhausted : uint8_t { kError, kRepeat, kContinue };

struct BlendOptions {
  // One for each input; by default they are equal.
  std::vector<double> weights = {};
  // After so many elements, counted over all epochs, these are the weights.
  std::map<int64_t, std::vector<double>> schedule = {};
  OnExhausted on_exhausted = OnExhausted::kError;
};

// Takes elements from the inputs in turns that follow from the weights alone.
// At any time each has given within 2 elements of its share, or a few more just
// after the weights of many have changed. The inputs must have the same fields,
// dtypes and ranks.
Dataset Blend(const std::vector<Dataset>& inputs, BlendOptions options = {});

struct ReaderOptions {
  // Shown in plans and errors. A position of a source with another name is
  // refused.
  std::string name = {};
};

// `count` elements, of which `read` writes any one. It is called as a pure
// callable is: on several threads at once, for the elements that are delivered.
using IndexedReader =
    std::function<absl::Status(int64_t index, const ElementWriter& out)>;
Dataset FromIndexed(ElementSpec spec, int64_t count, IndexedReader read,
                    const ReaderOptions& options = {});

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
Dataset FromGenerator(ElementSpec spec, GeneratorFactory make,
                      const ReaderOptions& options = {});

// Which rewrites may improve a dataset's plan. They keep its results, but for
// the exceptions in docs/reference/images.md.
struct OptimizeOptions {
  bool by_default = true;
  // By name, such as "map_fusion"; docs/reference/plans.md lists them.
  std::map<std::string, bool> switches = {};
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_DATASET_H_
