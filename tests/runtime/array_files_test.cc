// Arrays in files: sound, cut, damaged and huge.

#include "mirrorfeed/array_files.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <complex>
#include <cstring>
#include <fstream>
#include <iterator>
#include <span>
#include <string>
#include <vector>

#include "base/interface/errors.h"
#include "tests/runtime/file_contents.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using absl::StatusCode;
using internal::Concat;
using testing::ElementsAre;
using TensorOr = absl::StatusOr<Tensor>;

// The spec and the values, or the error.
std::string Show(const TensorOr& tensor) {
  return tensor.ok() ? Concat(ToArray("x", *tensor))
                     : tensor.status().ToString();
}

constexpr const char* kSix = "x: int16[2, 3] = 1 2 3 4 5 600";

std::string SixAsNpy(uint64_t version = 1) {
  return NpyHeader(NpyDictionary("<i2", "(2, 3)"), version) +
         LittleEndian(2, {1, 2, 3, 4, 5, 600});
}

std::string SixAsIdx() {
  return IdxHeader(0x0B, {2, 3}) + BigEndian(2, {1, 2, 3, 4, 5, 600});
}

std::string SixAsNpz(const ZipStyle& style) {
  const std::string other = NpyHeader(NpyDictionary("|u1", "(1,)")) + "\7";
  return ZipFile({{"other.npy", other}, {"six.npy", SixAsNpy()}}, style);
}

constexpr auto kZipStyles = std::to_array<ZipStyle>({
    {ZipStyle::kStored, false, false},
    {ZipStyle::kStored, true, false},
    {ZipStyle::kStored, true, true},
    {ZipStyle::kDeflated, false, false},
    {ZipStyle::kDeflated, true, false},
    {ZipStyle::kDeflated, true, true},
});

std::string Flipped(std::string content, size_t at, char bits = 0x10) {
  content.at(at) ^= bits;
  return content;
}

testing::AssertionResult IsDamaged(const TensorOr& tensor,
                                   const std::string& words) {
  return Fails(tensor, StatusCode::kDataLoss, {"/file.", words});
}

class ArrayFiles : public testing::Test {
 protected:
  TensorOr Npy(const std::string& content) const {
    return ReadNpy(folder_.Write("file.npy", content));
  }
  TensorOr Npy(const std::string& dictionary, const std::string& data) const {
    return Npy(NpyHeader(dictionary) + data);
  }
  TensorOr Npz(const std::string& content,
               const std::string& key = "six") const {
    return ReadNpz(folder_.Write("file.npz", content), key);
  }
  TensorOr Idx(const std::string& content) const {
    return ReadIdx(folder_.Write("file.idx", content));
  }
  TensorOr IdxGz(const std::string& content) const {
    return ReadIdx(folder_.Write("file.idx.gz", content));
  }

  ScratchFolder folder_;
};

TEST_F(ArrayFiles, NpyOfEachVersion) {
  for (const int version : {1, 2, 3}) {
    EXPECT_EQ(Show(Npy(SixAsNpy(version))), kSix);
  }
  EXPECT_TRUE(
      Fails(Npy(SixAsNpy(4)), StatusCode::kUnimplemented, {"format 4"}));
}

TEST_F(ArrayFiles, NpyOfEachDTypeAndByteOrder) {
  struct Case {
    std::string code;
    int size;
    uint64_t bits;
    std::string shown;
  };
  for (const auto& [code, size, bits, shown] :
       std::vector<Case>{{"b1", 1, 1, "bool[] = 1"},
                         {"i1", 1, 0xFE, "int8[] = -2"},
                         {"i2", 2, 0xFFFE, "int16[] = -2"},
                         {"i4", 4, 0xFFFFFFFE, "int32[] = -2"},
                         {"i8", 8, 0xFFFFFFFFFFFFFFFE, "int64[] = -2"},
                         {"u1", 1, 254, "uint8[] = 254"},
                         {"u2", 2, 258, "uint16[] = 258"},
                         {"u4", 4, 258, "uint32[] = 258"},
                         {"u8", 8, 258, "uint64[] = 258"},
                         {"f2", 2, 0x3E00, "float16[] = 1.5"},
                         {"f4", 4, 0x3FC00000, "float32[] = 1.5"},
                         {"f8", 8, 0x3FF8000000000000, "float64[] = 1.5"}}) {
    EXPECT_EQ(
        Show(Npy(NpyDictionary("<" + code, "()"), LittleEndian(size, {bits}))),
        "x: " + shown);
    EXPECT_EQ(
        Show(Npy(NpyDictionary(">" + code, "()"), BigEndian(size, {bits}))),
        "x: " + shown);
  }
}

