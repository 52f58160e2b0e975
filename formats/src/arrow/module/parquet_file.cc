#include <arrow/array/concatenate.h>
#include <arrow/table.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/size_statistics.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "formats/src/arrow/module/host.h"

namespace mirrorfeed::arrow_module {
namespace {

class ParquetFile final : public OpenFile {
 public:
  arrow::Result<std::shared_ptr<arrow::Schema>> Open() override {
    parquet::ReaderProperties properties(HostPool());
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    auto file = parquet::ParquetFileReader::Open(
        std::make_shared<HostFile>(0, CallScope::Current().file_size),
        properties);
    metadata_ = file->metadata();
    for (int leaf = 0; leaf < metadata_->num_columns(); ++leaf)
      arrow_properties.set_read_dictionary(leaf, HasCategories(leaf));
    ARROW_ASSIGN_OR_RAISE(
        reader_, parquet::arrow::FileReader::Make(HostPool(), std::move(file),
                                                  arrow_properties));
    footer_size = metadata_->size();
    for (int group = 0; group < metadata_->num_row_groups(); ++group)
      AddGroup(metadata_->RowGroup(group)->num_rows());
    std::shared_ptr<arrow::Schema> schema;
    ARROW_RETURN_NOT_OK(reader_->GetSchema(&schema));
    return schema;
  }

  MirrorfeedArrowExtent Locate(int64_t group, Path column) const override {
    const std::vector<int> leaves = LeavesFor(column);
    MirrorfeedArrowExtent all = LocateLeaf(group, leaves.at(0));
    // They follow one another. A footer may claim any size.
    constexpr int64_t kMaxSize = int64_t{1} << 40;
    for (const int leaf : std::span(leaves).subspan(1)) {
      const MirrorfeedArrowExtent next = LocateLeaf(group, leaf);
      all.size = std::clamp<int64_t>(all.size, 0, kMaxSize) +
                 std::clamp<int64_t>(next.size, 0, kMaxSize);
      all.decoded_size =
          std::min(all.decoded_size, kMaxSize) + next.decoded_size;
    }
    return all;
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatch>> Read(
      int64_t group, Path column,
      std::shared_ptr<void>& /*kept*/) const override {
    ARROW_RETURN_NOT_OK(
        CheckInt96Range(static_cast<int>(group), LeafAt(column)));
    ARROW_ASSIGN_OR_RAISE(
        const auto table,
        reader_->ReadRowGroup(static_cast<int>(group), LeavesFor(column)));
    const arrow::ArrayVector& parts = table->column(0)->chunks();
    if (parts.size() == 1)
      return arrow::RecordBatch::Make(table->schema(), parts[0]->length(),
                                      parts);
    ARROW_ASSIGN_OR_RAISE(const auto whole,
                          arrow::Concatenate(parts, HostPool()));
    return arrow::RecordBatch::Make(table->schema(), whole->length(), {whole});
  }

 private:
  MirrorfeedArrowExtent LocateLeaf(int64_t group, int leaf) const {
    const auto chunk =
        metadata_->RowGroup(static_cast<int>(group))->ColumnChunk(leaf);
    int64_t start = chunk->data_page_offset();
    if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
      start = std::min(start, chunk->dictionary_page_offset());
    return {start, chunk->total_compressed_size(),
            DecodedSize(*chunk, *metadata_->schema()->Column(leaf))};
  }

  // Whether most of its strings are stored as indexes into dictionaries. Kept
  // like that, they take less time and memory.
  bool HasCategories(int leaf) const {
    if (metadata_->schema()->Column(leaf)->physical_type() !=
        parquet::Type::BYTE_ARRAY)
      return false;
    const auto is_plain = [](const parquet::PageEncodingStats& pages) {
      return pages.page_type != parquet::PageType::DICTIONARY_PAGE &&
             pages.encoding == parquet::Encoding::PLAIN;
    };
    int categorical = 0;
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const auto chunk = metadata_->RowGroup(group)->ColumnChunk(leaf);
      // Arrow refuses to make a dictionary of these.
      for (const parquet::Encoding::type encoding : chunk->encodings()) {
        if (encoding == parquet::Encoding::DELTA_BYTE_ARRAY ||
            encoding == parquet::Encoding::DELTA_LENGTH_BYTE_ARRAY)
          return false;
      }
      // Arrow hashes a dictionary's strings, which for long ones gains nothing.
      constexpr int64_t kMaxBytesPerValue = 32;
      if (chunk->has_dictionary_page() &&
          std::ranges::none_of(chunk->encoding_stats(), is_plain) &&
          chunk->total_uncompressed_size() / kMaxBytesPerValue <=
              chunk->num_values())
        ++categorical;
    }
    return categorical > 0 && 2 * categorical >= metadata_->num_row_groups();
  }

