#ifndef MIRRORFEED_FORMATS_TFRECORD_TFRECORD_H_
#define MIRRORFEED_FORMATS_TFRECORD_TFRECORD_H_

#include <string_view>

#include "formats/src/common/record_parser.h"

namespace mirrorfeed::internal {

// Whether the checksum of the first record's length is right.
bool IsTFRecord(std::string_view head);

ParserOr MakeTFRecordParser();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_TFRECORD_TFRECORD_H_
