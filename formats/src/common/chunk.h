#ifndef MIRRORFEED_FORMATS_SRC_COMMON_CHUNK_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_CHUNK_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "formats/src/common/record_parser.h"
#include "formats/src/common/record_table.h"
#include "io/interface/mapped_file.h"

namespace mirrorfeed::internal {

// Files of one format, to be read in turn.
struct RecordFiles {
  // It gives each file its decoder.
  static std::shared_ptr<const RecordFiles> Of(
      const std::shared_ptr<const RecordParser>& parser,
      std::vector<RecordFile> files, std::filesystem::path index_folder = {},
      bool mmap = true) {
    RecordFiles all = {
        parser, LayoutOf(*parser), {}, std::move(index_folder), mmap};
    for (RecordFile& file : files) {
      file.decoder = parser->DecoderFor(file);
      all.files.push_back(std::make_shared<RecordFile>(std::move(file)));
    }
    return std::make_shared<RecordFiles>(std::move(all));
  }

  bool decodes() const {
    return !files.empty() && files[0]->decoder != nullptr;
  }

  // The same, with those files.
  std::shared_ptr<const RecordFiles> With(
      std::vector<std::shared_ptr<const RecordFile>> others) const {
    return std::make_shared<RecordFiles>(
        RecordFiles{parser, layout, std::move(others), index_folder, mmap});
  }

  std::shared_ptr<const RecordParser> parser;
  LayoutPtr layout;
  std::vector<std::shared_ptr<const RecordFile>> files;
  // See RecordOptions and Files.
  std::filesystem::path index_folder = {};
  bool mmap = true;
};

// Where a record may start.
struct FilePlace {
  int64_t file = 0;
  int64_t offset = 0;
  // Those before it, if the parser counts lines.
  int64_t line_ends = 0;
};

// Neighbouring records of one file, and perhaps then an error.
struct Chunk {
  int64_t size() const { return std::ssize(starts); }

  int64_t file = 0;
  // In the first chunk that a reader has of the file, if that could be opened.
  std::optional<FileVersion> version;
  // Its records are the rows from `first_row` on. The table owns `starts`.
  TablePtr table;
  int64_t first_row = 0;
  std::span<const int64_t> starts;
  // See Records.
  std::span<const int64_t> lines;
  // The memory that it holds.
  int64_t bytes = 0;
  // Its records have not been read, and lie in a file that may be `mapped`.
  bool is_from_index = false;
  MappedFileSetPtr mapped;
  absl::Status error;
  // Where the error is, and where the next chunk starts.
  int64_t end = 0;
  int64_t line_ends = 0;
  FilePlace next;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_CHUNK_H_
