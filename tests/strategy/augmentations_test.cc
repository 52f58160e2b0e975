// Augmentations give the same bits fused and apart, on the host and on a GPU.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/strategy/images_fixture.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

constexpr char kFinished[] = "is finished on the device";

class Augmented : public ImagesOnADevice {
 protected:
  static Dataset Erased(const Dataset& images, ImageLayout layout,
                        bool with_noise = true) {
    return images.Map(fn::RandomErasing({.probability = 0.7,
                                         .value = {1, 2, 3},
                                         .random_values = with_noise,
                                         .seed = 4,
                                         .layout = layout}));
  }

  static Dataset Mixed(const Dataset& images) {
    return MixUpOrCutMix(images.Batch(4), 2, 0.8, 1,
                         {.probability = 0.9, .seed = 5});
  }

  // Ways to go on from crops that only the image kernel can finish.
  static std::vector<Dataset> Recipes(const Dataset& crops) {
    const Dataset floats = Normalized(crops, DType::kFloat32);
    return {Erased(floats, ImageLayout::kHwc, /*with_noise=*/false).Batch(7),
            Mixed(floats), Mixed(Erased(floats, ImageLayout::kHwc)),
            Mixed(Planar(
                Erased(Normalized(crops, DType::kFloat16), ImageLayout::kHwc))),
            Mixed(Erased(Planar(Normalized(crops, DType::kBFloat16)),
                         ImageLayout::kChw)),
            // No row comes after its partner.
            Mixed(floats).Unbatch().Shuffle(9, {.seed = 6}).Batch(7)};
  }

  Dataset Resized(ImageDecoder decoder, Interpolation interpolation,
                  bool antialias) const {
    return ImageFolder(folder_.path())
        .Repeat(5)
        .Map(fn::DecodeImage({.decoder = decoder}))
        .Map(fn::RandomResizedCrop({9, 12}, {.antialias = antialias,
                                             .seed = 1,
                                             .interpolation = interpolation}))
        .Map(fn::RandomFlip({.seed = 2}))
        .Map(fn::RandomCrop({7, 10}, {.seed = 3}));
  }
};

class AugmentedOnTheFake : public Augmented {};

INSTANTIATE_TEST_SUITE_P(, Augmented,
                         testing::Values(BackEnd::kFakeCuda, BackEnd::kCuda),
                         BackEndName);
INSTANTIATE_TEST_SUITE_P(, AugmentedOnTheFake,
                         testing::Values(BackEnd::kFakeCuda), BackEndName);

TEST_P(Augmented, ImagesAreErasedAndMixedOnTheDeviceAsOnTheHost) {
  const Dataset crops =
      Crops(ImageDecoder::kCpu).Map(fn::RandAugment({.seed = 3}));
  for (const Dataset& data : Recipes(crops))
    EXPECT_EQ(Delivered(data, kFinished), Unoptimized(data));
}

TEST_P(Augmented, ImagesThatAreMixedAsBytesAreNormalizedOnTheDevice) {
  const Dataset data =
      Normalized(Mixed(Crops(ImageDecoder::kCpu)), DType::kFloat32);
  EXPECT_EQ(Delivered(data, "the last functions"), Unoptimized(data));
}

TEST_P(Augmented, ImagesKeepTheOrderOfTheirFunctions) {
  const Dataset halves = Normalized(Crops(ImageDecoder::kCpu), DType::kFloat16);
  for (const Dataset& before :
       {Mixed(halves), Erased(halves, ImageLayout::kHwc).Batch(7)}) {
    const Dataset data = Normalized(before, DType::kFloat32);
    EXPECT_EQ(Delivered(data, "float16 is copied"), Unoptimized(data));
  }
}

TEST_P(Augmented, ImagesAreResizedByEachMethodAfterNvjpeg) {
  if (const absl::Status has = HasNvjpeg(); !has.ok()) GTEST_SKIP() << has;
  for (const Interpolation method :
       {Interpolation::kBicubic, Interpolation::kNearest})
    ExpectWithinTolerance(Resized(ImageDecoder::kGpu, method, true).Batch(7));
}

TEST_P(AugmentedOnTheFake, ImagesComeFromTheKernelAsFromTheCpu) {
  for (const Interpolation method :
       {Interpolation::kBicubic, Interpolation::kNearest}) {
    for (const bool antialias : {true, false}) {
      for (const Dataset& data :
           Recipes(Resized(ImageDecoder::kGpu, method, antialias)))
        EXPECT_EQ(Delivered(data, "is decoded on the device"),
                  Unoptimized(data));
    }
  }
}

