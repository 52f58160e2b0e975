// Images on their way to a device: normalised there, or decoded there too.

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
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

class ImagesOnADevice : public BackEndTest,
                        public testing::WithParamInterface<BackEnd> {
 protected:
  // nvJPEG is for the first three.
  static constexpr std::array kFiles = {"rgb420.jpg",      "rgb444.jpg",
                                        "grey.jpg",        "cmyk.jpg",
                                        "progressive.jpg", "noise.png"};

  static std::string ContentOf(const std::string& name) {
    std::ifstream file(MIRRORFEED_TEST_DATA "/" + name, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  void SetUp() override {
    Use(GetParam());
    for (const std::string name : kFiles) {
      folder_.Write("a/" + name, ContentOf(name));
    }
  }

  Dataset Crops(ImageDecoder decoder, int64_t channels = 3) const {
    return ImageFolder(folder_.path())
        .Repeat(5)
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
    EXPECT_THAT(feed.plan().rewrites, Contains(HasSubstr(words)));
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

  const ScratchFolder folder_;
};

// The double's nvJPEG gives libjpeg's pixels, so ours must be exact.
class ImagesOnTheDouble : public ImagesOnADevice {};

std::string BackEndName(const testing::TestParamInfo<BackEnd>& info) {
  return NameOf(info.param);
}

INSTANTIATE_TEST_SUITE_P(, ImagesOnADevice,
                         testing::Values(BackEnd::kFakeCuda, BackEnd::kCuda),
                         BackEndName);
INSTANTIATE_TEST_SUITE_P(, ImagesOnTheDouble,
                         testing::Values(BackEnd::kFakeCuda), BackEndName);

TEST_P(ImagesOnADevice, CrossTheLinkAsBytesAndAreNormalizedThere) {
  for (const Dataset& data : Endings(Crops(ImageDecoder::kCpu))) {
    EXPECT_EQ(Delivered(data, "uint8 crosses the link"), Unoptimized(data));
  }
}

TEST_P(ImagesOnADevice, AreDecodedThereWithinTheTolerance) {
  if (const auto decoder = devices_[0]->CreateJpegDecoder(); !decoder.ok()) {
    GTEST_SKIP() << decoder.status();
  }
  for (const int64_t channels : {1, 3, 4}) {
    const Dataset data = Crops(ImageDecoder::kGpu, channels).Batch(7);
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
}

TEST_P(ImagesOnTheDouble, ComeFromTheKernelAsFromTheCpu) {
  const Dataset centres =
      ImageFolder(folder_.path())
          .Map(fn::DecodeImage({.decoder = ImageDecoder::kGpu}))
          .Map(fn::ResizeShorterSide(12))
          .Map(fn::CenterCrop({11, 8}));
  for (const Dataset& crops : {Crops(ImageDecoder::kGpu), centres}) {
    for (const Dataset& data : Endings(crops)) {
      EXPECT_EQ(Delivered(data, "is decoded on the device"), Unoptimized(data));
    }
  }
  EXPECT_GT(fake_->calls(FakeCuda::Call::kDecodeJpegs), 0);
}

TEST_P(ImagesOnTheDouble, ThatNvjpegRefusesGoToTheCpuInOrder) {
  fake_->RefuseJpeg(ContentOf("rgb444.jpg"));
  const Dataset data = Crops(ImageDecoder::kGpu).Batch(14);
  EXPECT_EQ(Delivered(data, "is decoded on the device"), Unoptimized(data));
}

TEST_P(ImagesOnTheDouble, ThatNobodyCanDecodeAreNamedAfterTheGoodSteps) {
  std::string damaged = ContentOf("rgb444.jpg");
  folder_.Write("a/z.jpg", damaged.erase(damaged.size() - 20, 18));
  Trainer trainer = MakeTrainer(2);
  ASSERT_OK_AND_ASSIGN(Feed feed, trainer.strategy().Distribute(
                                      Crops(ImageDecoder::kGpu).Batch(3)));
  EXPECT_TRUE(Fails(trainer.TakeEpoch(feed, "image"),
                    absl::StatusCode::kDataLoss,
                    {"step 2", "a/z.jpg", "cannot be decoded"}));
  EXPECT_EQ(trainer.Finish().value().size(), 2);
}

TEST_P(ImagesOnTheDouble, ResumeOnOtherReplicasAndTheOtherDecoder) {
  const Dataset data = Crops(ImageDecoder::kGpu).Batch(6);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(2).Distribute(data));
  const Position second = NextStep(feed).position();
  const std::string whole = Unoptimized(data);
  EXPECT_EQ(BytesOf(MakeTrainer(3)
                        .Epoch(Crops(ImageDecoder::kCpu).Batch(6),
                               {.start = second}, "image")
                        .value()),
            whole.substr(whole.size() / 5));
}

TEST_P(ImagesOnTheDouble, StayOnTheCpuWithAWarningWhereTheyMust) {
  const Dataset crops = Crops(ImageDecoder::kGpu);
  const Dataset by_columns = Planar(crops).Map(
      fn::Normalize({1, 2, 3, 4, 5}, {2}), {.field = "image"});
  for (const Dataset& data : {crops.IgnoreErrors().Batch(4),
                              crops.Batch(2).Batch(3), by_columns.Batch(4)}) {
    Trainer trainer = MakeTrainer(3);
    ASSERT_OK_AND_ASSIGN(
        Feed feed, trainer.strategy().Distribute(
                       data.Select({"image"}), {.remainder = Remainder::kPad}));
    EXPECT_THAT(feed.plan().warnings, Contains(HasSubstr("runs on the CPU")));
    EXPECT_EQ(BytesOf(trainer.Epoch(feed, "image").value()),
              Unoptimized(data.Select({"image"})));
  }
}

TEST_P(ImagesOnTheDouble, AFailureOfTheDecoderOrTheKernelEndsTheFeed) {
  for (const auto call :
       {FakeCuda::Call::kDecodeJpegs, FakeCuda::Call::kLaunchImages}) {
    Trainer trainer = MakeTrainer(2);
    fake_->FailOnce(call, 1, absl::AbortedError("injected"));
    EXPECT_TRUE(
        Fails(trainer.Epoch(Crops(ImageDecoder::kGpu).Batch(6), {}, "image"),
              absl::StatusCode::kAborted, {"cuda:", "injected"}));
  }
}

TEST(ImageClasses, AreTheVisibleFoldersInBytewiseOrder) {
  const ScratchFolder root;
  for (const char* file :
       {"b/1.png", "a/deep/1.png", "Z/notes.txt", ".hidden/1.png", "loose.png"})
    root.Write(file, "");
  ASSERT_OK_AND_ASSIGN(const auto classes, ImageClasses(root.path()));
  EXPECT_EQ(classes, (std::vector<std::string>{"Z", "a", "b"}));
  EXPECT_TRUE(absl::IsNotFound(ImageClasses(root.path() / "absent").status()));
}

}  // namespace
}  // namespace mirrorfeed::test
