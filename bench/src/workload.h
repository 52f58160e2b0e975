// The data that contestants deliver, and the check that they did.

#ifndef MIRRORFEED_BENCH_WORKLOAD_H_
#define MIRRORFEED_BENCH_WORKLOAD_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "bench/src/contestant.h"
#include "bench/src/data_files.h"
#include "bench/src/options.h"
#include "bench/src/recipe_tally.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::bench {

inline constexpr int64_t kSliceBytes = 10 * 2 * 16;
inline constexpr int64_t kPixels = 28 * 28;

// Fashion-MNIST's. bench/peers/delivery.py has the same.
inline constexpr float kPixelMean = 72.9F;
inline constexpr float kPixelDeviation = 90.0F;

struct Workload {
  enum class Kind : uint8_t {
    kSlices,
    kSlicesBatched,
    kCheapMap,
    kSmallImages,
    kRecords,
    kTokens,
    kImages,
    kSizedRows
  };

  // Fills the source with random values, on huge pages or in files.
  static Workload Make(const Options& options);

  // Of a delivered row's values, without its label or targets.
  int64_t row_bytes() const;
  // With them.
  int64_t delivered_bytes() const;
  int64_t source_bytes() const;
  // Whether its rows arrive as they lie in `values`.
  bool DeliversItsSource() const;
  int64_t steps_per_epoch() const { return CeilDivide(rows, batch); }

  Kind kind;
  int64_t rows;
  int64_t batch;
  std::optional<Tensor> values =
      std::nullopt;  // A range and records have none.
  std::optional<Tensor> labels = std::nullopt;
  std::filesystem::path files = {};
  // Of those files, if the pipeline maps them and `values` does not.
  int64_t mapped_bytes = 0;
  // Whether its images get the augmentations of images-recipe.
  bool has_recipe = false;
  // Of each row of the source. The first audit makes them, for all copies.
  std::shared_ptr<std::vector<uint64_t>> hashes =
      std::make_shared<std::vector<uint64_t>>();
};

// Compares one epoch, as it was delivered, with the source.
class Audit {
 public:
  // Each row should come `copies` times.
  Audit(const Workload& workload, int64_t copies);

  void Add(const Rows& rows);

  int64_t rows() const { return rows_; }
  int64_t source_rows() const { return copies_ * workload_.rows; }
  // The rows that arrived at the position that they have in the source.
  int64_t rows_in_place() const { return rows_in_place_; }
  // Sums of the rows' hashes, so that their order does not matter.
  uint64_t checksum() const { return checksum_; }
  uint64_t source_checksum() const;
  // For images-recipe, which has this in place of the three above.
  const std::optional<RecipeTally>& tally() const { return tally_; }

 private:
  const Workload& workload_;
  const int64_t copies_;
  const std::vector<uint64_t>& source_hashes_;
  int64_t rows_ = 0;
  int64_t rows_in_place_ = 0;
  uint64_t checksum_ = 0;
  std::optional<RecipeTally> tally_;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_WORKLOAD_H_
