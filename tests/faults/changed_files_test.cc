// Files that change while a feed reads them.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "mirrorfeed/mirrorfeed.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

namespace fs = std::filesystem;

// Far more than a feed reads ahead.
constexpr int64_t kFileBytes = 32 << 20;
constexpr int64_t kRowBytes = 1024;
constexpr int64_t kOldValue = 'o';

// Its time is set back, so that a write shows however coarse the clock is.
fs::path WriteOld(const ScratchFolder& folder, const std::string& name) {
  fs::path path = folder.Write(name, std::string(kFileBytes, kOldValue));
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  return path;
}

Dataset AsValues(const Dataset& records) {
  return records.Map(fn::DecodeRaw(DType::kUInt8, Shape{kRowBytes}));
}

// Each has one field, of the file's bytes.
std::vector<Dataset (*)(const fs::path&)> ReadersOfBytes() {
  return {
      [](const fs::path& path) {
        return AsValues(FixedLengthRecords(path, {kRowBytes}));
      },
      [](const fs::path& path) {
        return AsValues(FixedLengthRecords(path, {kRowBytes}).GlobalShuffle());
      },
      [](const fs::path& path) {
        return AsValues(FixedLengthRecords(path, {kRowBytes}).IgnoreErrors());
      },
      [](const fs::path& path) {
        return FromTensorSlices(
                   {{"x", ReadRaw(path, DType::kUInt8, {kRowBytes}).value()}})
            .GlobalShuffle();
      },
      [](const fs::path& path) {
        return TokenWindows(path, {.length = kRowBytes, .dtype = DType::kUInt8})
            .Select({"inputs"})
            .IgnoreErrors();
      },
      [](const fs::path& path) {
        return ListFiles(path).FlatMap([](const ElementView& file) {
          return RawRecords(*file["path"].data<std::string_view>(),
                            {{"x", DType::kUInt8, {kRowBytes}}});
        });
      }};
}

std::vector<void (*)(const fs::path&)> ChangesOfAFile() {
  return {[](const fs::path& path) { fs::resize_file(path, 10); },
          [](const fs::path& path) {
            std::ofstream(path) << std::string(kFileBytes, 'n');
          },
          [](const fs::path& path) {
            std::ofstream(path, std::ios::in) << std::string(kFileBytes, 'n');
          }};
}

// Takes steps to the end of the epoch, or to an error.
bool GivesOnlyOldValues(Feed& feed, const std::string& field) {
  for (const Step& step : feed) {
    const Tensor values =
        step.replica(0).Read(field).value().Cast(DType::kInt64).value();
    for (const int64_t value : values.values<int64_t>()) {
      if (value != kOldValue) return false;
    }
  }
  return true;
}

TEST(ChangedFiles, EndTheFeedByNameWithNoNewRow) {
  const ScratchFolder folder;
  for (const auto read : ReadersOfBytes()) {
    for (const auto change : ChangesOfAFile()) {
      const fs::path path = WriteOld(folder, "changing.bin");
      const Dataset data = read(path).Batch(8);
      ASSERT_OK_AND_ASSIGN(Feed feed,
                           HostStrategy(1, 2).Distribute(
                               data, {.slots = 3, .steps_per_slot = 2}));
      ASSERT_OK(feed.Next());
      change(path);
      EXPECT_TRUE(GivesOnlyOldValues(feed, data.element_spec()[0].name))
          << feed.plan();
      EXPECT_TRUE(
          Fails(feed.status(), absl::StatusCode::kAborted, {"changing.bin"}))
          << feed.plan();
    }
  }
}

TEST(ChangedFiles, AreNoticedAmongHundreds) {
  const ScratchFolder folder;
  for (const std::string changed : {"100", "399"}) {
    for (int file = 100; file < 400; ++file)
      folder.Write(std::to_string(file), std::string(8, kOldValue));
    const Dataset data = RawRecords(folder.path() / "*", {{"x", DType::kUInt8}})
                             .GlobalShuffle()
                             .Repeat(10'000)
                             .Batch(1000);
    ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 4).Distribute(data));
    ASSERT_OK(feed.Next());
    std::ofstream(folder.path() / changed) << "new, and longer";
    EXPECT_TRUE(GivesOnlyOldValues(feed, "x"));
    EXPECT_TRUE(
        Fails(feed.status(), absl::StatusCode::kAborted, {"/" + changed}));
  }
}

TEST(ChangedFiles, AreNoticedInALaterEpoch) {
  const ScratchFolder folder;
  const fs::path path = WriteOld(folder, "changing.bin");
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 2).Distribute(
                                      ReadersOfBytes()[0](path).Batch(8)));
  ASSERT_OK(feed.Next());
  folder.Write("changing.bin", std::string(kFileBytes, 'n'));
  ASSERT_OK(feed.Reset(7));
  EXPECT_TRUE(GivesOnlyOldValues(feed, "record"));
  EXPECT_TRUE(
      Fails(feed.status(), absl::StatusCode::kAborted, {"changing.bin"}));
}

TEST(ChangedFiles, AreNoticedWhereEachEpochReadsThemWhole) {
  const ScratchFolder folder;
  const auto in_memory = [](const ElementView& file) {
    Files files(*file["path"].data<std::string_view>());
    files.mmap = false;
    return RawRecords(files, {{"x", DType::kUInt8, {3}}});
  };
  const fs::path path = folder.Write("class/changing.png", "old");
  for (const Dataset& data :
       {ImageFolder(folder.path()), ListFiles(path).FlatMap(in_memory)}) {
    folder.Write("class/changing.png", "old");
    ASSERT_OK_AND_ASSIGN(
        Feed feed, HostStrategy(1, 2).Distribute(data.IgnoreErrors().Batch(1)));
    ASSERT_OK(feed.Next());
    folder.Write("class/changing.png", "longer");
    ASSERT_OK(feed.Reset(7));
    EXPECT_TRUE(
        Fails(feed.Next(), absl::StatusCode::kAborted, {"changing.png"}));
  }
}

TEST(ChangedFiles, AreReportedToAProgramThatReadsATensor) {
  const ScratchFolder folder;
  const fs::path path = WriteOld(folder, "changing.bin");
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, ReadRaw(path, DType::kUInt8));
  EXPECT_OK(tensor.CheckUnchanged());
  fs::resize_file(path, 0);
  EXPECT_EQ(tensor.values<uint8_t>().back(), 0);
  EXPECT_TRUE(Fails(tensor.CheckUnchanged(), absl::StatusCode::kAborted,
                    {"changing.bin", "shrunk"}));
}

// Reads past the end of a mapping that is the trainer's own.
void CauseABusError() {
  const int file = memfd_create("empty", 0);
  const auto* const page = static_cast<volatile char*>(
      mmap(nullptr, 1, PROT_READ, MAP_SHARED, file, 0));
  _exit(*page);
}

TEST(ChangedFiles, LeaveOtherBusErrorsToTheTrainer) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fault_with = [](sighandler_t handler) {
    std::signal(SIGBUS, handler);
    const Tensor mapped = ReadNpy(MIRRORFEED_TEST_DATA "/int8.npy").value();
    CauseABusError();
  };
  EXPECT_EXIT(fault_with(SIG_DFL), testing::KilledBySignal(SIGBUS), "");
  EXPECT_EXIT(fault_with([](int /*signal*/) { _exit(42); }),
              testing::ExitedWithCode(42), "");
}

}  // namespace
}  // namespace mirrorfeed::test
