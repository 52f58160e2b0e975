// All that the rest of the project knows of a file format. Each folder of
// formats/src defines a function that returns its Format, and catalog.inc lists
// those functions.

#ifndef MIRRORFEED_FORMATS_FORMAT_H_
#define MIRRORFEED_FORMATS_FORMAT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/interface/builder.h"
#include "formats/interface/signature.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/file_info.h"
#include "mirrorfeed/file_patterns.h"

namespace mirrorfeed::internal {

// The file or folder that `mirrorfeed inspect` was given.
struct InspectedFile {
  std::string path;
  bool is_folder = false;
  Compression compression = Compression::kNone;
  // Its first kHeadBytes, decompressed.
  std::string head;
  // All of it, as it is stored.
  FileBytes stored;
};

// What the pipeline that `mirrorfeed inspect` suggests is written from.
struct StarterInput {
  const FileInfo& info;
  // Its absolute path, already quoted.
  std::string path;
  // Quotes any text from the data for YAML.
  std::string (*quote)(const std::string& text);
  const InspectedFile& file;
};

// The source and the stages before the batch, in YAML, without the leading "-
// ". Further lines of an item are indented by at least six spaces.
using StarterItems = std::vector<std::string>;

// For sources with random access, and for streams.
inline constexpr char kStarterGlobalShuffle[] = "global_shuffle: {seed: 1}";
inline constexpr char kStarterWindowShuffle[] =
    "shuffle: {buffer_size: 10000, seed: 1}";

// Any member may be left out.
struct Format {
  // As `inspect` prints it, and as FormatOf returns it.
  std::string_view name;
  // A file that has one is of this format, and other formats refuse it.
  std::vector<Signature> signatures;

  // What pipeline files can name.
  std::vector<SourceBuilder> sources;
  std::vector<ArrayBuilder> arrays;

  // The rest is for `inspect`.

  // Whether a folder, or a file with no known signature, is of this format.
  bool (*guess)(const InspectedFile& file) = nullptr;
  // Whether `guess` accepts so much that it must be asked after all others.
  bool is_last_guess = false;
  // Whether `inspect` reads InspectedFile::stored, so that all of a URL's bytes
  // must be fetched.
  bool needs_whole_file = false;
  // Fills in the rows, the fields and any damage. Errors name the file.
  absl::StatusOr<FileInfo> (*inspect)(const InspectedFile& file) = nullptr;
  // The start of a pipeline that reads a file which `inspect` has described.
  StarterItems (*starter)(const StarterInput& input) = nullptr;
};

// The formats of catalog.inc, in its order.
const std::vector<Format>& FileFormats();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_FORMAT_H_
