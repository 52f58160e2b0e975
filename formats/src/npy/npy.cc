#include "formats/src/npy/npy.h"

#include <array>
#include <charconv>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/common/array_files.h"
#include "formats/src/common/stored_array.h"
#include "formats/src/npy/npy_strings.h"
#include "io/interface/byte_stream.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
// NumPy itself refuses more than 10,000 bytes and 64 dimensions.
constexpr int64_t kLongestHeader = 65536;
constexpr size_t kMaxDimensions = 64;

struct NpyHeader {
  // Strings are stored as rows of uint8 or of UTF-32, on one more axis.
  StoredArray array;
  bool holds_strings = false;
};

// Reads the Python dictionary that describes the array, such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
class HeaderParser {
 public:
  HeaderParser(std::string_view header, int64_t end) : rest_(header) {
    array_.offset = end;
  }

  absl::StatusOr<NpyHeader> Parse() {
    if (!Accept("{")) return Expected("'{'");
    std::set<std::string_view> keys;
    while (!Accept("}")) {
      const std::optional<std::string_view> key = Quoted();
      if (!key || !Accept(":")) return Expected("a quoted key and ':'");
      MF_RETURN_IF_ERROR(ParseValueOf(*key));
      keys.insert(*key);
      Accept(",");
    }
    if (keys.size() != 3) return Expected("descr, fortran_order and shape");
    if (!string_length_) return NpyHeader{array_};
    Shape& shape = array_.shape;
    shape.insert(array_.fortran_order ? shape.begin() : shape.end(),
                 *string_length_);
    return NpyHeader{array_, /*holds_strings=*/true};
  }

 private:
  absl::Status ParseValueOf(std::string_view key) {
    if (key == "descr") return ParseType();
    if (key == "shape") return ParseShape();
    if (key != "fortran_order")
      return Expected("descr, fortran_order or shape");
    array_.fortran_order = Accept("True");
    if (array_.fortran_order || Accept("False")) return absl::OkStatus();
    return Expected("True or False");
  }

  absl::Status ParseType() {
    if (Accept("[")) {
      return absl::UnimplementedError(
          "holds a structured array; save each field as its own array");
    }
    const std::optional<std::string_view> quoted = Quoted();
    if (!quoted) return Expected("a quoted dtype");
    std::string_view code = *quoted;
    array_.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (const std::optional<DType> dtype = DTypeOfNumpyCode(code)) {
      array_.dtype = *dtype;
      return absl::OkStatus();
    }
    if (code == "O") {
      return absl::UnimplementedError(
          "holds pickled Python objects; for strings, save array.astype(str)");
    }
    if (uint32_t length = 0;
        code.find_first_of("SU") == 0 &&
        absl::SimpleAtoi(std::string(code.substr(1)), &length) && length > 0) {
      array_.dtype = code[0] == 'S' ? DType::kUInt8 : DType::kUInt32;
      string_length_ = length;
      return absl::OkStatus();
    }
    return absl::UnimplementedError(Concat(
        "has the dtype '", absl::CEscape(std::string(quoted->substr(0, 20))),
        "'; only bool, numbers and strings are read"));
  }

  absl::Status ParseShape() {
    if (!Accept("(")) return Expected("'('");
    array_.shape.clear();
    while (!Accept(")")) {
      int64_t dim = -1;
      const char* const end =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim).ptr;
      if (dim < 0 || array_.shape.size() == kMaxDimensions) {
        return Expected("up to 64 dimensions, each from 0 to 2^63 - 1");
      }
      array_.shape.push_back(dim);
      rest_.remove_prefix(end - rest_.data());
      Accept("L");  // As Python 2 wrote a long.
      Accept(",");
    }
    return absl::OkStatus();
  }

  // Skips spaces, and then `token` if it comes next.
  bool Accept(std::string_view token) {
    rest_.remove_prefix(
        std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> Quoted() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!Accept(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      if (Accept(quote)) return text;
    }
    return std::nullopt;
  }

  absl::Status Expected(std::string_view what) const {
    return DataLoss("damaged header at byte ", array_.offset - rest_.size(),
                    ": expected ", what);
  }

  std::string_view rest_;
  StoredArray array_;
  std::optional<int64_t> string_length_;
};

