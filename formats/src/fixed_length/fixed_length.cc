#include "formats/src/fixed_length/fixed_length.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "formats/interface/signature.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

class FixedLengths final : public RecordParser {
 public:
  explicit FixedLengths(const FixedLength& sizes)
      : sizes_(sizes), header_bytes_(sizes.header_bytes.value_or(0)) {}

  std::vector<std::string> fields() const override { return {"record"}; }
  std::string state_id() const override {
    return Concat("fixed ", sizes_.record_bytes, " ", header_bytes_, " ",
                  sizes_.footer_bytes,
                  sizes_.drop_remainder ? ", drop_remainder" : "");
  }

  absl::Status Split(const Window& window, int64_t max_records,
                     Records& out) const override {
    if (window.starts_file() && !sizes_.header_bytes)
      MF_RETURN_IF_ERROR(
          RefuseKnownFormat(window.bytes, "records", "header_bytes"));
    const int64_t size = std::ssize(window.bytes);
    const int64_t footer_bytes = window.is_one_record ? 0 : sizes_.footer_bytes;
    if (window.ends_file &&
        window.offset + size < header_bytes_ + footer_bytes) {
      return DataLoss("cut short: ", window.offset + size,
                      " bytes cannot hold its header and footer");
    }
    out.consumed =
        std::clamp(header_bytes_ - window.offset, out.consumed, size);
    // Any bytes at the window's end may prove to be the footer.
    const int64_t end = size - footer_bytes;
    while (out.size() < max_records &&
           out.consumed + sizes_.record_bytes <= end) {
      out.values.push_back(
          window.bytes.substr(out.consumed, sizes_.record_bytes));
      out.Add(window, sizes_.record_bytes);
    }
    if (!window.ends_file || out.size() == max_records || out.consumed == end ||
        sizes_.drop_remainder)
      return absl::OkStatus();
    return PartialRecord(end - out.consumed, sizes_.record_bytes);
  }

 private:
  FixedLength sizes_;
  int64_t header_bytes_;
};

}  // namespace

ParserOr MakeFixedLengthParser(const FixedLength& sizes) {
  const auto [least, most] = std::ranges::minmax(
      {sizes.record_bytes, sizes.header_bytes.value_or(0), sizes.footer_bytes});
  if (sizes.record_bytes == 0 || least < 0 || most > kLargestRecord) {
    return InvalidArgument(
        "record_bytes must be at least 1, header_bytes and footer_bytes at "
        "least 0, and each at most ",
        FormatBytes(kLargestRecord));
  }
  return std::make_shared<FixedLengths>(sizes);
}

}  // namespace mirrorfeed::internal
