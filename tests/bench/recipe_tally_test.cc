#include "bench/src/recipe_tally.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

namespace mirrorfeed::bench {
namespace {

using ::testing::HasSubstr;

// One batch of two rows, which starts grey and with no labels.
class RecipeTallyTest : public ::testing::Test {
 protected:
  RecipeTallyTest() { Paint(0, 2 * kCropSide * kCropSide, 128); }

  void Paint(int64_t first_pixel, int64_t pixels, double level) {
    for (int64_t i = 3 * first_pixel; i < 3 * (first_pixel + pixels); ++i) {
      images_[i] = static_cast<float>((level - kChannelMeans[i % 3]) /
                                      kChannelDeviations[i % 3]);
    }
  }

  // A row at a time, as replicas deliver them.
  std::string Tally() const {
    RecipeTally tally(2);
    for (int64_t row = 0; row < 2; ++row) {
      tally.Add({.count = 1,
                 .values = reinterpret_cast<const std::byte*>(
                     &images_[row * kCropValues]),
                 .soft_labels = &labels_[row * kRecipeClasses]});
    }
    Reply reply;
    tally.AddTo(reply);
    return reply.json();
  }

  std::vector<float> images_ = std::vector<float>(2 * kCropValues);
  std::vector<float> labels_ = std::vector<float>(2 * kRecipeClasses);
};

TEST_F(RecipeTallyTest, FindsNothingInPlainImages) {
  EXPECT_THAT(
      Tally(),
      HasSubstr(R"("whole": 1, "erased": 0, "filled": 0, "edge": 0}])"));
}

TEST_F(RecipeTallyTest, FindsErasingAndTheFillOfAWarp) {
  Paint(0, kCropSide, 0);
  Paint(kCropSide * kCropSide, 1, 300);
  EXPECT_THAT(Tally(), HasSubstr(R"("erased": 0.5, "filled": 0.5)"));
}

TEST_F(RecipeTallyTest, FindsBlendedPixels) {
  Paint(0, kCropSide * kCropSide, 128.3);
  EXPECT_THAT(Tally(), HasSubstr(R"("whole": 0.5,)"));
}

TEST_F(RecipeTallyTest, SumsLabelsAndCountsThoseThatAreNotSoftLabels) {
  labels_[0] = 0.75;
  labels_[1] = 0.25;
  labels_[kRecipeClasses + 1] = 1.5;
  const std::string tally = Tally();
  EXPECT_THAT(
      tally,
      HasSubstr(R"("rows_in_place": 1, "class_weights": [0.75, 1.75, 0,)"));
  EXPECT_THAT(tally, HasSubstr(R"("bad_labels": 1, "lesser_weight": 0.25)"));
}

TEST_F(RecipeTallyTest, RefusesAValueThatIsNotFinite) {
  images_.back() = NAN;
  EXPECT_THROW(Tally(), std::runtime_error);
}

}  // namespace
}  // namespace mirrorfeed::bench
