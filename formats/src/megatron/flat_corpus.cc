#include "formats/src/megatron/flat_corpus.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <thread>
#include <type_traits>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "formats/src/megatron/corpus_index.h"
#include "formats/src/tokens/llmc.h"
#include "formats/src/tokens/token_files.h"
#include "io/interface/byte_stream.h"
#include "io/interface/find_files.h"
#include "io/interface/for_each_file.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

template <typename Token>
void FindToken(const std::byte* tokens, int64_t count, Token wanted,
               std::vector<int64_t>& places) {
  RunVectorized([=, &places] {
    const auto is_wanted = [=](int64_t i) {
      return Load<Token>(tokens + i * sizeof(Token)) == wanted;
    };
    // Most blocks have none, which SIMD tells at once.
    constexpr int64_t kBlock = 64;
    for (int64_t first = 0; first < count; first += kBlock) {
      if (first + kBlock <= count) {
        std::make_unsigned_t<Token> found = 0;
        for (int64_t i = 0; i < kBlock; ++i)
          found += is_wanted(first + i) ? 1 : 0;
        if (found == 0) continue;
      }
      for (int64_t i = first; i < std::min(first + kBlock, count); ++i) {
        if (is_wanted(i)) places.push_back(i);
      }
    }
  });
}

// Where `token` is among `count` of the file's, counted from the `first`.
absl::StatusOr<std::vector<int64_t>> PlacesOfToken(const ItemFile& file,
                                                   int64_t token, int64_t first,
                                                   int64_t count) {
  Scratch scratch(*MemoryPool::Unlimited());
  MF_ASSIGN_OR_RETURN(const std::byte* const tokens,
                      file.Read(first, count, scratch));
  absl::StatusOr<std::vector<int64_t>> places =
      InvalidArgument(file.file().name(), ": its tokens are ", file.dtype(),
                      ", so none is the end_of_text ", token);
  VisitNumeric(file.dtype(), [&]<typename Token>(Token) {
    if constexpr (std::is_integral_v<Token>) {
      if (std::in_range<Token>(token))
        FindToken(tokens, count, static_cast<Token>(token), places.emplace());
    }
  });
  return places;
}

// Whatever lies before the first such token, or after the last, is a document
// too, since writers cut their files anywhere.
absl::StatusOr<RecordIndex> ScanDocuments(const ItemFile& file, int64_t token,
                                          bool is_first, int threads) {
  constexpr int64_t kPartTokens = int64_t{1} << 21;
  std::vector<std::vector<int64_t>> parts(CeilDivide(file.size(), kPartTokens));
  MF_RETURN_IF_ERROR(ForEachFile(std::ssize(parts), threads, [&](int64_t part) {
    if (StopScope::Current().stop_requested())
      return absl::CancelledError("cancelled");
    const int64_t first = part * kPartTokens;
    MF_ASSIGN_OR_RETURN(
        parts[part], PlacesOfToken(file, token, first,
                                   std::min(kPartTokens, file.size() - first)));
    return absl::OkStatus();
  }));
  MF_RETURN_IF_ERROR(
      Annotate(file.file().name(), file.file().bytes().CheckUnchanged()));
  std::vector<int64_t> offsets = {0};
  const auto cut_at = [&](int64_t place) {
    if (place * file.width() > offsets.back())
      offsets.push_back(place * file.width());
  };
  for (int64_t part = 0; part < std::ssize(parts); ++part) {
    for (const int64_t place : std::exchange(parts[part], {}))
      cut_at(part * kPartTokens + place + (is_first ? 0 : 1));
  }
  cut_at(file.size());
  return RecordIndex::Of(std::move(offsets));
}

// llm.c's scripts put the token first, but most of their files start within a
// document.
absl::StatusOr<bool> PutsTokenFirst(const ItemFile& file, int64_t token) {
  MF_ASSIGN_OR_RETURN(
      const FileBytes head,
      Annotate(file.file().name(), file.file().Slice(0, kHeadBytes)));
  if (ParseLlmcHeader(head.text()).value_or(std::nullopt)) return true;
  if (file.size() == 0) return false;
  MF_ASSIGN_OR_RETURN(const std::vector<int64_t> places,
                      PlacesOfToken(file, token, 0, 1));
  return !places.empty();
}

