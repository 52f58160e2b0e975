#include <dlpack/dlpack.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "mirrorfeed/dlpack.h"
#include "mirrorfeed/strategy.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using Numbers = std::vector<int64_t>;

Feed FeedOf(const Array& array) {
  return MirroredStrategy::Create({.replicas = 1, .devices = {"host"}})
      ->Distribute(FromTensorSlices({{"x", array}}).Batch(100))
      .value();
}

// Stands for a framework that has the int64 values 0 to 11.
class FromDLPackTest : public testing::Test {
 protected:
  FromDLPackTest() { std::iota(values_.begin(), values_.end(), 0); }

  DLPackTensor Export(Numbers shape, Numbers strides = {}, uint64_t first = 0) {
    shape_ = std::move(shape);
    strides_ = std::move(strides);
    tensor_ = {
        .dl_tensor = {.data = values_.data(),
                      .device = {kDLCPU, 0},
                      .ndim = static_cast<int>(shape_.size()),
                      .dtype = {kDLInt, 64, 1},
                      .shape = shape_.data(),
                      .strides = strides_.empty() ? nullptr : strides_.data(),
                      .byte_offset = first * sizeof(int64_t)},
        .manager_ctx = &deletions_,
        .deleter = [](DLManagedTensor* tensor) {
          ++*static_cast<std::atomic<int>*>(tensor->manager_ctx);
        }};
    return DLPackTensor(&tensor_);
  }

  static Numbers Fed(const Array& array) {
    const Step step = FeedOf(array).Next().value().value();
    const auto values = step.replica(0)["x"].values<int64_t>();
    return {values.begin(), values.end()};
  }

  Numbers values_ = Numbers(12);
  Numbers shape_;
  Numbers strides_;
  DLManagedTensor tensor_ = {};
  std::atomic<int> deletions_ = 0;
};

TEST_F(FromDLPackTest, FollowsOffsetsAndStrides) {
  EXPECT_EQ(Fed(FromDLPack(Export({2, 2}))), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(Fed(FromDLPack(Export({2, 1, 2}, {2, 99, 1}, 8))),
            (Numbers{8, 9, 10, 11}));
  EXPECT_EQ(Fed(FromDLPack(Export({2, 3}, {1, 4}))),
            (Numbers{0, 4, 8, 1, 5, 9}));
  EXPECT_EQ(Fed(FromDLPack(Export({3, 2}, {-4, 1}, 9))),
            (Numbers{9, 10, 5, 6, 1, 2}));
  EXPECT_EQ(Fed(FromDLPack(Export({2, 2}, {0, -1}, 7))), (Numbers{7, 6, 7, 6}));
}

TEST_F(FromDLPackTest, CopiesNothingAndDeletesAfterTheLastUser) {
  {
    const Array array = FromDLPack(Export({2}, {3}));
    values_[3] = -1;
    EXPECT_EQ(Fed(array), (Numbers{0, -1}));
  }
  EXPECT_EQ(deletions_, 1);
  {
    const Feed feed = FeedOf(FromDLPack(Export({12})));
    EXPECT_EQ(deletions_, 1);
  }
  EXPECT_EQ(deletions_, 2);
}

TEST_F(FromDLPackTest, TakesPinnedMemoryNoRowsAndNoDeleter) {
  DLPackTensor tensor = Export({0, 3}, {3, 1});
  tensor->dl_tensor.data = nullptr;
  tensor->dl_tensor.device.device_type = kDLCUDAHost;
  tensor->deleter = nullptr;
  EXPECT_FALSE(FeedOf(FromDLPack(std::move(tensor))).Next().value());
}

TEST_F(FromDLPackTest, RefusesWhatItCannotReadAndStillDeletes) {
  const auto refuses = [](DLPackTensor tensor, const char* cause) {
    return Fails(FromDLPack(std::move(tensor)).status(),
                 absl::StatusCode::kInvalidArgument, {"DLPack tensor", cause});
  };
  const auto changed = [this](void (*change)(DLTensor&)) {
    DLPackTensor tensor = Export({2});
    change(tensor->dl_tensor);
    return tensor;
  };
  constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();
  EXPECT_TRUE(refuses(nullptr, "null"));
  EXPECT_TRUE(refuses(Export({}), "scalar"));
  EXPECT_TRUE(refuses(Export({2, -1}), "negative"));
  EXPECT_TRUE(refuses(Export({int64_t{1} << 62}), "2^63"));
  EXPECT_TRUE(refuses(Export({2}, {kLeast}), "2^63"));
  EXPECT_TRUE(refuses(changed([](DLTensor& t) { t.device = {kDLCUDA, 0}; }),
                      "host memory"));
  EXPECT_TRUE(
      refuses(changed([](DLTensor& t) { t.dtype.lanes = 4; }), "4 lanes"));
  EXPECT_TRUE(refuses(changed([](DLTensor& t) { t.data = nullptr; }), "data"));
  EXPECT_TRUE(refuses(changed([](DLTensor& t) { t.ndim = -1; }), "-1 axes"));
  EXPECT_EQ(deletions_, 8);
}

TEST(DLPack, KeepsEveryDtypeOnTheWayOutAndBack) {
  for (int i = 0; i < static_cast<int>(DType::kString); ++i) {
    const Tensor source = Tensor::Iota(static_cast<DType>(i), {3, 2}).value();
    SCOPED_TRACE(DTypeName(source.dtype()));
    const auto step = std::make_shared<Step>(*FeedOf(source).Next().value());
    ASSERT_OK_AND_ASSIGN(auto exported, ToDLPack(step, step->replica(0), "x"));
    const Step again = *FeedOf(FromDLPack(std::move(exported))).Next().value();
    const TensorView back = again.replica(0)["x"];
    ASSERT_EQ(back.dtype(), source.dtype());
    ASSERT_EQ(back.shape(), source.shape());
    EXPECT_EQ(std::memcmp(back.bytes(), source.bytes(), back.byte_size()), 0);
  }
}

}  // namespace
}  // namespace mirrorfeed::test
