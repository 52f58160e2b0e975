#ifndef MIRRORFEED_RUNTIME_SRC_FILES_SURVEY_H_
#define MIRRORFEED_RUNTIME_SRC_FILES_SURVEY_H_

#include <cstdint>
#include <string>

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
    kUnknown
  };

  Format format = Format::kUnknown;
  Compression compression = Compression::kNone;
  // Rows, records, samples, lines or tokens; in an unknown file, bytes.
  int64_t rows = 0;
  // Those of a row. For a stream they are the features or the extensions of its
  // first records; a TFRecord file of other records has none.
  ElementSpec fields;
  // The arrays of a .npz file whose rows are not as many as the first one's.
  ElementSpec other_arrays;
  // What follows the good rows.
  absl::Status damage;
};

// It reads a stream to its end.
absl::StatusOr<Survey> SurveyFile(const std::string& path);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_FILES_SURVEY_H_
