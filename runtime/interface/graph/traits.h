#ifndef MIRRORFEED_RUNTIME_GRAPH_TRAITS_H_
#define MIRRORFEED_RUNTIME_GRAPH_TRAITS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/interface/graph/seed.h"

namespace mirrorfeed::internal {

// How a stage's elements are stored.
struct StorageTraits {
  // About how many bytes each takes. It follows from the data, and not from
  // where that lies, since orders depend on it.
  int64_t row_bytes = 0;
  // Of all its files, or 0 if it has none or nobody has asked.
  int64_t file_bytes = 0;
  bool is_remote = false;
  // Each element is a file of its own.
  bool reads_whole_files = false;
  // Its lists lie in stores; see Table::VisitLists.
  bool indexes_lengths = false;
  // If elements are decoded in chunks: the position after each run of them that
  // is best read as a whole, in order. Then `row_bytes` is their share of the
  // decoded chunks. Orders depend on this too.
  std::shared_ptr<const std::vector<int64_t>> chunk_ends = nullptr;
};

// The sizes of a block shuffle; see BlockOrder.
struct BlockSizes {
  bool operator==(const BlockSizes&) const = default;

  int64_t lanes = 1;
  int64_t block_rows = 1;
  int64_t window_blocks = 1;
  // The elements in which each lane has one run: as a rule, a batch.
  int64_t period = 1;
  // A batch may have the end of one pass and the start of the next.
  bool spans_passes = false;
  // If blocks are whole chunks: the position after each. Then `block_rows` is
  // their mean size.
  std::vector<int64_t> block_ends = {};
};

// What a stage computes of every element while it orders them, whether or not
// this worker delivers that element.
enum class Evaluates : uint8_t {
  kNothing,
  // Only what inner pipelines are built from, such as the names of files.
  kOuterElements,
  kRows,
};

constexpr Evaluates RowsIf(bool condition) {
  return condition ? Evaluates::kRows : Evaluates::kNothing;
}

// What a stage does to its input, as far as plans need to know.
struct Traits {
  // It hands on each field as it is, but for batching, and would do the same
  // without those that are not among `reads`.
  bool passes_fields = false;
  std::vector<std::string> reads = {};
  // What it makes of an element depends on neither the element's position nor
  // the other elements. So a shard or a shuffle may move across it.
  bool is_per_element = false;
  // It uses an element's position only to seed its random numbers.
  bool seeds_by_position = false;
  // It keeps some elements, by their positions alone.
  bool selects_by_position = false;
  // Its results depend on positions as values, as enumerate's index does.
  bool outputs_positions = false;
  // The elements that it draws from at a time; 0 if it does not shuffle.
  int64_t shuffle_window = 0;
  // How it draws its order, if it does.
  std::optional<Shuffling> shuffling = std::nullopt;
  std::optional<BlockSizes> blocks = std::nullopt;
  // Its order follows weights, so no other shuffle could take its place.
  bool draws_by_weight = false;
  // It may draw one element several times in a pass.
  bool draws_with_replacement = false;
  // A field whose neighbouring rows are windows that overlap.
  std::string overlapping_field = {};
  // It adds values to bring its input's elements to one shape.
  bool pads = false;
  // It may cut off or drop tokens, which it counts.
  bool drops_items = false;
  // It keeps one worker's elements, or will.
  bool shards = false;

  // It reads through a Lookahead only because its input's shapes have no bound.
  bool looks_ahead = false;
  // The user has said that its order does not matter.
  bool is_nondeterministic = false;
  // Whether the user's callable that it calls is pure; none if it calls none.
  std::optional<bool> callable_is_pure = std::nullopt;
  // The files that it reads as streams.
  int64_t streamed_files = 0;
  // The default is the safe claim: plans then expect it to need every row.
  Evaluates evaluates = Evaluates::kRows;
  // Only for `explain`, after "computes".
  std::string evaluated_part = "its elements";
  // The names of the stages that must follow it.
  std::vector<std::string> expects = {};
  // The bytes that it comes to hold, or -1 if nobody can tell.
  int64_t memory = 0;
  // For a source with random access, or a function that reads files.
  std::optional<StorageTraits> storage = std::nullopt;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_TRAITS_H_
