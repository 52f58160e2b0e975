#ifndef MIRRORFEED_FORMATS_FIXED_LENGTH_FIXED_LENGTH_H_
#define MIRRORFEED_FORMATS_FIXED_LENGTH_FIXED_LENGTH_H_

#include "formats/src/common/record_parser.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed::internal {

ParserOr MakeFixedLengthParser(const FixedLength& sizes);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_FIXED_LENGTH_FIXED_LENGTH_H_
