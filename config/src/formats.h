// The file formats, and their sources and arrays as entries of the catalogs.

#ifndef MIRRORFEED_CONFIG_FORMATS_H_
#define MIRRORFEED_CONFIG_FORMATS_H_

#include <vector>

#include "config/src/catalog.h"
#include "formats/interface/format.h"
#include "mirrorfeed/pipeline_file.h"

namespace mirrorfeed::internal::config {

// The formats of formats/, and then the one of vision/, which formats/ cannot
// name.
const std::vector<Format>& AllFormats();

std::vector<Entry<Dataset, LoadOptions>> FormatSources();
std::vector<Entry<Array>> FormatArrays();

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_FORMATS_H_
