// The JSON Schema of pipeline files, from the catalogs that read them.

#ifndef MIRRORFEED_CONFIG_SCHEMA_H_
#define MIRRORFEED_CONFIG_SCHEMA_H_

#include <string>

namespace mirrorfeed::internal::config {

// It checks names and types. Ranges, fields and files are the loader's to
// check.
std::string PipelineFileSchema();

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_SCHEMA_H_
