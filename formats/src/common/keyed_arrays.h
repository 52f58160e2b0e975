// Describing a file or folder that holds several arrays, each under a key.

#ifndef MIRRORFEED_FORMATS_SRC_COMMON_KEYED_ARRAYS_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_KEYED_ARRAYS_H_

#include <cstddef>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "formats/interface/format.h"
#include "mirrorfeed/array.h"

namespace mirrorfeed::internal {

// A file may have an array for each of a million samples.
inline constexpr size_t kMaxListedKeys = 1000;

// Completes a message that a key is missing or wrong.
std::string ListOfKeys(std::span<const std::string> keys);

// Whether `key` has any of *, ? and [.
bool MayBeKeyGlob(const std::string& key);
// No wildcard matches a slash.
bool MatchesKeyGlob(const std::string& glob, const std::string& key);

// The fields are the largest array and those with as many rows, named by their
// keys. Numbered groups that are alike, such as demo_0 and demo_1, count as
// one, whose key is a glob. Arrays that cannot be read are listed with the
// reason.
absl::StatusOr<FileInfo> InspectKeyedArrays(
    std::span<const std::string> keys,
    absl::FunctionRef<absl::StatusOr<Array>(const std::string&)> read);

// A Format::starter for those, whose ArrayBuilder has the format's name.
StarterItems KeyedArraysStarter(const StarterInput& input);

inline constexpr char kStarterChunkShuffle[] = "block_shuffle: {seed: 1}";

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_KEYED_ARRAYS_H_
