#include "formats/src/text/lines.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "formats/interface/signature.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

class Lines final : public RecordParser {
 public:
  explicit Lines(std::optional<int64_t> offset)
      : start_(offset.value_or(0)), checks_format_(!offset) {}

  std::vector<std::string> fields() const override { return {"line"}; }
  std::string state_id() const override {
    return start_ == 0 ? "lines" : Concat("lines from byte ", start_);
  }

  absl::Status Split(const Window& window, int64_t max_records,
                     Records& out) const override {
    if (window.starts_file() && checks_format_)
      MF_RETURN_IF_ERROR(RefuseKnownFormat(window.bytes, "text", "offset"));
    const int64_t size = std::ssize(window.bytes);
    if (window.ends_file && window.offset + size < start_)
      return DataLoss("cut short at byte ", window.offset + size,
                      ", before the offset ", start_);
    out.consumed = std::clamp(start_ - window.offset, out.consumed, size);
    while (out.size() < max_records) {
      const std::string_view rest =
          window.bytes.substr(out.consumed, kLongestLine + 1);
      const size_t end = rest.find('\n');
      const bool is_ended = end != std::string_view::npos;
      const bool is_too_long = !is_ended && std::ssize(rest) > kLongestLine;
      if (rest.empty() || (!is_ended && !is_too_long && !window.ends_file))
        break;
      std::string_view line = rest.substr(0, end);
      if (window.offset + out.consumed == start_) {
        MF_RETURN_IF_ERROR(CheckFirstLine(line, is_ended));
        if (line.starts_with(kByteOrderMark))
          line.remove_prefix(kByteOrderMark.size());
        // An editor saves an empty file with the mark alone.
        if (line.empty() && !is_ended) break;
      }
      if (is_too_long)
        return DataLoss("a line is over the limit of ",
                        FormatBytes(kLongestLine));
      if (line.ends_with('\r')) line.remove_suffix(1);
      out.Add(window,
              is_ended ? static_cast<int64_t>(end) + 1 : std::ssize(rest));
      out.values.push_back(line);
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status CheckFirstLine(std::string_view line, bool is_ended) {
    MF_RETURN_IF_ERROR(RefuseUtf16(line));
    if (!is_ended && line.find('\r') < line.size() - 1) {
      return DataLoss("its lines end in CR alone; save it with LF or CRLF");
    }
    return absl::OkStatus();
  }

  int64_t start_;
  bool checks_format_;
};

}  // namespace

absl::Status RefuseUtf16(std::string_view line) {
  if (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff") ||
      line.starts_with(std::string_view("\0\0\xfe\xff", 4))) {
    return DataLoss(
        "it is UTF-16 or UTF-32, by its byte-order mark; save it as UTF-8");
  }
  const auto is_zero = [line](size_t at) { return line[at] == '\0'; };
  if (line.size() >= 4 && is_zero(0) == is_zero(2) &&
      is_zero(1) == is_zero(3) && is_zero(0) != is_zero(1)) {
    return DataLoss("every other byte is zero, as in UTF-16; save it as UTF-8");
  }
  return absl::OkStatus();
}

ParserOr MakeLinesParser(std::optional<int64_t> offset) {
  if (offset && *offset < 0)
    return InvalidArgument("offset must not be negative, got ", *offset);
  return std::make_shared<Lines>(offset);
}

}  // namespace mirrorfeed::internal
