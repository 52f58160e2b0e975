// Images on their way to a device: normalised there, or decoded there too.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/strategy/images_fixture.h"
#include "tests/support/growing_margin.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"
#include "vision/src/gpu_image_api.h"
#include "vision/src/nvjpeg_status.h"

namespace mirrorfeed::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

INSTANTIATE_TEST_SUITE_P(, ImagesOnADevice,
                         testing::Values(BackEnd::kFakeCuda, BackEnd::kCuda),
                         BackEndName);
INSTANTIATE_TEST_SUITE_P(, ImagesOnTheFake, testing::Values(BackEnd::kFakeCuda),
                         BackEndName);

TEST_P(ImagesOnADevice, CrossTheLinkAsBytesAndAreNormalizedThere) {
  for (const Dataset& data : Endings(Crops(ImageDecoder::kCpu))) {
    EXPECT_EQ(Delivered(data, "uint8 is copied"), Unoptimized(data));
  }
}

TEST_P(ImagesOnADevice, AreDecodedThereWithinTheTolerance) {
  if (const absl::Status has = HasNvjpeg(); !has.ok()) GTEST_SKIP() << has;
  for (const int64_t channels : {1, 3, 4}) {
    ExpectWithinTolerance(Crops(ImageDecoder::kGpu, channels).Batch(7));
  }
}

// Only then does nvJPEG do the Huffman decoding on the GPU. Each of the three
// replicas gets 64 files for it in a step.
TEST_P(ImagesOnADevice, AreWithinTheToleranceInBatchesOfOver50) {
  if (const absl::Status has = HasNvjpeg(); !has.ok()) GTEST_SKIP() << has;
  const Dataset files = ImageFolder(folder_.path()).Repeat(128);
  for (const int64_t channels : {1, 3}) {
    ExpectWithinTolerance(
        CropsOf(files, ImageDecoder::kGpu, channels).Batch(384));
  }
}

TEST_P(ImagesOnTheFake, ReachNvjpegOver50AtOnceHoweverSlowTheSteps) {
  const Dataset data = CropsOf(Jpegs(8 * 256)).Batch(256);
  ASSERT_OK(MakeTrainer(8).Epoch(data, {}, "image"));
  EXPECT_THAT(fake_->jpeg_batches(), testing::Not(testing::IsEmpty()));
  EXPECT_THAT(fake_->jpeg_batches(), testing::Each(testing::Ge(64)));
}

TEST_P(ImagesOnTheFake, BeginWithOneStepUnderAMemoryBudget) {
  const Dataset data = CropsOf(Jpegs(8 * 32)).Batch(32);
  ASSERT_OK(MakeTrainer(1).Epoch(data, {.memory_budget = 512 * kMiB}, "image"));
  const std::vector<int64_t> batches = fake_->jpeg_batches();
  EXPECT_EQ(batches.at(0), 32);
  EXPECT_GE(batches.at(1), 64);
}

TEST_P(ImagesOnTheFake, ShareASlotForNvjpegOrThePlanWarns) {
  // By their size alone, these steps would have a slot each.
  const Dataset crops =
      Jpegs(8 * 256)
          .Map(fn::DecodeImage({.decoder = ImageDecoder::kGpu}))
          .Map(fn::RandomResizedCrop({224, 224}, {.seed = 1}));
  const Dataset data = Normalized(crops, DType::kFloat32).Batch(256);
  const auto warns = Contains(HasSubstr("nvJPEG gets at most 32 images"));
  ASSERT_OK_AND_ASSIGN(const Plan plan, MakeStrategy(8).Explain(data));
  EXPECT_EQ(plan.steps_per_slot, 2);
  EXPECT_THAT(plan.warnings, testing::Not(Contains(HasSubstr("nvJPEG"))));
  for (const FeedOptions& options : {FeedOptions{.steps_per_slot = 1},
                                     FeedOptions{.device_budget = 64 * kMiB}}) {
    ASSERT_OK_AND_ASSIGN(const Plan small,
                         MakeStrategy(8).Explain(data, options));
    EXPECT_EQ(small.steps_per_slot, 1);
    EXPECT_THAT(small.warnings, warns);
  }
}

TEST_P(ImagesOnTheFake, ComeFromTheKernelAsFromTheCpu) {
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

TEST_P(ImagesOnTheFake, ThatNvjpegRefusesGoToTheCpuInOrder) {
  fake_->RefuseJpeg(ContentOf("rgb444.jpg"));
  const Dataset data = Crops(ImageDecoder::kGpu).Batch(14);
  EXPECT_EQ(Delivered(data, "is decoded on the device"), Unoptimized(data));
}

TEST_P(ImagesOnTheFake, ThatNvjpegRefusesFreeNothingWhileTheFeedRuns) {
  fake_->RefuseJpeg(ContentOf("rgb444.jpg"));
  const Dataset data = Crops(ImageDecoder::kGpu).Batch(14);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(2).Distribute(data));
  const auto frees = [this] {
    return fake_->calls(FakeCuda::Call::kFree) +
           fake_->calls(FakeCuda::Call::kHostUnregister);
  };
  const int64_t before = frees();
  for (int step = 0; step < 3; ++step) NextStep(feed);
  EXPECT_EQ(frees(), before);
}

