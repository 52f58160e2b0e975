// Sources of random pipelines that are tables: in text, in Arrow's memory and
// in files that Arrow has written.

#include <arrow/api.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <arrow/ipc/writer.h>
#include <parquet/arrow/writer.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/tables.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {
namespace {

using internal::Concat;

template <typename Builder, typename Convert>
std::shared_ptr<arrow::Array> BuildArrow(const std::vector<double>& values,
                                         Convert convert) {
  Builder builder;
  for (const double value : values)
    PARQUET_THROW_NOT_OK(builder.Append(convert(value)));
  return builder.Finish().ValueOrDie();
}

// Numbers are stored as int64, and each row's values as one flat list.
std::shared_ptr<arrow::Array> ToArrow(const Array& whole) {
  auto values =
      whole.spec.dtype == DType::kString
          ? BuildArrow<arrow::StringBuilder>(whole.values, TextOf)
          : BuildArrow<arrow::Int64Builder>(whole.values, [](double value) {
              return static_cast<int64_t>(value);
            });
  if (whole.spec.shape.size() == 1) return values;
  arrow::Int32Builder offsets;
  for (int64_t row = 0; row <= whole.spec.shape[0]; ++row)
    PARQUET_THROW_NOT_OK(
        offsets.Append(row * whole.spec.shape.Row().value_count()));
  return arrow::ListArray::FromArrays(*offsets.Finish().ValueOrDie(), *values)
      .ValueOrDie();
}

std::shared_ptr<arrow::Table> ToArrow(const Arrays& fields) {
  arrow::FieldVector types;
  arrow::ArrayVector arrays;
  for (const Array& field : fields)
    types.push_back(arrow::field(field.spec.name,
                                 arrays.emplace_back(ToArrow(field))->type()));
  return arrow::Table::Make(arrow::schema(types), arrays);
}

std::string TextOfRow(const Arrays& fields, int64_t row, bool is_json) {
  std::vector<std::string> cells;
  for (const auto& [spec, values] : fields) {
    const int64_t count = spec.shape.Row().value_count();
    const std::string quote =
        is_json && spec.dtype == DType::kString ? "\"" : "";
    std::vector<std::string> texts;
    for (int64_t i = row * count; i < (row + 1) * count; ++i)
      texts.push_back(Concat(
          quote,
          spec.dtype == DType::kString ? TextOf(values[i]) : Concat(values[i]),
          quote));
    const std::string list = absl::StrJoin(texts, ",");
    cells.push_back(
        !is_json
            ? Concat('"', list, '"')
            : Concat('"', spec.name,
                     "\": ", spec.shape.size() > 1 ? "[" + list + "]" : list));
  }
  return is_json ? "{" + absl::StrJoin(cells, ", ") + "}"
                 : absl::StrJoin(cells, ",");
}

enum class TableKind : uint8_t { kCsv, kJson, kParquet, kIpc, kMemory };

void WriteTableFile(Dice& dice, TableKind kind, const Arrays& fields,
                    int64_t first, int64_t end, const std::string& path) {
  const auto file = arrow::io::FileOutputStream::Open(path).ValueOrDie();
  if (kind == TableKind::kCsv || kind == TableKind::kJson) {
    std::vector<std::string> names;
    for (const Array& field : fields) names.push_back(field.spec.name);
    std::string text =
        kind == TableKind::kCsv ? absl::StrJoin(names, ",") + "\n" : "";
    for (int64_t row = first; row < end; ++row)
      text += TextOfRow(fields, row, kind == TableKind::kJson) +
              dice.Pick<const char*>({"\n", "\r\n", "\n\n"});
    PARQUET_THROW_NOT_OK(file->Write(text));
    return;
  }
  const auto table = ToArrow(fields)->Slice(first, end - first);
  const int64_t rows = dice.Between(1, 9);
  if (kind == TableKind::kParquet) {
    PARQUET_THROW_NOT_OK(parquet::arrow::WriteTable(
        *table, arrow::default_memory_pool(), file, rows));
    return;
  }
  const auto writer =
      (dice.OneIn(2) ? arrow::ipc::MakeFileWriter(file, table->schema())
                     : arrow::ipc::MakeStreamWriter(file, table->schema()))
          .ValueOrDie();
  PARQUET_THROW_NOT_OK(writer->WriteTable(*table, rows));
  PARQUET_THROW_NOT_OK(writer->Close());
}

Dataset FromArrowInBatches(const Arrays& fields, int64_t rows,
                           const Columns& columns) {
  const auto reader =
      std::make_shared<arrow::TableBatchReader>(ToArrow(fields));
  reader->set_chunksize(rows);
  ArrowArrayStream stream;
  PARQUET_THROW_NOT_OK(arrow::ExportRecordBatchReader(reader, &stream));
  return FromArrow(&stream, columns);
}

}  // namespace

std::optional<Twin> RandomTable(Dice& dice, const Arrays& fields,
                                const std::vector<model::Element>& elements) {
  Columns columns;
  for (const auto& [spec, values] : fields) {
    const Shape shape = spec.shape.Row();
    // A cell of CSV cannot tell an empty list from one empty string.
    if (spec.dtype == DType::kComplex128 || shape.value_count() == 0 ||
        (spec.dtype == DType::kString && shape == Shape{1}))
      return std::nullopt;
    columns.push_back({spec.name, spec.dtype, shape});
  }
  const auto kind = static_cast<TableKind>(dice.Between(0, 4));
  const auto folder = std::make_shared<ScratchFolder>();
  const int64_t count = std::ssize(elements);
  const int64_t cut = dice.Between(0, count);
  Files files;
  for (const auto& [first, end] :
       {std::pair<int64_t, int64_t>(0, cut), {cut, count}}) {
    files.patterns.push_back(folder->Write(Concat(files.patterns.size()), ""));
    if (kind != TableKind::kMemory)
      WriteTableFile(dice, kind, fields, first, end, files.patterns.back());
  }
  return Twin{[=, kept = folder](const Dataset&) {
                switch (kind) {
                  case TableKind::kCsv:
                    return Csv(files, columns);
                  case TableKind::kJson:
                    return JsonLines(files, columns);
                  case TableKind::kParquet:
                    return Parquet(files, columns);
                  case TableKind::kIpc:
                    return ArrowFiles(files, columns);
                  default:
                    return FromArrowInBatches(fields, cut + 1, columns);
                }
              },
              [=](model::StagePtr) { return model::Source(elements); }};
}

}  // namespace mirrorfeed::test
