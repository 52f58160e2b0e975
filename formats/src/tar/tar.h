#ifndef MIRRORFEED_FORMATS_TAR_TAR_H_
#define MIRRORFEED_FORMATS_TAR_TAR_H_

#include <vector>

#include "formats/src/common/record_parser.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed::internal {

// Its records are WebDataset's samples.
ParserOr MakeTarParser(std::vector<TarField> fields);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TAR_TAR_H_
