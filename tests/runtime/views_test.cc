// Sources that are views of memory or of mapped files.

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "io/interface/file_bytes.h"
#include "tests/runtime/file_contents.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using View = mirrorfeed::Array;

Tensor Counting(const Shape& shape) {
  return Tensor::Iota(DType::kInt16, shape).value();
}
Dataset RowsOf(const View& array) { return FromTensorSlices({{"x", array}}); }
Lines Whole(const View& array) { return LinesOf(RowsOf(array).Batch(99)); }

TEST(Strided, TakesAnyStridesWithinItsMemory) {
  const Tensor memory = Counting({12});
  EXPECT_EQ(Whole(View::Strided(memory, {3, 2}, {4, 1}, 1)),
            Lines({"x=[[1 2] [5 6] [9 10]]"}));
  EXPECT_EQ(Whole(View::Strided(memory, {2, 3}, {1, 4})),
            Lines({"x=[[0 4 8] [1 5 9]]"}));
  EXPECT_EQ(Whole(View::Strided(memory, {3, 2}, {-5, 0}, 11)),
            Lines({"x=[[11 11] [6 6] [1 1]]"}));
  EXPECT_TRUE(IsMistake(RowsOf(View::Strided(memory, {4, 2}, {4, 1})),
                        "outside its 12 values"));
  EXPECT_TRUE(IsMistake(RowsOf(View::Strided(memory, {2}, {-1})), "outside"));
  EXPECT_TRUE(IsMistake(RowsOf(View::Strided(memory, {2}, {1, 1})),
                        "a stride for each axis"));
}

TEST(Windows, CutAnyAxisOfAnyDType) {
  EXPECT_EQ(Whole(View(Counting({6})).Windows(0, 3, 2)),
            Lines({"x=[[0 1 2] [2 3 4]]"}));
  EXPECT_EQ(Whole(View(Counting({2, 3})).Windows(1, 2)),
            Lines({"x=[[0 1] [1 2] [3 4] [4 5]]"}));
  EXPECT_EQ(Whole(View(Counting({1, 2, 3})).Windows(2, 2)),
            Lines({"x=[[[0 1] [3 4]] [[1 2] [4 5]]]"}));
  EXPECT_EQ(Whole(View(Tensor::Own(Lines{"a", "b", "c"}, {3})).Windows(0, 2)),
            Lines({"x=[['a' 'b'] ['b' 'c']]"}));
  EXPECT_EQ(RowsOf(View(Counting({2, 3})).Windows(1, 4)).cardinality(), 0);
  EXPECT_TRUE(
      IsMistake(RowsOf(View(Counting({2})).Windows(1, 1)), "no axis 1"));
  EXPECT_TRUE(
      IsMistake(RowsOf(View(Counting({2})).Windows(0, 1, 0)), "at least 1"));
}

TEST(Windows, CopyNothingAndSpanNoTwoParts) {
  std::vector<int16_t> values = {0, 1, 2};
  const View windows =
      View::Join({Tensor::Borrow(values, {3}), Counting({1}), Counting({2})})
          .Windows(0, 2);
  values[1] = 7;
  EXPECT_EQ(Whole(windows), Lines({"x=[[0 7] [7 2] [0 1]]"}));
}

TEST(MappedFiles, ReadWhatNumPyWrote) {
  EXPECT_EQ(Whole(ReadNpyFiles(Fixture("part-*.npy")).value()),
            Lines({"x=[[0 1] [2 3] [4 5] [6 7] [8 9]]"}));
  EXPECT_TRUE(Fails(ReadNpyFiles(Fixture("*.npy")),
                    absl::StatusCode::kInvalidArgument,
                    {"tokens.npy", "cannot follow rows of int16[2]"}));
  const ElementSpec fields = {{"label", DType::kUInt8},
                              {"dense", DType::kFloat32, {2}},
                              {"ids", DType::kInt64, {3}}};
  EXPECT_EQ(LinesOf(RawRecords(Fixture("clicks.bin"), fields).Skip(3)),
            Lines({"label=3 dense=[3 1.5] ids=[3 -3 1099511627776]"}));
  EXPECT_EQ(LinesOf(RawRecords(Fixture("clicks.bin"), {fields[0]},
                               {.offset = 33, .record_bytes = 33})
                        .Batch(9)),
            Lines({"label=[1 2 3]"}));
  EXPECT_TRUE(
      FailsAfter(RawRecords(Fixture("clicks.bin"), {fields[2]}), 5,
                 {"clicks.bin, at byte 120", "12 bytes are left over"}));
}

TEST(TokenWindows, ReadEachKindOfFile) {
  const ScratchFolder folder;
  EXPECT_EQ(
      LinesOf(TokenWindows(Fixture("tokens.npy"), {.length = 2, .stride = 7})),
      Lines({"inputs=[70000 70001] targets=[70001 70002]",
             "inputs=[70007 70008] targets=[70008 70009]"}));
  const std::string raw =
      folder.Write("raw", "." + LittleEndian(2, {1, 2, 65535, 4}));
  EXPECT_EQ(
      LinesOf(
          TokenWindows(
              {raw, Fixture("llmc.bin"), raw},
              {.length = 2, .stride = 9, .dtype = DType::kUInt16, .offset = 1})
              .Batch(9)),
      Lines({"inputs=[[1 2] [50000 50001] [1 2]] targets=[[2 65535] "
             "[50001 50002] [2 65535]]"}));
  std::string header = LittleEndian(4, {20240801, 7, 2});
  header.resize(1024);
  EXPECT_EQ(
      LinesOf(TokenWindows(
          folder.Write("wide", header + LittleEndian(4, {128000, 5})), {1})),
      Lines({"inputs=[128000] targets=[5]"}));
}

TEST(TokenWindows, NameWhatIsWrong) {
  const ScratchFolder folder;
  const std::string whole(
      internal::MapFile(Fixture("llmc.bin")).value().text());
  EXPECT_TRUE(
      FailsAfter(TokenWindows(folder.Write("cut", whole.substr(0, 1035)), {2}),
                 2, {"cut: cut short", "byte 1035", "10 tokens"}));
  EXPECT_TRUE(FailsAfter(TokenWindows(folder.Write("odd", "abcde"),
                                      {.length = 1, .dtype = DType::kUInt16}),
                         1, {"odd, at byte 4"}));
  EXPECT_TRUE(FailsAfter(
      TokenWindows(folder.Write("large", LittleEndian(4, {1, 2, 1U << 31})),
                   {.length = 1, .dtype = DType::kUInt32}),
      1, {"2147483648", "int32"}));
  EXPECT_TRUE(FailsAfter(TokenWindows(Fixture("part-0.npy"), {1}), 0,
                         {"not a vector"}));
  EXPECT_TRUE(IsMistake(TokenWindows(Fixture("llmc.bin"), {}), "at least 1"));
}

}  // namespace
}  // namespace mirrorfeed::test
