// The sources of pipeline files.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "config/src/sections.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;
using std::filesystem::path;

absl::StatusOr<Dataset> ReadTensorSlices(const LoadOptions& /*options*/,
                                         const Node& node) {
  if (!node.is_map()) return node.MustBe("a mapping of field names to arrays");
  std::vector<std::pair<std::string, Array>> fields;
  for (const Node& field : node.children) {
    MF_ASSIGN_OR_RETURN(Array array, ReadArray(field));
    fields.emplace_back(field.key, std::move(array));
  }
  return FromTensorSlices(std::move(fields));
}

absl::StatusOr<std::vector<Dataset>> ReadPipelines(const Node& node,
                                                   const LoadOptions& options) {
  if (!node.is_list()) return node.MustBe("a list of pipelines");
  std::vector<Dataset> pipelines;
  for (const Node& item : node.children) {
    MF_ASSIGN_OR_RETURN(Dataset pipeline, ReadPipeline(item, options));
    pipelines.push_back(std::move(pipeline));
  }
  return pipelines;
}

absl::StatusOr<Dataset> ReadZip(const LoadOptions& options, PipelineList list) {
  MF_ASSIGN_OR_RETURN(const std::vector<Dataset> inputs,
                      ReadPipelines(*list.node, options));
  return Zip(inputs);
}

absl::StatusOr<Dataset> ReadSample(const LoadOptions& options,
                                   PipelineList list,
                                   const optional<std::vector<double>>& weights,
                                   optional<int64_t> seed,
                                   optional<bool> reshuffle,
                                   optional<bool> stop) {
  MF_ASSIGN_OR_RETURN(const std::vector<Dataset> inputs,
                      ReadPipelines(*list.node, options));
  return SampleFromDatasets(inputs, {weights.value_or(std::vector<double>()),
                                     seed, reshuffle, stop.value_or(false)});
}

RecordOptions Reading(optional<Compression> compression,
                      const optional<path>& index_folder) {
  return {compression.value_or(Compression::kNone), index_folder.value_or("")};
}

}  // namespace

const std::vector<Entry<Dataset, LoadOptions>>& Sources() {
  static const auto& catalog = *new std::vector<Entry<Dataset, LoadOptions>>{
      {"range",
       {"stop", "start", "step"},
       [](const LoadOptions&, int64_t stop, optional<int64_t> start,
          optional<int64_t> step) {
         return Range(start.value_or(0), stop, step.value_or(1));
       }},
      {"from_tensor_slices", ReadTensorSlices,
       [] { return MappingOf(FormOf(As<ArrayNode>())); }},
      {"list_files",
       {"pattern"},
       [](const LoadOptions&, const Files& files) { return ListFiles(files); }},
      {"tfrecord",
       {"files", "compression", "index_folder", "mmap"},
       [](const LoadOptions&, const Files& files,
          optional<Compression> compression, const optional<path>& index,
          optional<bool> mmap) {
         return TFRecord(WithMmap(files, mmap), Reading(compression, index));
       }},
      {"text_lines",
       {"files", "compression", "offset", "index_folder", "mmap"},
       [](const LoadOptions&, const Files& files,
          optional<Compression> compression, optional<int64_t> offset,
          const optional<path>& index, optional<bool> mmap) {
         return TextLines(WithMmap(files, mmap), Reading(compression, index),
                          offset);
       }},
      {"fixed_length_records",
       {"files", "record_bytes", "header_bytes", "footer_bytes",
        "drop_remainder", "compression", "index_folder", "mmap"},
       [](const LoadOptions&, const Files& files, int64_t record,
          optional<int64_t> header, optional<int64_t> footer,
          optional<bool> drop, optional<Compression> compression,
          const optional<path>& index, optional<bool> mmap) {
         return FixedLengthRecords(
             WithMmap(files, mmap),
             {record, header, footer.value_or(0), drop.value_or(false)},
             Reading(compression, index));
       }},
      {"webdataset",
       {"files", "fields", "compression", "index_folder", "mmap"},
       [](const LoadOptions&, const Files& files, const Named<TarField>& fields,
          optional<Compression> compression, const optional<path>& index,
          optional<bool> mmap) {
         return WebDataset(WithMmap(files, mmap), fields,
                           Reading(compression, index));
       }},
      {"token_windows",
       {"files", "length", "stride", "dtype", "offset", "drop_remainder",
        "mmap"},
       [](const LoadOptions&, const Files& files, int64_t length,
          optional<int64_t> stride, optional<DType> dtype,
          optional<int64_t> offset, optional<bool> drop, optional<bool> mmap) {
         return TokenWindows(
             WithMmap(files, mmap),
             {length, stride, dtype, offset, drop.value_or(false)});
       }},
      {"raw",
       {"files", "fields", "offset", "record_bytes", "drop_remainder", "mmap"},
       [](const LoadOptions&, const Files& files, const RecordLayout& fields,
          optional<int64_t> offset, optional<int64_t> record,
          optional<bool> drop, optional<bool> mmap) {
         return RawRecords(WithMmap(files, mmap), fields,
                           {offset, record, drop.value_or(false)});
       }},
      {"image_folder",
       {"path"},
       [](const LoadOptions&, const path& folder) {
         return ImageFolder(folder);
       }},
      {"zip", {"pipelines"}, ReadZip},
      {"sample_from_datasets",
       {"pipelines", "weights", "seed", "reshuffle_each_iteration",
        "stop_on_empty_dataset"},
       ReadSample},
  };
  return catalog;
}

}  // namespace mirrorfeed::internal::config
