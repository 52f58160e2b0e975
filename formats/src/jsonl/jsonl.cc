#include "formats/src/jsonl/jsonl.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/columns/text_rows.h"
#include "formats/src/columns/values.h"
#include "formats/src/jsonl/json_decoder.h"
#include "formats/src/jsonl/json_tokens.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

TextDialect JsonDialect() {
  return {.name = "JSON Lines",
          .state_id = "jsonl",
          .measure_row = [](std::string_view text,
                            bool ends_file) -> absl::StatusOr<int64_t> {
            const size_t end = text.find('\n');
            if (end != std::string_view::npos) return end + 1;
            return ends_file ? std::ssize(text) : -1;
          }};
}

// The columns of some lines, in the order in which they first appear.
class JsonCensus {
 public:
  void AddMembers(const JsonToken& object, const std::string& prefix,
                  size_t rank) {
    ForEachJsonMember(
        object, [&](const JsonToken& key, const JsonToken& value) {
          Add(value, prefix + std::string(TextOfToken(key)), rank);
        });
  }

  bool Has(const std::string& name) const {
    return places_.contains(name) || HasMembers(name);
  }

  std::vector<StoredColumn> columns() const {
    std::vector<StoredColumn> all = columns_;
    // It was null or empty where other lines have an object.
    std::erase_if(all, [this](const StoredColumn& column) {
      return !column.dtype && column.refusal.empty() && HasMembers(column.name);
    });
    return all;
  }

 private:
  bool HasMembers(const std::string& name) const {
    const auto next = places_.lower_bound(name + ".");
    return next != places_.end() && next->first.starts_with(name + ".");
  }

  void Add(const JsonToken& value, const std::string& name, size_t rank) {
    if (value.kind == JsonToken::kObject)
      return AddMembers(value, name + ".", rank);
    if (value.kind == JsonToken::kArray && value.size > 0)
      return ForEachJsonValue(
          value, [&](const JsonToken& each) { Add(each, name, rank + 1); });
    if (columns_.size() > kMaxColumns) return;
    const auto [place, is_new] = places_.try_emplace(name, columns_.size());
    if (is_new) columns_.push_back({.name = name, .is_guessed = true});
    StoredColumn& column = columns_[place->second];
    if (!column.refusal.empty()) return;
    if (value.kind == JsonToken::kNull || value.kind == JsonToken::kArray) {
      rank += value.kind == JsonToken::kArray ? 1 : 0;
      if (!column.dtype && rank > column.shape.size())
        column.shape.assign(rank, kUnknownDim);
      return;
    }
    const DType own =
        value.kind == JsonToken::kString
            ? DType::kString
            : DTypeOfText(TextOfToken(value)).value_or(DType::kString);
    const DType common = CommonDType(own, column.dtype.value_or(own));
    if (column.dtype && (rank != column.shape.size() ||
                         (common == DType::kString && own != column.dtype))) {
      column.refusal = "values of several types";
      column.dtype.reset();
      return;
    }
    column.dtype = common;
    column.shape.assign(rank, kUnknownDim);
  }

  std::vector<StoredColumn> columns_;
  std::map<std::string, size_t> places_;
};

bool IsWantedKey(const Columns& columns, std::string_view key) {
  return columns.empty() ||
         std::ranges::any_of(columns, [key](const Column& column) {
           return (column.from ? *column.from : column.name).starts_with(key);
         });
}

// A line that is damaged says nothing, unless all are.
absl::StatusOr<JsonCensus> TakeJsonCensus(const RecordFile& file,
                                          std::span<const TextRow> rows,
                                          const Columns& columns) {
  JsonCensus census;
  absl::Status first_error;
  bool has_object = false;
  for (const TextRow& row : rows) {
    const std::string_view line = row.text;
    const absl::Status status = ParseJsonLines(
        {&line, 1},
        [&](std::string_view key) {
          return IsWantedKey(columns, key) ? 0 : -1;
        },
        [&](size_t /*line*/, const JsonToken& object) {
          census.AddMembers(object, "", 0);
          return absl::OkStatus();
        });
    has_object |= status.ok();
    if (first_error.ok())
      first_error = Annotate(file.PlaceOfLine(row.line), status);
  }
  if (has_object || rows.empty()) return census;
  if (!rows[0].text.starts_with('[')) return first_error;
  return InvalidArgument(
      Redact(file.path),
      ": it is a JSON array, and not JSON Lines; write each object on a "
      "line of its own, as `jq -c '.[]'` does");
}

}  // namespace

ParserOr MakeJsonLinesParser(std::span<const RecordFile> files,
                             const Columns& columns) {
  MF_RETURN_IF_ERROR(CheckJsonModule());
  const RecordFile* first = files.data();
  std::vector<TextRow> rows;
  for (size_t i = 0; i < files.size() && rows.empty(); ++i) {
    MF_ASSIGN_OR_RETURN(rows,
                        FirstRows(files[i], JsonDialect(), kRowsToGuessFrom));
    if (!rows.empty()) first = &files[i];
  }
  MF_ASSIGN_OR_RETURN(const JsonCensus census,
                      TakeJsonCensus(*first, rows, columns));
  std::vector<StoredColumn> stored = census.columns();
  for (const Column& column : columns) {
    const std::string from = column.from.value_or(column.name);
    if (census.Has(from) ||
        std::ranges::count(stored, from, &StoredColumn::name) > 0)
      continue;
    // A key may be rare. Without a default it is more likely misspelt.
    if (column.dtype &&
        (column.default_value || column.default_list || rows.empty())) {
      stored.push_back({.name = from, .is_guessed = true});
      continue;
    }
    MF_ASSIGN_OR_RETURN(const JsonCensus all, TakeJsonCensus(*first, rows, {}));
    return InvalidArgument(
        Redact(first->path), ": ",
        SelectColumns(all.columns(), {column}).status().message(),
        ". A key that its first lines lack needs a `dtype` and a `default`");
  }
  const std::string place = Redact(first->path);
  MF_ASSIGN_OR_RETURN(const Columns selected,
                      Annotate(place, SelectColumns(stored, columns)));
  MF_ASSIGN_OR_RETURN(const std::vector<ColumnField> fields,
                      MakeFields(selected, stored, !columns.empty(), place));
  return MakeTextTableParser(
      JsonDialect(), fields, "",
      [decoder = MakeJsonDecoder(fields)](const RecordFile& /*file*/) {
        return decoder;
      });
}

}  // namespace mirrorfeed::internal
