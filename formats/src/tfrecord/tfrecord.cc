#include "formats/src/tfrecord/tfrecord.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "formats/interface/signature.h"
#include "io/interface/crc32c.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A record is its length as a uint64, the checksum of that, its data, and the
// checksum of that.
constexpr int64_t kLengthBytes = 8;
constexpr int64_t kChecksumBytes = 4;
constexpr int64_t kDataAt = kLengthBytes + kChecksumBytes;

// Whether the masked CRC32C of `bytes` follows them.
bool ChecksumFollows(std::string_view bytes) {
  constexpr uint32_t kMask = 0xa282ead8;
  return std::rotr(Crc32c(bytes), 15) + kMask ==
         Load<uint32_t>(bytes.data() + bytes.size());
}

class TFRecords final : public RecordParser {
 public:
  std::vector<std::string> fields() const override { return {"record"}; }
  std::string state_id() const override { return "tfrecord"; }

  absl::Status Split(const Window& window, int64_t max_records,
                     Records& out) const override {
    if (window.starts_file() && !IsTFRecord(window.bytes))
      MF_RETURN_IF_ERROR(RefuseKnownFormat(window.bytes, "a TFRecord file"));
    // Records often have one length, whose checksum need be checked only once.
    const char* checked = nullptr;
    int64_t length = 0;
    while (out.size() < max_records) {
      const std::string_view rest = window.bytes.substr(out.consumed);
      int64_t size = kDataAt;
      if (std::ssize(rest) >= kDataAt) {
        if (checked == nullptr ||
            std::memcmp(rest.data(), checked, kDataAt) != 0) {
          MF_ASSIGN_OR_RETURN(length,
                              LengthOf(rest, window.offset + out.consumed));
          checked = rest.data();
        }
        size += length + kChecksumBytes;
      }
      if (std::ssize(rest) < size) {
        if (rest.empty() || !window.ends_file) break;
        return DataLoss("cut short: the record needs ", size, " bytes, and ",
                        rest.size(), " are left");
      }
      const std::string_view data =
          rest.substr(kDataAt, size - kDataAt - kChecksumBytes);
      if (!ChecksumFollows(data))
        return DataLoss("the record's data is corrupt: its checksum is wrong");
      out.Add(window, size);
      out.values.push_back(data);
    }
    return absl::OkStatus();
  }

 private:
  static absl::StatusOr<int64_t> LengthOf(std::string_view record,
                                          int64_t offset) {
    if (!ChecksumFollows(record.substr(0, kLengthBytes))) {
      return DataLoss("the record's length is corrupt: its checksum is wrong",
                      offset == 0 ? "; this may not be a TFRecord file" : "");
    }
    const auto length = Load<uint64_t>(record.data());
    if (length <= kLargestRecord) return length;
    return DataLoss("a record of ", length, " bytes is over the limit of ",
                    FormatBytes(kLargestRecord));
  }
};

}  // namespace

bool IsTFRecord(std::string_view head) {
  return std::ssize(head) >= kDataAt &&
         ChecksumFollows(head.substr(0, kLengthBytes));
}

ParserOr MakeTFRecordParser() { return std::make_shared<TFRecords>(); }

}  // namespace mirrorfeed::internal
