#include "formats/src/common/inspect_helpers.h"

#include <memory>

#include "base/interface/errors.h"
#include "formats/src/common/chunk_reader.h"
#include "io/interface/compression.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {

absl::StatusOr<FileInfo> InspectRecords(
    const InspectedFile& file, const ParserOr& parser,
    const std::function<void(std::string_view)>& visit) {
  constexpr int64_t kRecordsToVisit = 1000;
  MF_RETURN_IF_ERROR(Annotate(file.path, parser.status()));
  const auto files = RecordFiles::Of(*parser, {{file.path, file.compression}});
  FileInfo info = {.fields = files->layout->spec()};
  for (ChunkReader reader(files, {}, StreamContext::OutsideAFeed());
       !reader.has_ended();) {
    const Chunk chunk = reader.Read();
    const auto* const table =
        static_cast<const RecordTable*>(chunk.table.get());
    for (int64_t i = 0;
         visit && i < chunk.size() && info.rows + i < kRecordsToVisit; ++i)
      visit(table->records.values[i * info.fields.size()]);
    info.rows += chunk.size();
    info.damage = chunk.error;
  }
  return info;
}

std::string RecordSourceItem(std::string_view source,
                             const StarterInput& input) {
  std::string item = Concat(source, ":\n      files: ", input.path);
  // A plain file needs it too, if its name says otherwise.
  const std::string unquoted = input.path.substr(1, input.path.size() - 2);
  if (input.info.compression != CompressionName(Compression::kNone) ||
      CompressionOfName(unquoted) != Compression::kNone)
    item += "\n      compression: " + input.info.compression;
  return item;
}

absl::StatusOr<FileInfo> InspectArray(const std::string& name,
                                      const absl::StatusOr<Tensor>& array) {
  FileInfo info;
  MF_RETURN_IF_ERROR(AddArray(name, array, info));
  return info;
}

absl::Status AddArray(const std::string& name,
                      const absl::StatusOr<Tensor>& array, FileInfo& info) {
  MF_RETURN_IF_ERROR(array.status());
  const Shape& shape = array->shape();
  if (shape.empty() || (!info.fields.empty() && shape[0] != info.rows)) {
    info.other_arrays.push_back({name, array->dtype(), shape});
  } else {
    info.rows = shape[0];
    info.fields.push_back({name, array->dtype(), shape.Row()});
  }
  return absl::OkStatus();
}

StarterItems ArrayStarter(const StarterInput& input) {
  return {Concat("from_tensor_slices:\n      ",
                 input.quote(input.info.fields.at(0).name), ": {",
                 input.info.format, ": ", input.path, "}"),
          kStarterGlobalShuffle};
}

}  // namespace mirrorfeed::internal