TEST_F(ArrayFiles, BigEndianComplexNumbersKeepTheirPartsInOrder) {
  ASSERT_OK_AND_ASSIGN(
      const Tensor narrow,
      Npy(NpyDictionary(">c8", "(1,)"), BigEndian(4, {0x3FC00000, 1U << 30})));
  EXPECT_EQ(*narrow.data<std::complex<float>>(), std::complex(1.5F, 2.0F));
  ASSERT_OK_AND_ASSIGN(
      const Tensor wide,
      Npy(NpyDictionary(">c16", "(1,)"),
          BigEndian(8, {0x3FF8000000000000, 0x4000000000000000})));
  EXPECT_EQ(*wide.data<std::complex<double>>(), std::complex(1.5, 2.0));
}

TEST_F(ArrayFiles, NpyInFortranOrder) {
  EXPECT_EQ(Show(Npy(NpyDictionary(">i2", "(2, 3)", true),
                     BigEndian(2, {1, 4, 2, 5, 3, 600}))),
            kSix);
  EXPECT_EQ(Show(Npy(NpyDictionary("|u1", "(2, 2, 3)", true),
                     LittleEndian(1, {0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11}))),
            "x: uint8[2, 2, 3] = 0 1 2 3 4 5 6 7 8 9 10 11");
  EXPECT_EQ(Show(Npy(NpyDictionary(">f4", "(3, 0)", true), "")),
            "x: float32[3, 0] = ");
}

TEST_F(ArrayFiles, NpyAsOtherProgramsWriteIt) {
  EXPECT_EQ(Show(Npy(R"({"shape":(2L,3L),"fortran_order":False,"descr":"i2"})",
                     LittleEndian(2, {1, 2, 3, 4, 5, 600}))),
            kSix);
}

TEST_F(ArrayFiles, NpyThatCannotBeATensorSaysWhy) {
  for (const std::string descr : {"<V3", "<M8[s]", "<f16"}) {
    EXPECT_TRUE(Fails(Npy(NpyDictionary(descr, "()"), ""),
                      StatusCode::kUnimplemented, {"file.npy", descr}));
  }
  EXPECT_TRUE(Fails(Npy("{'descr': [('a', '<i4')], }", ""),
                    StatusCode::kUnimplemented, {"structured"}));
  EXPECT_TRUE(IsDamaged(Npy(SixAsNpy() + SixAsNpy()), "second array"));
}

TEST_F(ArrayFiles, NpyWithADamagedHeader) {
  for (const std::string shape :
       {"(-1,)", "(2, x)", "[2]", "(2", "(99999999999999999999,)"}) {
    EXPECT_TRUE(IsDamaged(Npy(NpyDictionary("|u1", shape), "ab"),
                          "damaged header at byte"))
        << shape;
  }
  EXPECT_TRUE(IsDamaged(Npy("{'descr': '|u1', 'shape': (1,)}", "a"),
                        "expected descr, fortran_order and shape"));
  EXPECT_TRUE(IsDamaged(Npy("{'fortran_order': 1}", ""), "True or False"));
  EXPECT_TRUE(IsDamaged(Npy(Flipped(SixAsNpy(2), 11)), "the limit is"));
  // These products are 0 in 64 bits.
  EXPECT_TRUE(IsDamaged(
      Npy(NpyDictionary("|u1", "(4294967296, 4294967296)"), ""), "cut short"));
  EXPECT_TRUE(
      IsDamaged(Npy(NpyDictionary("|u1", "(0, 4294967296, 4294967296)"), ""),
                "larger than 2^63"));
}

