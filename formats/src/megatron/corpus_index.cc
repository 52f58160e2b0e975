#include "formats/src/megatron/corpus_index.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "absl/strings/ascii.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "io/interface/byte_stream.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Megatron's codes for them count from 1.
constexpr std::array kCorpusDTypes = {
    DType::kUInt8, DType::kInt8,    DType::kInt16,   DType::kInt32,
    DType::kInt64, DType::kFloat64, DType::kFloat32, DType::kUInt16};

// Then come the names, each with a line end, and an empty line.
constexpr std::string_view kListsMagic = "MFLISTS\n";
constexpr int64_t kLongestTrailer = 65536;

template <typename T>
std::string_view BytesOfNumber(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

absl::StatusOr<std::vector<std::string>> ParseLists(std::string_view text) {
  std::vector<std::string> names;
  while (text != "\n") {
    const size_t end = text.find('\n');
    const std::string name(text.substr(0, end));
    if (end == text.npos || !IsListName(name) || name == kTokensField ||
        std::ranges::count(names, name) > 0)
      return DataLoss("the names of its other lists are cut short or damaged");
    names.push_back(name);
    text.remove_prefix(end + 1);
  }
  return names;
}

absl::StatusOr<CorpusIndex> ParseCorpusHeader(std::string_view head) {
  if (!kCorpusMagic.starts_with(head.substr(0, kCorpusMagic.size()))) {
    MF_RETURN_IF_ERROR(RefuseKnownFormat(head, "a Megatron index"));
    return DataLoss("is not a Megatron index: it does not start with MMIDIDX");
  }
  if (std::ssize(head) < CorpusIndex::kLengthsAt)
    return DataLoss("cut short at byte ", head.size(), ", within its header");
  if (const auto version = Load<uint64_t>(&head[9]); version != 1)
    return DataLoss("has the version ", version, "; only 1 is read");
  const size_t code = Load<uint8_t>(&head[17]);
  if (code < 1 || code > kCorpusDTypes.size())
    return DataLoss("has the unknown dtype code ", code);
  CorpusIndex index = {.dtype = kCorpusDTypes[code - 1],
                       .sequences = Load<int64_t>(&head[18]),
                       .bounds = Load<int64_t>(&head[26])};
  if (!IsInteger(index.dtype))
    return DataLoss("its values are ", index.dtype, ", and not tokens");
  // No sum of their sizes then overflows.
  constexpr int64_t kMost = kUnbounded / 32;
  for (const int64_t count : {index.sequences, index.bounds}) {
    if (count < 0 || count > kMost)
      return DataLoss("its header gives the count ", count);
  }
  return index;
}

}  // namespace

absl::StatusOr<CorpusIndex> CorpusIndex::Read(const DataFile& file) {
  MF_ASSIGN_OR_RETURN(const FileBytes head, file.Slice(0, kHeadBytes));
  MF_ASSIGN_OR_RETURN(CorpusIndex index, ParseCorpusHeader(head.text()));
  const int64_t rest = file.size() - index.end();
  if (rest == 0) return index;
  if (rest > 0) {
    MF_ASSIGN_OR_RETURN(const FileBytes trailer,
                        file.Slice(index.end(), kLongestTrailer));
    if (trailer.text().starts_with(kListsMagic)) {
      MF_ASSIGN_OR_RETURN(
          index.lists, ParseLists(trailer.text().substr(kListsMagic.size())));
      return index;
    }
    // A multimodal corpus has a mode for each sequence.
    if (rest == index.sequences && !kListsMagic.starts_with(trailer.text()))
      return index;
  }
  return DataLoss(rest < 0 ? "cut short" : "too long", ": it ends at byte ",
                  file.size(), ", and the tables of its ", index.sequences,
                  " sequences at byte ", index.end());
}

std::string CorpusIndex::Header() const {
  const auto code = static_cast<uint8_t>(
      std::ranges::find(kCorpusDTypes, dtype) - kCorpusDTypes.begin() + 1);
  return Concat(kCorpusMagic, BytesOfNumber(uint64_t{1}), BytesOfNumber(code),
                BytesOfNumber(sequences), BytesOfNumber(bounds));
}

std::string CorpusIndex::Trailer() const {
  if (lists.empty()) return {};
  std::string text(kListsMagic);
  for (const std::string& name : lists) text += name + '\n';
  return text + '\n';
}

bool IsListName(std::string_view name) {
  constexpr size_t kLongestName = 64;
  return !name.empty() && name.size() <= kLongestName &&
         std::ranges::all_of(name, [](unsigned char each) {
           return absl::ascii_isalnum(each) || each == '_';
         });
}

std::string ListSuffix(std::string_view name) {
  return Concat(".", name, ".npy");
}

}  // namespace mirrorfeed::internal
