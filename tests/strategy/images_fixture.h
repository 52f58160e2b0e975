#ifndef MIRRORFEED_TESTS_STRATEGY_IMAGES_FIXTURE_H_
#define MIRRORFEED_TESTS_STRATEGY_IMAGES_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/scratch_folder.h"
#include "vision/src/gpu_image_api.h"

namespace mirrorfeed::test {

class ImagesOnADevice : public BackEndTest,
                        public testing::WithParamInterface<BackEnd> {
 protected:
  // nvJPEG is for the first three.
  static constexpr std::array kFiles = {"rgb420.jpg",      "rgb444.jpg",
                                        "grey.jpg",        "cmyk.jpg",
                                        "progressive.jpg", "noise.png"};

  static std::string ContentOf(const std::string& name) {
    // The kit has the files elsewhere.
    const char* const moved = std::getenv("MIRRORFEED_TEST_DATA");
    const std::string folder = moved != nullptr ? moved : MIRRORFEED_TEST_DATA;
    std::ifstream file(folder + "/" + name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  void SetUp() override {
    Use(GetParam());
    for (const std::string name : kFiles) {
      folder_.Write("a/" + name, ContentOf(name));
    }
  }

  Dataset Crops(ImageDecoder decoder, int64_t channels = 3) const {
    return CropsOf(ImageFolder(folder_.path()).Repeat(5), decoder, channels);
  }

  // So many of one file, which is for nvJPEG.
  Dataset Jpegs(int64_t count) const {
    return ImageFolder(folder_.path()).Skip(4).Take(1).Repeat(count);
  }

  static Dataset CropsOf(const Dataset& files,
                         ImageDecoder decoder = ImageDecoder::kGpu,
                         int64_t channels = 3) {
    return files
        .Map(fn::DecodeImage({.channels = channels, .decoder = decoder}))
        .Map(fn::RandomResizedCrop({6, 5}, {.seed = 1}))
        .Map(fn::RandomFlip({.seed = 2}));
  }

  static Dataset Normalized(const Dataset& images, DType dtype) {
    return images.Map(fn::Normalize({124, 116, 104}, {58, 57, 59}, dtype),
                      {.field = "image"});
  }

  static Dataset Planar(const Dataset& images) {
    return images.Map(fn::Transpose({2, 0, 1}), {.field = "image"});
  }

  // Ways to go on from crops to batches.
  static std::vector<Dataset> Endings(const Dataset& crops) {
    return {Normalized(crops, DType::kFloat32).Batch(7),
            Planar(Normalized(crops, DType::kFloat16)).Batch(7),
            Planar(Normalized(crops, DType::kBFloat16))
                .Shuffle(9, {.seed = 3})
                .Batch(7),
            Normalized(crops.Batch(7), DType::kFloat32)};
  }

  // The bytes of the images, once the plan has been found to say `words`.
  std::string Delivered(const Dataset& data, const std::string& words) const {
    Trainer trainer = MakeTrainer(3);
    Feed feed = trainer.strategy()
                    .Distribute(data, {.remainder = Remainder::kPad})
                    .value();
    EXPECT_THAT(feed.plan().rewrites,
                testing::Contains(testing::HasSubstr(words)));
    return BytesOf(trainer.Epoch(feed, "image").value());
  }

  std::string Unoptimized(const Dataset& data) const {
    return BytesOf(MakeTrainer(3)
                       .Epoch(data,
                              {.remainder = Remainder::kPad,
                               .optimize = {.by_default = false}},
                              "image")
                       .value());
  }

  void ExpectWithinTolerance(const Dataset& data) const {
    const std::string got = Delivered(data, "is decoded on the device");
    const std::string want = Unoptimized(data);
    ASSERT_EQ(got.size(), want.size());
    int64_t error = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      error += std::abs(static_cast<uint8_t>(got[i]) -
                        static_cast<uint8_t>(want[i]));
    }
    EXPECT_LE(error, 2 * std::ssize(got)) << "more than 2 levels on average";
  }

  absl::Status HasNvjpeg() const {
    return devices_[0]->RunOn(
        [this] { return internal::CreateJpegDecoder(*devices_[0]).status(); });
  }

  const ScratchFolder folder_;
};

// The fake's nvJPEG gives libjpeg's pixels, so ours must be exact.
class ImagesOnTheFake : public ImagesOnADevice {};

inline std::string BackEndName(const testing::TestParamInfo<BackEnd>& info) {
  return NameOf(info.param);
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_IMAGES_FIXTURE_H_