absl::StatusOr<std::vector<ItemFile>> OpenFlatFiles(
    const Files& files, const HeaderlessTokenOptions& bare) {
  if (bare.dtype && !IsInteger(*bare.dtype))
    return InvalidArgument("dtype must be an integer, got ", *bare.dtype);
  MF_ASSIGN_OR_RETURN(const std::vector<FoundFile> found, FindFiles(files));
  std::vector<ItemFile> opened(found.size());
  MF_RETURN_IF_ERROR(
      ForEachFile(std::ssize(found), ThreadsToOpen(found), [&](int64_t i) {
        MF_ASSIGN_OR_RETURN(const DataFilePtr file,
                            OpenDataFile(found[i], files.mmap));
        MF_ASSIGN_OR_RETURN(opened[i],
                            ItemFile::Of(file, TokensOf(file, bare)));
        return absl::OkStatus();
      }));
  return opened;
}

FilesToIndex FlatFilesToIndex(const std::vector<ItemFile>& files, int64_t token,
                              bool is_first,
                              const TokenDocumentOptions& options) {
  FilesToIndex indexed = {
      .state_id = Concat("tokens ", is_first ? "from " : "to ", token, " as ",
                         options.dtype ? DTypeName(*options.dtype) : "stated",
                         " at ", options.offset.value_or(0)),
      .index_folder = options.index_folder};
  for (const ItemFile& file : files)
    indexed.files.push_back(file.file().found());
  // Several files are scanned side by side, so each takes fewer threads.
  constexpr int64_t kMaxThreads = 32;
  const int64_t all =
      files[0].file().is_addressable()
          ? std::clamp<int64_t>(std::thread::hardware_concurrency(), 1,
                                kMaxThreads)
          : kMaxThreads;
  const auto threads = static_cast<int>(CeilDivide(all, std::ssize(files)));
  indexed.build =
      [=](int64_t number,
          const RandomAccessFile& now) -> absl::StatusOr<RecordIndex> {
    const DataFile& file = files[number].file();
    MF_RETURN_IF_ERROR(
        Annotate(file.name(), file.stamp().CheckStill(now.stamp())));
    return ScanDocuments(files[number], token, is_first, threads);
  };
  return indexed;
}

// With a wrong token each file would be one document, in silence.
absl::Status CheckOccurs(std::span<const Corpus> corpora, int64_t token) {
  if (std::ranges::max(corpora, {}, &Corpus::documents).documents != 1)
    return absl::OkStatus();
  for (const Corpus& corpus : corpora) {
    const ItemFile& file = corpus.tokens();
    if (file.size() == 0) continue;
    for (const int64_t place : {int64_t{0}, file.size() - 1}) {
      MF_ASSIGN_OR_RETURN(const std::vector<int64_t> found,
                          PlacesOfToken(file, token, place, 1));
      if (!found.empty()) return absl::OkStatus();
    }
  }
  return InvalidArgument("end_of_text is ", token, ", but neither ",
                         corpora[0].tokens().file().name(),
                         " nor any other of the files has that token");
}

}  // namespace

absl::StatusOr<FlatCorpora> FlatCorpora::Open(
    const Files& files, int64_t end_of_text,
    const TokenDocumentOptions& options) {
  MF_ASSIGN_OR_RETURN(const std::vector<ItemFile> opened,
                      OpenFlatFiles(files, {options.dtype, options.offset}));
  FlatCorpora flat;
  if (options.end_of_text_first) {
    flat.end_of_text_first = *options.end_of_text_first;
  } else {
    MF_ASSIGN_OR_RETURN(flat.end_of_text_first,
                        PutsTokenFirst(opened[0], end_of_text));
  }
  MF_ASSIGN_OR_RETURN(
      flat.indexes, IndexStore::For(FlatFilesToIndex(
                        opened, end_of_text, flat.end_of_text_first, options)));
  flat.corpora.resize(opened.size());
  MF_RETURN_IF_ERROR(flat.indexes.ForEach(
      IndexStore::Keep::kIfWorthIt,
      [&](int64_t number, const FileStamp& stamp, RecordIndex index) {
        const auto owner = std::make_shared<RecordIndex>(std::move(index));
        flat.corpora[number] = {
            .lists = {opened[number]},
            .names = {std::string(kTokensField)},
            .documents = owner->records(),
            .offsets = {std::as_bytes(owner->offsets()), owner}};
        const DataFile& file = opened[number].file();
        return Annotate(file.name(), file.stamp().CheckStill(stamp));
      }));
  MF_RETURN_IF_ERROR(CheckOccurs(flat.corpora, end_of_text));
  return flat;
}

}  // namespace mirrorfeed::internal
