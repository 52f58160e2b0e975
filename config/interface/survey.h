#ifndef MIRRORFEED_CONFIG_SURVEY_H_
#define MIRRORFEED_CONFIG_SURVEY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed::internal {

// What a data file holds, going by its content.
struct Survey {
  enum class Format : uint8_t {
    kNpy,
    kNpz,
    kIdx,
    kLlmcTokens,
    kTFRecord,
    kTar,
    kText,
    kImageFolder
  };

  Format format = Format::kText;
  Compression compression = Compression::kNone;
  // Rows, records, samples, lines, tokens or images.
  int64_t rows = 0;
  // Those of a row. For a stream they are the features or the extensions of its
  // first records; a TFRecord file of other records has none.
  ElementSpec fields;
  // The arrays of a .npz file whose rows are not as many as the first one's.
  ElementSpec other_arrays;
  // Those of an image folder.
  std::vector<std::string> classes;
  // What follows the good rows.
  absl::Status damage;
};

// It reads a stream to its end. A format that it does not know is an error.
absl::StatusOr<Survey> SurveyFile(const std::string& path);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_CONFIG_SURVEY_H_
