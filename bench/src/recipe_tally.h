// What an epoch of images-recipe delivered, in the figures that
// bench/recipe_check.py defines and judges.

#ifndef MIRRORFEED_BENCH_RECIPE_TALLY_H_
#define MIRRORFEED_BENCH_RECIPE_TALLY_H_

#include <cstdint>
#include <span>
#include <vector>

#include "bench/src/contestant.h"
#include "bench/src/photographs.h"
#include "bench/src/reply.h"

namespace mirrorfeed::bench {

inline constexpr int64_t kRecipeClasses = 1000;

class RecipeTally {
 public:
  explicit RecipeTally(int64_t batch_rows) : batch_rows_(batch_rows) {}

  // Throws at a value that is not finite.
  void Add(const Rows& rows);
  void AddTo(Reply& reply) const;

 private:
  // Sums over its rows, or over their values, but for the last.
  struct Batch {
    int64_t rows = 0;
    int64_t bad_labels = 0;
    double erased = 0;
    double filled = 0;
    double whole = 0;
    double mean = 0;
    double square = 0;
    double edge = 0;
    double lesser_weight = 0;
  };

  static void AddLevels(std::span<const float> image, Batch& batch);
  void AddEdges(std::span<const float> image, Batch& batch);
  void AddLabel(std::span<const float> label, Batch& batch);

  int64_t batch_rows_;
  int64_t rows_ = 0;
  int64_t rows_in_place_ = 0;
  std::vector<double> class_weights_ = std::vector<double>(kRecipeClasses);
  std::vector<Batch> batches_;
  // For each pixel, the last batch's steps in green from the left and above.
  std::vector<double> across_;
  std::vector<double> down_;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_RECIPE_TALLY_H_