absl::Status NotNpy(std::string_view text) {
  if (text.empty()) return DataLoss("is empty");
  MF_RETURN_IF_ERROR(RefuseKnownFormat(text, "a .npy file"));
  return DataLoss("is not a .npy file: it does not start with \\x93NUMPY");
}

absl::StatusOr<NpyHeader> ReadHeader(const DataFile& file) {
  MF_ASSIGN_OR_RETURN(FileBytes head, file.Slice(0, kHeadBytes));
  const std::string_view text = head.text();
  if (!text.starts_with(kMagic)) return NotNpy(text);
  const auto cut_short = [&] {
    return DataLoss("cut short at byte ", file.size(), ", within its header");
  };
  // The magic, two bytes of version, and the length of the header.
  constexpr int64_t kLengthAt = 8;
  if (file.size() < kLengthAt + 4) return cut_short();
  const int version = static_cast<uint8_t>(text[kMagic.size()]);
  if (version < 1 || version > 3) {
    return absl::UnimplementedError(
        Concat("has .npy format ", version, "; formats 1 to 3 are read"));
  }
  const int64_t start = kLengthAt + (version == 1 ? 2 : 4);
  const int64_t length = version == 1 ? Load<uint16_t>(&text[kLengthAt])
                                      : Load<uint32_t>(&text[kLengthAt]);
  if (length > kLongestHeader) {
    return DataLoss("has a header of ", length, " bytes; the limit is ",
                    kLongestHeader);
  }
  if (start + length > file.size()) return cut_short();
  if (start + length > head.size()) {
    MF_ASSIGN_OR_RETURN(head, file.Slice(0, start + length));
  }
  MF_ASSIGN_OR_RETURN(
      NpyHeader header,
      HeaderParser(head.text().substr(start, length), start + length).Parse());
  // numpy.save into an open file appends, and those rows must not vanish.
  if (const int64_t end = header.array.end(); end < file.size()) {
    MF_ASSIGN_OR_RETURN(const FileBytes after,
                        file.Slice(end, std::ssize(kMagic)));
    if (after.text() == kMagic)
      return DataLoss("holds a second array from byte ", end,
                      "; save one array to a file");
  }
  return header;
}

absl::StatusOr<Tensor> TensorOf(const FileBytes& file,
                                const NpyHeader& header) {
  return header.holds_strings ? ToStrings(file, header.array)
                              : ToTensor(file, header.array);
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(const FileBytes& file) {
  MF_ASSIGN_OR_RETURN(
      const NpyHeader header,
      ReadHeader(DataFile({.stamp = FileStamp{file.size()}}, file)));
  return TensorOf(file, header);
}

absl::StatusOr<Array> NpyArrayOf(const DataFilePtr& file) {
  MF_ASSIGN_OR_RETURN(const NpyHeader header, ReadHeader(*file));
  const StoredArray& array = header.array;
  MF_RETURN_IF_ERROR(array.CheckWithin(file->size()));
  if (!file->is_addressable() && !header.holds_strings && !array.needs_swap() &&
      !array.needs_transpose() && !array.shape.empty() &&
      array.shape.value_count() > 0) {
    return RowsIn(file, array.offset, array.shape[0],
                  {.dtype = array.dtype, .shape = array.shape.Row()});
  }
  MF_ASSIGN_OR_RETURN(const FileBytes whole, file->Slice(0, file->size()));
  MF_ASSIGN_OR_RETURN(const Tensor tensor, TensorOf(whole, header));
  return Array(tensor);
}

}  // namespace internal

absl::StatusOr<Tensor> ReadNpy(const std::filesystem::path& path,
                               ArrayFileOptions options) {
  return internal::ParseFile(path, options.mmap, internal::ParseNpy);
}

}  // namespace mirrorfeed
