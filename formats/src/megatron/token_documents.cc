#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "formats/src/megatron/corpus.h"
#include "formats/src/megatron/documents.h"
#include "formats/src/megatron/flat_corpus.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/megatron.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed {
namespace internal {
namespace {

// One of the lists that each document has.
class DocumentStore final : public ListStore {
 public:
  DocumentStore(const Documents& documents, size_t list)
      : documents_(documents), list_(list) {}

  void GetLengths(const RowOrder& lists, int64_t* lengths) const override {
    documents_.lengths().Get(lists, lengths);
  }
  absl::Status Copy(std::span<const ListSlice> slices, std::byte* out,
                    MemoryPool& pool) const override {
    return documents_.Copy(list_, slices, out, pool);
  }
  void ListReads(std::span<const ListSlice> slices,
                 ReadList& list) const override {
    documents_.ListReads(list_, slices, list);
  }

 private:
  const Documents& documents_;
  size_t list_;
};

class DocumentTable final : public Table {
 public:
  explicit DocumentTable(std::shared_ptr<const Documents> documents)
      : Table(Layout::Make(documents->spec())),
        documents_(std::move(documents)) {
    for (size_t list = 0; list < layout().field_count(); ++list)
      stores_.emplace_back(*documents_, list);
  }

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    const std::vector<ListSlice> slices = Whole(rows);
    for (size_t field = 0; field < out.size(); ++field) {
      for (size_t i = 0; out[field] != nullptr && i < slices.size(); ++i) {
        const DynamicTensor list = DynamicTensor::Make(
            layout().spec()[field].dtype, {&slices[i].count, 1}, arena);
        AsDynamicTensors(out[field])[i] = list;
        MF_RETURN_IF_ERROR(
            stores_[field].Copy({&slices[i], 1}, list.bytes(), arena.pool()));
      }
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    const std::vector<ListSlice> slices = Whole(rows);
    for (size_t field = 0; field < stores_.size(); ++field) {
      if (fields[field]) stores_[field].ListReads(slices, list);
    }
  }

  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const override {
    visit(stores_[field], rows);
    return true;
  }

  std::string SourceLocation(int64_t row) const override {
    const ListSlice document = {.list = row};
    return documents_->Location({&document, 1});
  }

 private:
  std::vector<ListSlice> Whole(const RowOrder& rows) const {
    std::vector<int64_t> numbers(rows.count);
    rows.Expand(numbers.data());
    std::vector<ListSlice> slices;
    slices.reserve(numbers.size());
    for (const int64_t number : numbers)
      slices.push_back({number, 0, documents_->lengths()[number]});
    return slices;
  }

  std::shared_ptr<const Documents> documents_;
  std::vector<DocumentStore> stores_;
};

absl::StatusOr<SourceRows> RowsOfCorpora(std::vector<Corpus> corpora,
                                         std::string signature) {
  MF_ASSIGN_OR_RETURN(const auto documents, Documents::Of(std::move(corpora)));
  SourceRows rows = documents->RowsWithoutTable();
  rows.table = std::make_shared<DocumentTable>(documents);
  rows.count = documents->size();
  rows.signature = std::move(signature);
  rows.indexes_lengths = true;
  return rows;
}

absl::StatusOr<SourceRows> DocumentRows(const Files& files,
                                        const TokenDocumentOptions& options) {
  if (options.end_of_text) {
    MF_ASSIGN_OR_RETURN(
        FlatCorpora flat,
        FlatCorpora::Open(files, *options.end_of_text, options));
    MF_ASSIGN_OR_RETURN(
        SourceRows rows,
        RowsOfCorpora(std::move(flat.corpora),
                      Concat(flat.end_of_text_first ? "from " : "to ",
                             *options.end_of_text)));
    rows.index_builder = [indexes = std::move(flat.indexes)] {
      return indexes.KeepAll();
    };
    return rows;
  }
  if (options.end_of_text_first || options.dtype || options.offset ||
      !options.index_folder.empty())
    return InvalidArgument(
        "end_of_text_first, dtype, offset and index_folder are for flat files "
        "of tokens, which need `end_of_text`");
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> prefixes,
                      FindCorpora(files));
  MF_ASSIGN_OR_RETURN(std::vector<Corpus> corpora,
                      OpenCorpora(prefixes, files.mmap));
  return RowsOfCorpora(std::move(corpora), "corpora");
}

}  // namespace
}  // namespace internal

Dataset TokenDocuments(const Files& files,
                       const TokenDocumentOptions& options) {
  std::string arguments = internal::Describe(files);
  if (options.end_of_text)
    arguments += internal::Concat(", end_of_text ", *options.end_of_text);
  return internal::TableSource("TokenDocuments", std::move(arguments),
                               internal::DocumentRows(files, options));
}

}  // namespace mirrorfeed