TEST_F(ArrayFiles, NpzStoredOrDeflatedWithOrWithoutZip64) {
  for (const ZipStyle& style : kZipStyles) {
    EXPECT_EQ(Show(Npz(SixAsNpz(style))), kSix);
    EXPECT_EQ(Show(Npz(SixAsNpz(style), "other.npy")), "x: uint8[1] = 7");
  }
}

TEST_F(ArrayFiles, NpzWithoutTheArraySaysWhatItHolds) {
  EXPECT_TRUE(Fails(Npz(SixAsNpz({}), "sax"), StatusCode::kInvalidArgument,
                    {"file.npz", "did you mean 'six'", "other"}));
  EXPECT_TRUE(IsDamaged(Npz(ZipFile({{"six", "some text"}}, {})),
                        "array 'six': is not a .npy file"));
  constexpr uint64_t kBzip2 = 12;
  EXPECT_TRUE(Fails(Npz(SixAsNpz({kBzip2})), StatusCode::kDataLoss,
                    {"array 'six'", "bzip2"}));
}

// Mapped rows lie wherever their zip header ends.
TEST_F(ArrayFiles, NpzMemberAtAnyAlignmentReachesFunctionsAligned) {
  const std::string npy =
      NpyHeader(NpyDictionary("<i8", "(3,)")) + LittleEndian(8, {10, 20, 30});
  const Function check = Function::OnStack(
      [](const ElementView& in, const ElementWriter& out) {
        const TensorView from = in["value"];
        std::memcpy(out["value"].bytes(), from.bytes(), from.byte_size());
        return reinterpret_cast<uintptr_t>(from.bytes()) % 8 == 0
                   ? absl::OkStatus()
                   : absl::InternalError("not aligned");
      },
      {.pure = true});
  for (std::string key = "k"; key.size() <= 8; key += "k") {
    ASSERT_OK_AND_ASSIGN(const Tensor tensor,
                         Npz(ZipFile({{key, npy}}, {}), key));
    EXPECT_THAT(RunEpoch(FromTensorSlices({{"value", tensor}}).Map(check)).ids,
                ElementsAre(10, 20, 30));
  }
}

TEST_F(ArrayFiles, IdxOfEachType) {
  EXPECT_EQ(Show(Idx(SixAsIdx())), kSix);
  EXPECT_EQ(Show(Idx(IdxHeader(0x08, {1}) + "\xFE")), "x: uint8[1] = 254");
  EXPECT_EQ(Show(Idx(IdxHeader(0x09, {}) + "\xFE")), "x: int8[] = -2");
  EXPECT_EQ(Show(Idx(IdxHeader(0x0C, {0, 70000}))), "x: int32[0, 70000] = ");
  EXPECT_EQ(Show(Idx(IdxHeader(0x0D, {}) + BigEndian(4, {0x3FC00000}))),
            "x: float32[] = 1.5");
  EXPECT_EQ(Show(Idx(IdxHeader(0x0E, {}) + BigEndian(8, {0x3FF8000000000000}))),
            "x: float64[] = 1.5");
  EXPECT_TRUE(IsDamaged(Idx(IdxHeader(0x0A, {0})), "not an IDX file"));
}

TEST_F(ArrayFiles, IdxGzippedInMembersThatEndAnywhere) {
  const std::string idx = SixAsIdx();
  EXPECT_EQ(Show(IdxGz(Gzip(idx))), kSix);
  for (size_t at = 0; at <= idx.size(); ++at) {
    EXPECT_EQ(Show(IdxGz(Gzip(idx.substr(0, at)) + Gzip(idx.substr(at)))),
              kSix);
  }
}

TEST_F(ArrayFiles, IdxWhoseHeaderDoesNotFitItsData) {
  EXPECT_TRUE(IsDamaged(Idx(SixAsIdx() + "!"), "goes on past byte 24"));
  EXPECT_TRUE(IsDamaged(IdxGz(Gzip(SixAsIdx()) + Gzip("!")), "past byte 24"));
  EXPECT_TRUE(IsDamaged(IdxGz(Gzip(IdxHeader(0x08, {9}))), "cut short"));
  // Refused before a terabyte is allocated.
  EXPECT_TRUE(IsDamaged(IdxGz(Gzip(IdxHeader(0x08, {1 << 20, 1 << 20}))),
                        "cannot hold its uint8[1048576, 1048576]"));
}

