#include "formats/src/arrow/row_groups.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "io/interface/file_monitor.h"
#include "io/interface/find_files.h"
#include "io/interface/for_each_file.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {
namespace {

// Parsed, they take about five times as much.
constexpr int64_t kMaxKeptFooterBytes = int64_t{16} << 20;

// Arrow's buffers can be used where they lie. Parquet's are read only once.
absl::StatusOr<DataFilePtr> OpenTableData(TableFormat format, FoundFile found,
                                          bool mmap) {
  if (format == TableFormat::kIpc && mmap) return DataFile::Open(found, mmap);
  MF_ASSIGN_OR_RETURN(const FilePtr opened, OpenFile(found));
  found.stamp = opened->stamp();
  // The trainer may change its working folder later.
  if (!IsUrl(found.path)) found.path = std::filesystem::absolute(found.path);
  return std::make_shared<DataFile>(std::move(found), FileBytes());
}

absl::Status CheckColumnOfFile(const ColumnField& field,
                               const ArrowColumns& stored) {
  const size_t count = stored.numbers.count(field.from());
  if (count == 1)
    return field.CheckAlso(stored.columns[stored.Find(field.from())]);
  return InvalidArgument(count == 0 ? "this file does not have it"
                                    : "several columns have this name");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const RowGroups>> RowGroups::Open(
    TableFormat format, const Files& files, const Columns& columns) {
  MF_RETURN_IF_ERROR(ArrowApi().status());
  Columns selected;
  MF_ASSIGN_OR_RETURN(std::vector<File> opened,
                      OpenAll(format, files, columns, selected));
  int64_t rows = 0;
  for (const File& file : opened) {
    MF_RETURN_IF_ERROR(FileMonitor::CheckOpenedInScope(file.data->found().path,
                                                       file.data->stamp()));
    for (const int64_t count : file.group_rows)
      rows = SaturatingAdd(rows, count);
    if (rows >= kUnbounded / 2)
      return DataLoss(file.data->name(), ": it claims too many rows");
  }
  MF_ASSIGN_OR_RETURN(std::vector<ColumnField> fields,
                      FieldsOfFiles(opened, selected, !columns.empty()));
  return std::shared_ptr<const RowGroups>(new RowGroups(
      format, std::move(opened),
      std::make_shared<std::vector<ColumnField>>(std::move(fields))));
}

RowGroups::RowGroups(TableFormat format, std::vector<File> files,
                     ColumnFieldsPtr fields)
    : ChunkStore(fields->size()),
      format_(format),
      files_(std::move(files)),
      fields_(std::move(fields)),
      reopened_(files_.size()) {
  for (int64_t file = 0; file < std::ssize(files_); ++file) {
    for (int64_t number = 0, first_row = 0;
         const int64_t rows : files_[file].group_rows) {
      if (rows > 0) groups_.push_back({file, number, first_row, rows});
      first_row += rows;
      ++number;
    }
  }
}

absl::StatusOr<std::vector<RowGroups::File>> RowGroups::OpenAll(
    TableFormat format, const Files& files, const Columns& columns,
    Columns& selected) {
  MF_ASSIGN_OR_RETURN(const std::vector<FoundFile> found, FindFiles(files));
  std::vector<File> opened(found.size());
  std::atomic<int64_t> footer_bytes = 0;
  const auto open = [&](int64_t i) {
    File& file = opened[i];
    MF_ASSIGN_OR_RETURN(file.data, OpenTableData(format, found[i], files.mmap));
    ArrowColumns own;
    MF_ASSIGN_OR_RETURN(const auto table,
                        TableFile::Open(format, file.data, &own));
    if (i == 0) {
      MF_ASSIGN_OR_RETURN(selected, SelectColumns(own.columns, columns));
    }
    file.group_rows.assign(table->group_rows().begin(),
                           table->group_rows().end());
    for (const Column& column : selected) {
      const int64_t number = own.Find(column.from.value_or(""));
      auto& extents = file.extents.emplace_back();
      if (number < 0 || !own.columns[number].refusal.empty()) continue;
      MF_ASSIGN_OR_RETURN(extents, table->Locate(own.paths[number]));
    }
    const std::shared_ptr<const ArrowColumns>& first = opened[0].columns;
    file.columns =
        i > 0 && own.columns == first->columns && own.paths == first->paths
            ? first
            : std::make_shared<ArrowColumns>(std::move(own));
    const auto total = footer_bytes += table->footer_bytes();
    if (total <= kMaxKeptFooterBytes) file.kept = table;
    return absl::OkStatus();
  };
  if (const absl::Status status = open(0); !status.ok()) {
    if (absl::IsUnavailable(status) || !IsFolder(found[0].path))
      return Annotate(found[0].path, status);
    return InvalidArgument(
        Redact(found[0].path), ": it is a folder; name its files, as in ",
        Redact(found[0].path), "/", TableFilesInFolder(format),
        ", or with **/ before that for those of its subfolders too");
  }
  MF_RETURN_IF_ERROR(ForEachFile(
      std::ssize(found) - 1, ThreadsToOpen(found),
      [&](int64_t i) { return Annotate(found[i + 1].path, open(i + 1)); }));
  return opened;
}

absl::StatusOr<std::vector<ColumnField>> RowGroups::FieldsOfFiles(
    const std::vector<File>& files, const Columns& selected, bool are_named) {
  std::vector<const File*> unlike;
  for (const File& file : files) {
    if (file.columns != files[0].columns) unlike.push_back(&file);
  }
  // A file in which a column has only nulls may not know its type.
  std::vector<StoredColumn> stored = files[0].columns->columns;
  for (StoredColumn& column : stored) {
    for (const File* file : unlike) {
      if (column.dtype || !column.refusal.empty()) break;
      const int64_t number = file->columns->Find(column.name);
      if (number >= 0 && file->columns->columns[number].dtype)
        column = file->columns->columns[number];
    }
  }
  MF_ASSIGN_OR_RETURN(
      std::vector<ColumnField> fields,
      MakeFields(selected, stored, are_named, files[0].data->name()));
  unlike.push_back(files.data());
  for (size_t i = 0; i < fields.size(); ++i) {
    for (const File* file : unlike) {
      if (!fields[i].refusal().ok()) break;
      absl::Status status = Annotate(
          file->data->name(),
          fields[i].About(CheckColumnOfFile(fields[i], *file->columns)));
      if (status.ok()) continue;
      if (are_named) return status;
      fields[i] = ColumnField::Refused(selected[i], status);
    }
  }
  return fields;
}

int64_t RowGroups::DecodedBytes(int64_t chunk, size_t part) const {
  const Group& group = groups_[chunk];
  const auto& extents = files_[group.file].extents[part];
  if (extents.empty()) return 0;
  const int64_t bytes = extents[group.number].decoded_size;
  // An Arrow file tells only the size of all columns together.
  return format_ == TableFormat::kIpc ? bytes / std::ssize(*fields_) : bytes;
}

void RowGroups::ListReads(int64_t chunk, size_t part, ReadList& list) const {
  const Group& group = groups_[chunk];
  const File& file = files_[group.file];
  if (file.extents[part].empty() || file.data->is_addressable()) return;
  const auto [offset, size, decoded_size] = file.extents[part][group.number];
  if (format_ == TableFormat::kIpc) {
    // The range has all the file's columns, so it is fetched once, and only if
    // the source has most of them.
    const bool is_listed = !list.unmapped.empty();
    if (is_listed || 2 * fields_->size() < file.columns->columns.size()) return;
  }
  list.Add(*file.data, offset, size);
}

absl::StatusOr<std::shared_ptr<const void>> RowGroups::Decode(
    int64_t chunk, size_t part, ChunkMemory& memory) const {
  const Group& group = groups_[chunk];
  const File& file = files_[group.file];
  const ColumnField& field = (*fields_)[part];
  MF_RETURN_IF_ERROR(field.refusal());
  auto decoded = std::make_shared<Decoded>();
  MF_ASSIGN_OR_RETURN(decoded->file,
                      Annotate(file.data->name(), Opened(group.file)));
  TableFile::Batch& batch = decoded->batch;
  const absl::Status status = field.About(decoded->file->Read(
      group.number, file.columns->paths[file.columns->Find(field.from())],
      memory, batch));
  // A row's own error gets its place from the table.
  if (!status.ok()) {
    const std::string place = Concat(
        format_ == TableFormat::kIpc ? "batch " : "row group ", group.number);
    return Annotate(
        IsFatal(status) ? Concat(file.data->name(), ", ", place) : place,
        status);
  }
  const ArrowColumns read = ArrowColumns::Of(batch.schema);
  const int64_t number = read.Find(field.from());
  if (number < 0 || !field.CheckAlso(read.columns[number]).ok())
    return field.About(
        DataLoss("it does not have the type that the footer says"));
  decoded->column = std::make_unique<ArrowColumn>(batch.schema, batch.array,
                                                  read.paths[number], field,
                                                  ArrowColumn::Strings::kCopy);
  return decoded;
}

absl::StatusOr<std::shared_ptr<const TableFile>> RowGroups::Opened(
    int64_t file) const {
  if (files_[file].kept != nullptr) return files_[file].kept;
  Reopened& reopened = reopened_[file];
  const MutexLock lock(reopened.mutex);
  if (auto open = reopened.file.lock()) return open;
  MF_ASSIGN_OR_RETURN(auto open,
                      TableFile::Open(format_, files_[file].data, nullptr));
  reopened.file = open;
  return open;
}

}  // namespace mirrorfeed::internal
