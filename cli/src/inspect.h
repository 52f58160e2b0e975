// What `mirrorfeed inspect` prints.

#ifndef MIRRORFEED_CLI_INSPECT_H_
#define MIRRORFEED_CLI_INSPECT_H_

#include <string>
#include <string_view>

#include "config/interface/survey.h"

namespace mirrorfeed::cli {

// Such as "tfrecord".
std::string_view FormatName(const internal::Survey& survey);

// A pipeline file that reads the data file at `path`, from any folder.
std::string StarterPipeline(const std::string& path,
                            const internal::Survey& survey);

// What the file holds, as comments, and then that pipeline.
std::string InspectText(const std::string& path,
                        const internal::Survey& survey);

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_INSPECT_H_
