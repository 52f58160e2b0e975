// What a data file holds, as InspectFile in inspect.h reports it. A plain
// value.

#ifndef MIRRORFEED_FILE_INFO_H_
#define MIRRORFEED_FILE_INFO_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/element.h"

namespace mirrorfeed {

struct FileInfo {
  // Such as "npy" or "tfrecord".
  std::string format;
  // As in pipeline files: "none", "gzip", "zlib" or "zstd".
  std::string compression;
  // Rows, records, samples, lines, tokens or images.
  int64_t rows = 0;
  // Those of a row. For a stream they are the features or the extensions of its
  // first records; a TFRecord file of other records has none.
  ElementSpec fields;
  // The arrays of a .npz file whose rows are not as many as the first one's.
  ElementSpec other_arrays;
  // Those of an image folder.
  std::vector<std::string> classes;
  // The text of a pipeline file that reads it, from any folder.
  std::string pipeline;
  // An error if the file is damaged. The rest then describes its good part.
  absl::Status damage;
  // Of a table: the fields that have missing values, those that hold encoded
  // images or sounds, and for each column that is left out of `fields`, why.
  std::vector<std::string> fields_with_nulls;
  std::vector<std::string> image_fields;
  std::vector<std::string> audio_fields;
  std::vector<std::string> refused_columns;
};

}  // namespace mirrorfeed

#endif  // MIRRORFEED_FILE_INFO_H_
