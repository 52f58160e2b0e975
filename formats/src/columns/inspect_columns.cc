#include "formats/src/columns/inspect_columns.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/columns/column_field.h"
#include "formats/src/common/chunk_reader.h"
#include "io/interface/chunk_cache.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"

namespace mirrorfeed::internal {
namespace {

bool IsEncodedSound(std::string_view bytes) {
  return !LooksLikeText(bytes.substr(0, 64)) &&
         (bytes.starts_with("fLaC") || bytes.starts_with("OggS") ||
          bytes.starts_with("ID3") ||
          (bytes.starts_with("RIFF") && bytes.find("WAVE") == 8));
}

// Finds the fields that have missing values, or cannot be read.
class ColumnValidator {
 public:
  explicit ColumnValidator(const ElementSpec& spec)
      : spec_(spec), findings_(spec.size()) {}

  const std::shared_ptr<MemoryPool>& pool() const { return pool_; }

  void Add(const Table& table, const RowOrder& rows) {
    constexpr int64_t kTile = 256;
    for (int64_t first = 0; first < rows.count && info_.damage.ok();
         first += kTile) {
      const RowOrder tile =
          rows.Slice(first, std::min(kTile, rows.count - first));
      if (info_.rows == 0 || !Write(table, tile, std::nullopt).ok())
        AddEachField(table, tile);
      if (info_.damage.ok()) info_.rows += tile.count;
    }
  }

  absl::StatusOr<FileInfo> Finish(const absl::Status& damage) {
    info_.damage.Update(damage);
    for (size_t i = 0; i < spec_.size(); ++i) {
      if (findings_[i].is_refused) continue;
      info_.fields.push_back(spec_[i]);
      if (findings_[i].has_nulls)
        info_.fields_with_nulls.push_back(spec_[i].name);
    }
    if (info_.fields.empty())
      return InvalidArgument(info_.refused_columns.at(0));
    return info_;
  }

 private:
  struct Finding {
    bool has_nulls = false;
    bool is_refused = false;
  };

  // One field, or else all that are still in question.
  absl::Status Write(const Table& table, const RowOrder& rows,
                     std::optional<size_t> only) {
    return CatchExceptions([&] {
      Arena arena(*pool_);
      FieldPointers out(spec_.size());
      for (size_t i = 0; i < out.size(); ++i) {
        if (only.value_or(i) == i && !findings_[i].has_nulls &&
            !findings_[i].is_refused)
          out[i] = arena.Allocate(
              SaturatingMultiply(rows.count, table.layout().bytes(i)));
      }
      MF_RETURN_IF_ERROR(table.Write(rows, out, arena));
      if (only && info_.rows == 0 && out[*only] != nullptr &&
          spec_[*only].dtype == DType::kString && spec_[*only].shape.empty())
        AddContent(spec_[*only].name,
                   *reinterpret_cast<std::string_view*>(out[*only]));
      return absl::OkStatus();
    });
  }

  void AddContent(const std::string& field, std::string_view first) {
    if (IsEncodedImage(first)) info_.image_fields.push_back(field);
    if (IsEncodedSound(first)) info_.audio_fields.push_back(field);
  }

  void AddEachField(const Table& table, const RowOrder& rows) {
    int64_t good_rows = rows.count;
    for (size_t i = 0; i < spec_.size(); ++i) {
      const absl::Status status = Write(table, rows, i);
      if (IsRefusal(status)) {
        findings_[i].is_refused = true;
        info_.refused_columns.emplace_back(status.message());
        continue;
      }
      for (int64_t row = 0; !status.ok() && row < good_rows; ++row) {
        const absl::Status own = Write(table, rows.Slice(row, 1), i);
        findings_[i].has_nulls |= IsMissingValue(own);
        if (own.ok() || IsMissingValue(own)) continue;
        good_rows = row;
        info_.damage = own;
      }
    }
    if (!info_.damage.ok()) info_.rows += good_rows;
  }

  // Bounds what a damaged file can claim.
  const std::shared_ptr<MemoryPool> pool_ = std::make_shared<MemoryPool>(
      std::make_shared<Budget>("inspect's memory", int64_t{8} << 30));
  const ElementSpec spec_;
  std::vector<Finding> findings_;
  FileInfo info_;
};

bool IsAmong(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

}  // namespace

absl::StatusOr<FileInfo> InspectColumns(
    const absl::StatusOr<SourceRows>& rows) {
  MF_RETURN_IF_ERROR(rows.status());
  ColumnValidator survey(rows->table->layout().spec());
  std::list<ChunkCache::Reader> readers;
  for (const auto& [store, bytes] : rows->chunked)
    readers.emplace_back(survey.pool(), *store, bytes);
  survey.Add(*rows->table, RowOrder::Run(0, rows->count));
  return survey.Finish(absl::OkStatus());
}

absl::StatusOr<FileInfo> InspectColumns(const InspectedFile& file,
                                        const ParserOr& parser) {
  MF_RETURN_IF_ERROR(parser.status());
  ColumnValidator survey((*parser)->spec());
  absl::Status damage;
  for (ChunkReader reader(
           RecordFiles::Of(*parser, {{file.path, file.compression}}), {},
           StreamContext::OutsideAFeed());
       !reader.has_ended();) {
    const Chunk chunk = reader.Read();
    if (chunk.size() > 0)
      survey.Add(*chunk.table, RowOrder::Run(0, chunk.size()));
    damage = chunk.error;
  }
  return survey.Finish(damage);
}

StarterItems ColumnsStarter(const StarterInput& input, std::string source,
                            const std::string& shuffle) {
  const FileInfo& info = input.info;
  if (!info.fields.empty()) source += "\n      columns:";
  for (const auto& [name, dtype, shape] : info.fields) {
    source += Concat("\n        ", input.quote(name), ": {dtype: ", dtype);
    if (!shape.empty())
      source += Concat(", shape: [", absl::StrJoin(shape, ", "), "]");
    if (IsAmong(info.fields_with_nulls, name))
      source += dtype == DType::kString ? ", default: \"\"" : ", default: 0";
    source += "}";
  }
  StarterItems items = {std::move(source), shuffle};
  for (const std::string& name : info.image_fields) {
    if (IsAmong(info.fields_with_nulls, name)) continue;
    const std::string field = input.quote(name);
    items.push_back(Concat("map: {fn: decode_image, field: ", field, "}"));
    items.push_back(
        Concat("map: {fn: resize, size: [224, 224], field: ", field, "}"));
  }
  for (const std::string& name : info.audio_fields) {
    if (IsAmong(info.fields_with_nulls, name)) continue;
    items.push_back(
        Concat("map: {fn: decode_audio, sample_rate: 16000, field: ",
               input.quote(name), "}"));
  }
  return items;
}

}  // namespace mirrorfeed::internal