TEST_P(AugmentedOnTheFake, ImagesThatTheKernelCannotMakeAreDecodedOnTheCpu) {
  const Dataset wide = ImageFolder(folder_.path())
                           .Map(fn::DecodeImage({.decoder = ImageDecoder::kGpu,
                                                 .dtype = DType::kUInt16}))
                           .Map(fn::Resize({6, 5}));
  const Dataset crops = Crops(ImageDecoder::kGpu);
  for (const Dataset& images :
       {wide, crops.Map(fn::Grayscale()), crops.Map(fn::Resize({4, 4}))}) {
    ASSERT_OK_AND_ASSIGN(const Plan plan,
                         MakeStrategy(1).Explain(images.Batch(7)));
    EXPECT_THAT(plan.warnings,
                testing::Contains(testing::HasSubstr("runs on the CPU")));
  }
}

// Any function, with any sizes. It keeps three channels.
Function RandomAugmentation(std::mt19937& random, const Annotations& all) {
  const auto pick = [&](int least, int most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  const ImageSize size = {pick(1, 80), pick(1, 80)};
  const auto method = static_cast<Interpolation>(pick(0, 2));
  const auto mode = static_cast<PaddingMode>(pick(0, 3));
  const int64_t seed = pick(1, 99);
  switch (pick(0, 9)) {
    case 0:
      return fn::Resize(size, {.antialias = seed % 2 == 0,
                               .interpolation = method,
                               .annotations = all});
    case 1:
      return fn::RandomResizedCrop(
          size, {.seed = seed, .interpolation = method, .annotations = all});
    case 2:
      return fn::RandomCrop(size, {.seed = seed,
                                   .padding = Margins::All(pick(0, 3)),
                                   .pad_if_needed = true,
                                   .padding_mode = mode,
                                   .annotations = all});
    case 3:
      return fn::Pad({pick(0, 9), 0, pick(0, 9), 2},
                     {.padding_mode = mode, .annotations = all});
    case 4:
      return fn::RandomFlip({.seed = seed, .annotations = all});
    case 5:
      return fn::ColorJitter({{0, 2}, {0, 2}, {0, 2}, {-0.5, 0.5}, 0.8, seed});
    case 6:
      return fn::RandomGrayscale({0.5, seed});
    case 7:
      return fn::GaussianBlur({2 * pick(0, 9) + 1, 5}, {.seed = seed});
    case 8:
      return fn::RandAugment({.num_ops = 3,
                              .magnitude = pick(0, 30),
                              .interpolation = Interpolation::kBilinear,
                              .seed = seed,
                              .annotations = all});
    default:
      return fn::TrivialAugment({.seed = seed, .annotations = all});
  }
}

TEST_P(AugmentedOnTheFake, ImagesMasksAndBoxesAreTheSameFusedAndApart) {
  const Annotations all = {.masks = {"mask"},
                           .boxes = {"boxes"},
                           .box_labels = {{"labels"}},
                           .box_format = BoxFormat::kCxcywh,
                           .mask_fill = 255};
  const Dataset files = ImageFolder(folder_.path()).Repeat(2);
  const Dataset masks = files.Map(fn::DecodeImage())
                            .Select({"image"})
                            .Rename({{"image", "mask"}});
  const Dataset boxes =
      FromTensorSlices(
          {{"boxes",
            Tensor::Own(std::vector<float>{2, 2, 3.3F, 3, 6, 5, 4, 7.1F},
                        {1, 2, 4})},
           {"labels", Tensor::Own(std::vector<int64_t>{5, 6}, {1, 2})}})
          .Repeat(12);
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Dataset data = Zip({boxes, files, masks}).Map(fn::DecodeImage());
    for (int i = 0; i < 4; ++i)
      data = data.Map(RandomAugmentation(random, all));
    data = data.Map(fn::Resize({7, 9}, {.annotations = all}));
    data = Erased(Normalized(data, DType::kFloat32), ImageLayout::kHwc)
               .PaddedBatch(4);
    for (const std::string field : {"image", "mask", "boxes", "labels"}) {
      Trainer trainer = MakeTrainer(2);
      ASSERT_OK_AND_ASSIGN(const SeenSteps fused,
                           trainer.Epoch(data, {}, field));
      ASSERT_OK_AND_ASSIGN(
          const SeenSteps apart,
          trainer.Epoch(data, {.optimize = {.by_default = false}}, field));
      ASSERT_EQ(BytesOf(fused), BytesOf(apart)) << field;
    }
  }
}

TEST_P(AugmentedOnTheFake, ImagesRefuseABicubicPolicy) {
  constexpr Interpolation kBicubic = Interpolation::kBicubic;
  for (const Function& policy :
       {fn::RandAugment({.interpolation = kBicubic}),
        fn::TrivialAugment({.interpolation = kBicubic})}) {
    EXPECT_TRUE(Fails(Crops(ImageDecoder::kCpu).Map(policy).status(),
                      absl::StatusCode::kInvalidArgument,
                      {"interpolation must be nearest or bilinear"}));
  }
}

}  // namespace
}  // namespace mirrorfeed::test
