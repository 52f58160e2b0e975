// Records of one length. Such files have no signature.

#include "formats/interface/format.h"

#include <cstdint>
#include <optional>

#include "formats/src/common/record_source.h"
#include "formats/src/fixed_length/fixed_length.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed {

Dataset FixedLengthRecords(const Files& files, const FixedLength& sizes,
                           const RecordOptions& options) {
  return internal::RecordSource("FixedLengthRecords", files,
                                internal::MakeFixedLengthParser(sizes),
                                options);
}

namespace internal {

Format FixedLengthFormat() {
  using std::optional;
  return {
      .name = "fixed-length records",
      .sources = {RecordSourceBuilder(
          "fixed_length_records",
          "Reads records of `record_bytes` bytes into the field `record`. It "
          "skips `header_bytes` and `footer_bytes` (default 0) in each file.",
          {"record_bytes", "header_bytes", "footer_bytes", "drop_remainder"},
          [](const Files& files, const RecordOptions& options, int64_t record,
             optional<int64_t> header, optional<int64_t> footer,
             optional<bool> drop) {
            return FixedLengthRecords(
                files,
                {record, header, footer.value_or(0), drop.value_or(false)},
                options);
          })}};
}

}  // namespace internal
}  // namespace mirrorfeed