TEST_P(ImagesOnTheFake, ThatNvjpegRefusesAreFoundByHalving) {
  fake_->RefuseJpeg(ContentOf("rgb444.jpg"));
  const Dataset refused = ImageFolder(folder_.path()).Skip(5);
  const Dataset data = CropsOf(refused.Concatenate(Jpegs(63))).Batch(64);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(data));
  NextStep(feed);
  std::vector<int64_t> batches = fake_->jpeg_batches();
  batches.resize(13);  // The next epoch may have begun.
  EXPECT_THAT(batches,
              testing::ElementsAre(64, 32, 16, 8, 4, 2, 1, 1, 2, 4, 8, 16, 32));
}

TEST(NvjpegStatus, BlamesAFileOnlyWhereOneCouldBeAtFault) {
  using internal::CheckNvjpeg;
  EXPECT_OK(CheckNvjpeg("nvjpegDecodeBatched", 0));
  for (int status = 1; status <= 10; ++status) {
    const absl::Status decoding = CheckNvjpeg("nvjpegDecodeBatched", status);
    EXPECT_FALSE(decoding.ok());
    EXPECT_EQ(absl::IsDataLoss(decoding),
              status != 1 && status != 5 && status != 7);
    for (const char* call :
         {"nvjpegCreateEx", "nvjpegDecodeBatchedInitialize"}) {
      EXPECT_FALSE(absl::IsDataLoss(CheckNvjpeg(call, status))) << call;
    }
  }
}

TEST_P(ImagesOnADevice, ThatNobodyCanDecodeAreNamedAfterTheGoodSteps) {
  if (const absl::Status has = HasNvjpeg(); !has.ok()) GTEST_SKIP() << has;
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

TEST_P(ImagesOnTheFake, ResumeOnOtherReplicasAndTheOtherDecoder) {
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

TEST_P(ImagesOnTheFake, StayOnTheCpuWithAWarningWhereTheyMust) {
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

TEST_P(ImagesOnTheFake, StayOnTheCpuIfNvjpegDoesNotStartOnEveryDevice) {
  const Dataset data = Crops(ImageDecoder::kGpu).Batch(6);
  Trainer trainer = MakeTrainer(3);
  fake_->FailOnce(FakeCuda::Call::kCreateJpegDecoder, 1,
                  absl::InternalError("too old"));
  ASSERT_OK_AND_ASSIGN(Feed feed, trainer.strategy().Distribute(data));
  EXPECT_THAT(feed.plan().warnings,
              Contains(HasSubstr("runs on the CPU: cuda:1: too old")));
  EXPECT_EQ(BytesOf(trainer.Epoch(feed, "image").value()), Unoptimized(data));
  EXPECT_EQ(fake_->calls(FakeCuda::Call::kDecodeJpegs), 0);
}

TEST_P(ImagesOnTheFake, StayOnTheCpuWithAWarningThatNamesTheOption) {
  const auto warnings = [this](const FeedOptions& options) {
    const Dataset data = Crops(ImageDecoder::kGpu).Batch(6);
    return MakeStrategy(1).Explain(data, options).value().warnings;
  };
  EXPECT_THAT(warnings({.whole_elements = true}),
              Contains(HasSubstr("a strategy section")));
  EXPECT_THAT(warnings({.optimize = {.by_default = false}}),
              Contains(HasSubstr("device_offload is off")));
}

TEST_P(ImagesOnTheFake, ThatAreSlowToDecodeAreNotBlamedOnTheLink) {
  WithGrowingMargin(std::chrono::milliseconds(480), [&](auto decoding) {
    fake_->SlowDecoding(decoding / 24);
    ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(
                                        CropsOf(Jpegs(24)).Batch(1),
                                        {.slots = 3, .steps_per_slot = 1}));
    for (const Step& step : feed) EXPECT_EQ(step.global_rows(), 1);
    const Profile profile = feed.TakeProfile();
    EXPECT_THAT(profile.bottleneck.name, HasSubstr("nvJPEG")) << profile;
    // Neither the copies nor a thread that waits have been busy with it.
    const double limit = 0.6 * std::chrono::duration<double>(decoding).count();
    for (const auto& link : profile.links) EXPECT_LT(link.seconds, limit);
    for (const auto& work : profile.work)
      EXPECT_LT(work.seconds, limit) << profile;
  });
}

TEST_P(ImagesOnTheFake, AFailureOfTheDecoderOrTheKernelEndsTheFeed) {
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
