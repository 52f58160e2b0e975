#include "formats/src/common/record_parser.h"

#include "base/interface/errors.h"

namespace mirrorfeed::internal {

ElementSpec RecordParser::spec() const {
  ElementSpec strings;
  for (const std::string& name : fields())
    strings.push_back({name, DType::kString});
  return strings;
}

absl::Status PartialRecord(int64_t bytes, int64_t record_bytes) {
  return DataLoss(
      "cut short: ", bytes, " bytes are left over, and a record has ",
      record_bytes,
      "; check the sizes, or set `drop_remainder` to leave them out");
}

}  // namespace mirrorfeed::internal