  // Arrow turns these into nanoseconds, and lets that overflow.
  arrow::Status CheckInt96Range(int group, int leaf) const {
    if (metadata_->schema()->Column(leaf)->physical_type() !=
        parquet::Type::INT96)
      return arrow::Status::OK();
    constexpr int64_t kJulianDayOf1970 = 2'440'588;
    constexpr int64_t kMaxDays = 106'750;
    constexpr int64_t kBatch = 1024;
    const auto column =
        reader_->parquet_reader()->RowGroup(group)->Column(leaf);
    std::array<int16_t, kBatch> definitions;
    std::array<int16_t, kBatch> repetitions;
    std::array<parquet::Int96, kBatch> times;
    for (int64_t count = 0;
         static_cast<parquet::Int96Reader&>(*column).ReadBatch(
             kBatch, definitions.data(), repetitions.data(), times.data(),
             &count) > 0;) {
      for (const parquet::Int96& time : std::span(times).first(count)) {
        if (std::abs(time.value[2] - kJulianDayOf1970) <= kMaxDays) continue;
        return arrow::Status::Invalid(
            "it has an INT96 timestamp before 1678 or after 2261, which does "
            "not "
            "fit int64 nanoseconds; write it as TIMESTAMP_MICROS");
      }
    }
    return arrow::Status::OK();
  }

  int LeafAt(Path column) const {
    const parquet::arrow::SchemaField* field =
        &reader_->manifest().schema_fields.at(column[0]);
    for (const int32_t child : column.subspan(1))
      field = &field->children.at(child);
    return field->column_index;
  }

  // Arrow reads an extension type only whole.
  std::vector<int> LeavesFor(Path column) const {
    const parquet::arrow::SchemaField* field =
        &reader_->manifest().schema_fields.at(column[0]);
    for (const int32_t child : column.subspan(1)) {
      if (field->field->type()->id() == arrow::Type::EXTENSION) break;
      field = &field->children.at(child);
    }
    std::vector<int> leaves;
    AddLeaves(*field, leaves);
    return leaves;
  }

  static void AddLeaves(const parquet::arrow::SchemaField& field,
                        std::vector<int>& leaves) {
    if (field.is_leaf()) leaves.push_back(field.column_index);
    for (const auto& child : field.children) AddLeaves(child, leaves);
  }

  // The orders of block shuffles depend on this, so it must not change.
  static int64_t DecodedSize(const parquet::ColumnChunkMetaData& chunk,
                             const parquet::ColumnDescriptor& column) {
    const auto bounded = [](int64_t claim) {
      return std::clamp<int64_t>(claim, 0, int64_t{1} << 32);
    };
    const int64_t values = bounded(chunk.num_values());
    switch (column.physical_type()) {
      case parquet::Type::BOOLEAN:
        return values / 8;
      case parquet::Type::INT32:
      case parquet::Type::FLOAT:
        return values * 4;
      case parquet::Type::FIXED_LEN_BYTE_ARRAY:
        return values * std::min(column.type_length(), 1 << 24);
      case parquet::Type::BYTE_ARRAY: {
        const auto sizes = chunk.size_statistics();
        const int64_t encoded = chunk.total_uncompressed_size();
        return values * 4 +
               bounded(sizes != nullptr
                           ? sizes->unencoded_byte_array_data_bytes.value_or(
                                 encoded)
                           : encoded);
      }
      default:
        return values * 8;
    }
  }

  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
};

}  // namespace

std::unique_ptr<OpenFile> MakeParquetFile() {
  return std::make_unique<ParquetFile>();
}

}  // namespace mirrorfeed::arrow_module