// The checksum then lies past all that zlib has read ahead.
TEST_F(ArrayFiles, IdxIsGunzippedAsByGzip) {
  EXPECT_EQ(Show(IdxGz(Gzip(SixAsIdx()) + "trailing text")), kSix);
  EXPECT_EQ(Show(IdxGz(SixAsIdx())), kSix);
}

TEST_F(ArrayFiles, LongGzipIsCheckedToItsEnd) {
  for (const uint64_t rows : {100'000, (1 << 17) - 8, (1 << 17) - 9}) {
    const std::string gzip =
        Gzip(IdxHeader(0x08, {rows}) + std::string(rows, 'a'));
    EXPECT_OK(IdxGz(gzip));
    EXPECT_TRUE(IsDamaged(IdxGz(Flipped(gzip, gzip.size() - 6)), "damaged"));
    for (size_t lost = 1; lost <= 9; ++lost) {
      EXPECT_TRUE(IsDamaged(IdxGz(gzip.substr(0, gzip.size() - lost)), "cut"));
    }
  }
}

TEST_F(ArrayFiles, RawGivesTheWholeRowsAfterItsOffset) {
  const auto path = folder_.Write(
      "file.bin", "abc" + LittleEndian(2, {1, 2, 3, 4, 5, 600, 7}) + "d");
  EXPECT_EQ(
      Show(ReadRaw(path, DType::kInt16, {3}, 3, {.drop_remainder = true})),
      kSix);
  EXPECT_TRUE(
      IsDamaged(ReadRaw(path, DType::kInt16, {3}, 3), "drop_remainder"));
  EXPECT_EQ(Show(ReadRaw(path, DType::kInt16, {3}, 18)), "x: int16[0, 3] = ");
  EXPECT_TRUE(IsDamaged(ReadRaw(path, DType::kInt8, {}, 19), "at byte 18"));
  for (const auto& [tensor, words] : {
           std::pair(ReadRaw(path, DType::kString), "strings"),
           std::pair(ReadRaw(path, DType::kInt8, {2, 0}), "row_shape"),
           std::pair(ReadRaw(path, DType::kInt8, {-1}), "row_shape"),
           std::pair(ReadRaw(path, DType::kInt8, {}, -1), "offset"),
       }) {
    EXPECT_TRUE(Fails(tensor, StatusCode::kInvalidArgument, {path, words}));
  }
  EXPECT_EQ(Show(ReadRaw(folder_.Write("empty", ""), DType::kInt8)),
            "x: int8[0] = ");
}

TEST_F(ArrayFiles, OfAnotherFormatAreToldApart) {
  EXPECT_TRUE(IsDamaged(Npy(SixAsNpz({})), "read it as {npz"));
  EXPECT_TRUE(IsDamaged(Npy(Gzip(SixAsNpy())), "decompress it"));
  EXPECT_TRUE(IsDamaged(Npz(SixAsNpy()), "not a .npz file"));
  EXPECT_TRUE(IsDamaged(Idx(Gzip(SixAsIdx())), "must end in .gz"));
  EXPECT_TRUE(IsDamaged(Idx(SixAsNpy()), "not an IDX file"));
}

TEST_F(ArrayFiles, ThatAreNoFilesAreRefusedByName) {
  const auto missing = folder_.path() / "missing";
  const auto pipe = folder_.path() / "pipe.gz";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  for (const auto& path : {missing, pipe, folder_.path()}) {
    for (const TensorOr& tensor :
         {ReadNpy(path), ReadNpz(path, "x"), ReadIdx(path),
          ReadRaw(path, DType::kInt8)}) {
      EXPECT_TRUE(Fails(tensor,
                        path == missing ? StatusCode::kNotFound
                                        : StatusCode::kFailedPrecondition,
                        {path}));
    }
  }
}

std::vector<std::string> Cuts(const std::string& content) {
  std::vector<std::string> cuts;
  for (size_t size = 0; size < content.size(); ++size) {
    cuts.push_back(content.substr(0, size));
  }
  return cuts;
}

TEST_F(ArrayFiles, CutAtAnyByteAreRefused) {
  for (const std::string& cut : Cuts(SixAsNpy())) {
    EXPECT_TRUE(IsDamaged(
        Npy(cut), cut.size() < 6 ? "" : Concat("short at byte ", cut.size())));
  }
  for (const std::string& cut : Cuts(SixAsIdx())) {
    EXPECT_TRUE(IsDamaged(Idx(cut), Concat("short at byte ", cut.size())));
  }
  for (const std::string& cut : Cuts(Gzip(SixAsIdx()))) {
    EXPECT_TRUE(IsDamaged(IdxGz(cut), "cut short")) << cut.size();
  }
  for (const ZipStyle& style : {kZipStyles.front(), kZipStyles.back()}) {
    for (const std::string& cut : Cuts(SixAsNpz(style))) {
      EXPECT_TRUE(IsDamaged(Npz(cut), "")) << cut.size();
    }
  }
}

// Some bytes, such as those of a time stamp, do not matter.
TEST_F(ArrayFiles, WithAChecksumNeverGiveWrongValues) {
  const auto is_right_or_refused = testing::AnyOf(
      testing::Eq(kSix),
      testing::AllOf(testing::HasSubstr("/file."),
                     testing::Not(testing::HasSubstr("cannot allocate"))));
  for (const char bits : {'\x01', '\x80'}) {
    const std::string gzip = Gzip(SixAsIdx());
    for (size_t at = 0; at < gzip.size(); ++at) {
      EXPECT_THAT(Show(IdxGz(Flipped(gzip, at, bits))), is_right_or_refused);
    }
    for (const ZipStyle& style : std::span(kZipStyles).last(3)) {
      const std::string zip = SixAsNpz(style);
      for (size_t at = 0; at < zip.size(); ++at) {
        EXPECT_THAT(Show(Npz(Flipped(zip, at, bits))), is_right_or_refused);
      }
    }
  }
}

// The memory that the process holds, mapped files included.
int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

void ExpectLastRowsWithNoCopy(const Tensor& tensor, int64_t resident_before,
                              const Ids& expected) {
  const Dataset last = FromTensorSlices({{"value", tensor}})
                           .Skip(tensor.shape()[0] - std::ssize(expected))
                           .Map(fn::Cast(DType::kInt64));
  EXPECT_EQ(RunEpoch(last.Batch(2)).ids, expected);
  EXPECT_THAT(RunEpoch(last.Shuffle(9, {.seed = 1}).Batch(9)).ids,
              testing::UnorderedElementsAreArray(expected));
  EXPECT_THAT(RunEpoch(last.GlobalShuffle({.seed = 1}).Batch(9)).ids,
              testing::UnorderedElementsAreArray(expected));
  EXPECT_LT(ResidentBytes() - resident_before, int64_t{256} << 20);
}

TEST_F(ArrayFiles, SparseNpyOfMoreThan2To31RowsIsMapped) {
  constexpr int64_t kRows = (int64_t{1} << 31) + 5;
  const std::string header =
      NpyHeader(NpyDictionary("|u1", Concat("(", kRows, ",)")));
  const auto path = folder_.Write("file.npy", header);
  std::filesystem::resize_file(path, header.size() + kRows - 3);
  std::ofstream(path, std::ios::app) << "\1\2\3";
  const int64_t resident = ResidentBytes();
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, ReadNpy(path));
  EXPECT_THAT(tensor.shape(), ElementsAre(kRows));
  ExpectLastRowsWithNoCopy(tensor, resident, {0, 1, 2, 3});
}

TEST(BorrowedMapping, Of5GiBIsReadInPlace) {
  constexpr int64_t kBytes = int64_t{5} << 30;
  void* const memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const std::span values(static_cast<int32_t*>(memory), kBytes / 4);
  values[values.size() - 2] = 41;
  values.back() = 42;
  const int64_t resident = ResidentBytes();
  const Tensor tensor = Tensor::Borrow(values, {std::ssize(values)});
  EXPECT_EQ(tensor.bytes(), memory);
  ExpectLastRowsWithNoCopy(tensor, resident, {0, 41, 42});
  munmap(memory, kBytes);
}

}  // namespace
}  // namespace mirrorfeed::test
