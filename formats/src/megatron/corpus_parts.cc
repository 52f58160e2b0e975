#include "formats/src/megatron/corpus_parts.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "base/interface/errors.h"
#include "base/interface/whole_file.h"
#include "formats/src/megatron/corpus_index.h"
#include "io/interface/file_bytes.h"
#include "io/interface/output_file.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {
namespace {

constexpr char kPartSummary[] = "summary";

template <typename T>
std::span<const T> ItemsIn(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

absl::Status AppendFile(const std::filesystem::path& path, int64_t offset,
                        int64_t bytes, OutputFile& out) {
  return ReadInPieces(
      path, offset, bytes,
      [&](std::span<const std::byte> some) { return out.Write(some); });
}

absl::Status AppendTokens(const CorpusPart& part, DType dtype,
                          OutputFile& out) {
  const int64_t bytes = part.size.tokens * DTypeSize(part.size.dtype);
  if (part.size.dtype == dtype)
    return AppendFile(part.tokens_file(), 0, bytes, out);
  std::vector<int32_t> wide;
  return ReadInPieces(part.tokens_file(), 0, bytes,
                      [&](std::span<const std::byte> some) {
                        const std::span narrow = ItemsIn<uint16_t>(some);
                        wide.assign(narrow.begin(), narrow.end());
                        return out.WriteItems(wide);
                      });
}

// The header of a .npy file of format 1.
std::string ListHeader(DType dtype, int64_t items) {
  // NumPy's letters are those of its names, such as "uint8" and "bool".
  std::string header = Concat(
      "\x93NUMPY\1", '\0', char{kListHeaderBytes - 10}, '\0', "{'descr': '",
      DTypeSize(dtype) == 1 ? '|' : '<', DTypeName(dtype)[0], DTypeSize(dtype),
      "', 'fortran_order': False, 'shape': (", items, ",), }");
  header.resize(kListHeaderBytes - 1, ' ');
  return header + '\n';
}

absl::Status JoinList(std::span<const CorpusPart> parts, const FieldSpec& list,
                      int64_t items) {
  const std::string suffix = ListSuffix(list.name);
  MF_ASSIGN_OR_RETURN(OutputFile out,
                      OutputFile::Extend(parts[0].file(suffix)));
  for (const CorpusPart& part : parts.subspan(1)) {
    MF_RETURN_IF_ERROR(AppendFile(part.file(suffix), kListHeaderBytes,
                                  part.size.tokens * DTypeSize(list.dtype),
                                  out));
  }
  MF_RETURN_IF_ERROR(out.Rewind());
  MF_RETURN_IF_ERROR(out.WriteItems(ListHeader(list.dtype, items)));
  return out.Close();
}

// Each sequence is a document of its own.
absl::Status WriteCorpusIndex(std::span<const CorpusPart> parts,
                              const CorpusIndex& index) {
  MF_ASSIGN_OR_RETURN(OutputFile out,
                      OutputFile::Create(parts[0].file(".idx")));
  MF_RETURN_IF_ERROR(out.WriteItems(index.Header()));
  for (const CorpusPart& part : parts) {
    MF_RETURN_IF_ERROR(
        AppendFile(part.lengths_file(), 0, 4 * part.size.documents, out));
  }
  int64_t offset = 0;
  const auto add_offsets = [&](std::span<const std::byte> some) {
    for (const int32_t length : ItemsIn<int32_t>(some)) {
      MF_RETURN_IF_ERROR(out.WriteItems(std::array{offset}));
      offset += length * DTypeSize(index.dtype);
    }
    return absl::OkStatus();
  };
  for (const CorpusPart& part : parts) {
    MF_RETURN_IF_ERROR(ReadInPieces(part.lengths_file(), 0,
                                    4 * part.size.documents, add_offsets));
  }
  for (int64_t bound = 0; bound < index.bounds; ++bound)
    MF_RETURN_IF_ERROR(out.WriteItems(std::array{bound}));
  MF_RETURN_IF_ERROR(out.WriteItems(index.Trailer()));
  return out.Close();
}

}  // namespace

std::optional<CorpusPart> CorpusPart::Load(
    const std::filesystem::path& folder) {
  const absl::StatusOr<FileBytes> summary =
      MapFile(folder / kPartSummary, /*mmap=*/false);
  if (!summary.ok()) return std::nullopt;
  StateReader reader(summary->text());
  CorpusPart part = {folder};
  part.size.documents = reader.ReadCount(kUnbounded >> 24);
  part.size.tokens = reader.ReadCount(kUnbounded >> 16);
  part.size.dtype = reader.ReadBool() ? DType::kInt32 : DType::kUInt16;
  part.run = reader.ReadBytes();
  if (!reader.Finish().ok()) return std::nullopt;
  return part;
}

absl::Status CorpusPart::Save() const {
  State summary;
  summary.Write(size.documents);
  summary.Write(size.tokens);
  summary.Write(int64_t{size.dtype == DType::kInt32});
  summary.Write(run);
  const std::filesystem::path path = folder / kPartSummary;
  return Annotate(path.native(), WriteWholeFile(path, {summary.bytes()}));
}

absl::Status CorpusPart::WidenTokens() {
  const std::filesystem::path wide = folder / "wide";
  MF_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Create(wide));
  MF_RETURN_IF_ERROR(AppendTokens(*this, DType::kInt32, out));
  MF_RETURN_IF_ERROR(out.Close());
  size.dtype = DType::kInt32;
  return RenameDurably(wide, tokens_file());
}

absl::StatusOr<CorpusSize> JoinParts(std::span<CorpusPart> parts,
                                     const ElementSpec& lists) {
  CorpusSize whole;
  for (const CorpusPart& part : parts) {
    whole.documents += part.size.documents;
    whole.tokens += part.size.tokens;
    if (part.size.dtype == DType::kInt32) whole.dtype = DType::kInt32;
  }
  if (parts[0].size.dtype != whole.dtype)
    MF_RETURN_IF_ERROR(parts[0].WidenTokens());
  MF_ASSIGN_OR_RETURN(OutputFile tokens,
                      OutputFile::Extend(parts[0].tokens_file()));
  for (const CorpusPart& part : parts.subspan(1))
    MF_RETURN_IF_ERROR(AppendTokens(part, whole.dtype, tokens));
  MF_RETURN_IF_ERROR(tokens.Close());
  CorpusIndex index = {whole.dtype, whole.documents, whole.documents + 1};
  for (const FieldSpec& list : lists) {
    MF_RETURN_IF_ERROR(JoinList(parts, list, whole.tokens));
    index.lists.push_back(list.name);
  }
  MF_RETURN_IF_ERROR(WriteCorpusIndex(parts, index));
  return whole;
}

}  // namespace mirrorfeed::internal
