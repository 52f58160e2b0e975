// What most formats' Format::inspect and Format::starter are made of.

#ifndef MIRRORFEED_FORMATS_COMMON_INSPECT_HELPERS_H_
#define MIRRORFEED_FORMATS_COMMON_INSPECT_HELPERS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "formats/interface/format.h"
#include "formats/src/common/record_parser.h"
#include "mirrorfeed/file_info.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::internal {

// Reads a record file to its end, for its rows, its damage and the parser's
// fields. Any `visit` is given the first field of each of the first records.
absl::StatusOr<FileInfo> InspectRecords(
    const InspectedFile& file, const ParserOr& parser,
    const std::function<void(std::string_view)>& visit = nullptr);

// The item of a record source with the name `source`: its files, and any
// compression. Append "\n      NAME: VALUE" for each further argument.
std::string RecordSourceItem(std::string_view source,
                             const StarterInput& input);

// For a file that holds one array, whose rows are the field `name`.
absl::StatusOr<FileInfo> InspectArray(const std::string& name,
                                      const absl::StatusOr<Tensor>& array);

// For a file of several: adds one to the fields, or else to the other arrays.
absl::Status AddArray(const std::string& name,
                      const absl::StatusOr<Tensor>& array, FileInfo& info);

// A Format::starter for one array, whose ArrayBuilder has the format's name.
StarterItems ArrayStarter(const StarterInput& input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_INSPECT_HELPERS_H_
