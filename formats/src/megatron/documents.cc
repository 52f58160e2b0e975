#include "formats/src/megatron/documents.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstring>
#include <optional>
#include <sstream>
#include <utility>

#include "base/interface/errors.h"
#include "formats/src/megatron/widen.h"
#include "io/interface/file_monitor.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

ElementSpec SpecOfCorpus(const Corpus& corpus) {
  ElementSpec spec;
  for (size_t i = 0; i < corpus.lists.size(); ++i) {
    spec.push_back({corpus.names[i],
                    i == 0 ? DType::kInt32 : corpus.lists[i].dtype(),
                    {kUnknownDim}});
  }
  return spec;
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Documents>> Documents::Of(
    std::vector<Corpus> corpora) {
  auto all = std::make_shared<Documents>();
  all->spec_ = SpecOfCorpus(corpora[0]);
  std::vector<MappedFilePtr> mapped;
  for (const Corpus& corpus : corpora) {
    if (const ElementSpec spec = SpecOfCorpus(corpus); spec != all->spec_)
      return InvalidArgument(corpus.index_file().name(), ": its lists are {",
                             spec, "}, but those of ",
                             corpora[0].index_file().name(), " are {",
                             all->spec_, "}");
    all->starts_.push_back(all->size() + corpus.documents);
    mapped.push_back(MappedFile::At(corpus.offsets.bytes.data()));
    for (const ItemFile& list : corpus.lists) mapped.push_back(list.mapped());
  }
  all->mapped_ = MappedFileSet::Of(std::move(mapped));
  MF_ASSIGN_OR_RETURN(all->lengths_, DocumentLengths::Of(corpora));
  all->corpora_ = std::move(corpora);
  for (const auto& [path, stamp] : all->RowsWithoutTable().files) {
    MF_RETURN_IF_ERROR(
        FileMonitor::CheckOpenedInScope(path, stamp.value_or(FileStamp())));
  }
  return all;
}

SourceRows Documents::RowsWithoutTable() const {
  SourceRows rows = {.may_fail = true, .mapped = {mapped_}};
  int64_t bytes = 0;
  for (const Corpus& corpus : corpora_) {
    if (corpus.index != nullptr) rows.files.push_back(corpus.index->found());
    for (const ItemFile& list : corpus.lists) {
      rows.files.push_back(list.file().found());
      bytes += list.size() * list.width();
    }
  }
  rows.row_bytes = bytes / std::max<int64_t>(size(), 1) + 1;
  return rows;
}

size_t Documents::CorpusOf(int64_t document) const {
  if (corpora_.size() == 1) return 0;
  return std::ranges::upper_bound(starts_, document) - starts_.begin() - 1;
}

int64_t Documents::FirstToken(size_t corpus, int64_t document) const {
  const Corpus& files = corpora_[corpus];
  const int64_t width = files.tokens().width();
  const int64_t size = files.tokens().size() * width;
  const int64_t own = document - starts_[corpus];
  const std::byte* const entry = &files.offsets.bytes[8 * own];
  const auto start = Load<int64_t>(entry);
  const int64_t end =
      own + 1 < files.documents ? Load<int64_t>(entry + 8) : size;
  if (start < 0 || end < start || end > size || (start & (width - 1)) != 0 ||
      end - start != lengths_[document] * width)
    return -1;
  return start >> std::countr_zero(static_cast<uint64_t>(width));
}

absl::Status Documents::WrongOffset(size_t corpus, int64_t document) const {
  MarkRead(corpus, 0);
  const DataFile& index = corpora_[corpus].index_file();
  MF_RETURN_IF_ERROR(Annotate(index.name(), index.bytes().CheckUnchanged()));
  return DataLoss(index.name(), ": the offsets of document ",
                  document - starts_[corpus], " do not match its length, ",
                  lengths_[document]);
}

absl::Status Documents::CheckOffsets() const {
  for (int64_t document = 0; document < size(); ++document) {
    const size_t corpus = CorpusOf(document);
    if (FirstToken(corpus, document) < 0) return WrongOffset(corpus, document);
  }
  return absl::OkStatus();
}

void Documents::MarkRead(size_t corpus, size_t list) const {
  if (mapped_ == nullptr) return;
  const size_t index = corpus * (1 + spec_.size());
  mapped_->MarkRead(index);
  mapped_->MarkRead(index + 1 + list);
}

absl::Status Documents::Copy(size_t list, std::span<const ListSlice> slices,
                             std::byte* out, MemoryPool& pool) const {
  struct Place {
    size_t corpus;
    int64_t first;
    const std::byte* items;
  };
  // Slices are found in groups, so that their misses of the cache overlap.
  constexpr size_t kGroup = 32;
  std::array<Place, kGroup> places;
  const int64_t width = DTypeSize(spec_[list].dtype);
  Scratch scratch(pool);
  for (size_t found = 0; !slices.empty(); slices = slices.subspan(found)) {
    found = std::min(kGroup, slices.size());
    for (size_t i = 0; i < found; ++i) {
      const int64_t document = slices[i].list;
      const size_t corpus = places[i].corpus = CorpusOf(document);
      lengths_.Prefetch(document);
      PrefetchLine(
          &corpora_[corpus].offsets.bytes[8 * (document - starts_[corpus])]);
    }
    for (size_t i = 0; i < found; ++i) {
      const auto& [document, first, count] = slices[i];
      assert(first >= 0 && count >= 0 && first + count <= lengths_[document]);
      Place& place = places[i];
      const int64_t start = FirstToken(place.corpus, document);
      if (start < 0) return WrongOffset(place.corpus, document);
      place.first = start + first;
      place.items = corpora_[place.corpus].lists[list].Peek(place.first, count);
      PrefetchLine(place.items);
    }
    // Only now the other lines, since the first ones wait for the page tables.
    const auto bytes_of = [&](size_t i) -> std::span<const std::byte> {
      if (i >= found || places[i].items == nullptr) return {};
      const ItemFile& file = corpora_[places[i].corpus].lists[list];
      return {places[i].items,
              static_cast<size_t>(slices[i].count * file.width())};
    };
    constexpr size_t kAhead = 2;
    for (size_t i = 0; i < (list == 0 ? kAhead : found); ++i)
      PrefetchRow(bytes_of(i).data(), std::ssize(bytes_of(i)));
    for (size_t i = 0; i < found; ++i) {
      const int64_t count = slices[i].count;
      if (count == 0) continue;
      auto [corpus, first, items] = places[i];
      const ItemFile& file = corpora_[corpus].lists[list];
      if (items == nullptr) {
        scratch.Reuse();
        MF_ASSIGN_OR_RETURN(items, file.Read(first, count, scratch));
      }
      std::optional<std::string> misfit;
      if (list == 0) {
        misfit =
            WidenTokens(file.dtype(), items, count,
                        reinterpret_cast<int32_t*>(out), bytes_of(i + kAhead));
      } else {
        std::memcpy(out, items, count * width);
      }
      MarkRead(corpus, list);
      if (misfit)
        return DataLoss(Location(slices.subspan(i, 1)), ": the token ", *misfit,
                        " does not fit int32; is the dtype right?");
      out += count * width;
    }
  }
  return absl::OkStatus();
}

void Documents::ListReads(size_t list, std::span<const ListSlice> slices,
                          ReadList& reads) const {
  for (const auto& [document, first, count] : slices) {
    const size_t corpus = CorpusOf(document);
    const int64_t start = FirstToken(corpus, document);
    if (start >= 0 && count > 0)
      corpora_[corpus].lists[list].ListReads(start + first, count, reads);
  }
}

std::string Documents::Location(std::span<const ListSlice> slices) const {
  const size_t corpus = CorpusOf(slices[0].list);
  std::ostringstream text;
  text << name_of(corpus)
       << (slices.size() == 1 ? ", document" : ", documents");
  for (size_t i = 0; i < slices.size(); ++i)
    text << (i == 0 ? " " : ", ") << slices[i].list - starts_[corpus];
  return text.str();
}

}  // namespace mirrorfeed::internal
