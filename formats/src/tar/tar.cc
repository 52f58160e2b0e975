#include "formats/src/tar/tar.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "formats/interface/signature.h"
#include "formats/src/tar/tar_members.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

using Sample = std::vector<TarMember>;

// An archive ends with two blocks of zeros, and more to fill a record.
constexpr int64_t kEndMark = 2 * kTarBlock;
constexpr int64_t kUsualRecord = 20 * kTarBlock;
constexpr int64_t kLongestEnd = kEndMark + (int64_t{1} << 20);

// Whether `zeros` zero bytes, which end at the offset `end`, mark the archive's
// end and are not lost data.
bool IsEndOfArchive(int64_t zeros, int64_t end, bool ends_file) {
  const int64_t padding = zeros - kEndMark;
  if (padding < kUsualRecord &&
      (ends_file || padding == 0 || end % kUsualRecord == 0))
    return true;
  return padding > 0 && zeros <= kLongestEnd &&
         end % std::bit_ceil<uint64_t>(padding + 1) == 0;
}

class TarSamples final : public RecordParser {
 public:
  explicit TarSamples(std::vector<TarField> fields)
      : fields_(std::move(fields)) {}

  std::vector<std::string> fields() const override {
    std::vector<std::string> names = {"key"};
    for (const TarField& field : fields_) names.push_back(field.name);
    return names;
  }
  std::string state_id() const override { return "tar"; }

  std::string options_id() const override {
    std::string text;
    for (const TarField& field : fields_)
      text += Concat(", ", absl::StrJoin(field.extensions, "|"));
    return text;
  }

  // Archives may follow one another.
  absl::Status Split(const Window& window, int64_t max_records,
                     Records& out) const override {
    if (window.starts_file() && FormatOf(window.bytes) != "tar")
      MF_RETURN_IF_ERROR(RefuseKnownFormat(window.bytes, "a tar archive"));
    while (out.size() < max_records) {
      const std::string_view rest = window.bytes.substr(out.consumed);
      if (!StartsWithZeroBlock(rest)) {
        MF_ASSIGN_OR_RETURN(const bool is_at_mark,
                            SplitArchive(window, max_records, out));
        if (!is_at_mark) break;
        continue;
      }
      const int64_t zeros =
          std::ranges::find_if(rest.substr(0, kLongestEnd + kTarBlock),
                               std::identity()) -
          rest.begin();
      const bool is_last = zeros == std::ssize(rest);
      // They stay, to show a later window that the archive has its end.
      if (is_last && !window.ends_file && zeros <= kLongestEnd) break;
      const int64_t whole = zeros - zeros % kTarBlock;
      if (!IsEndOfArchive(whole, window.offset + out.consumed + whole,
                          is_last)) {
        return DataLoss(
            "there are zeros here that are not the end of a tar archive; the "
            "file may not have been written in full, or its blocking factor "
            "(tar -b) is neither up to 20 nor a power of two up to 2048");
      }
      if (is_last) break;
      out.consumed += whole;
    }
    return absl::OkStatus();
  }

 private:
  // Returns whether it has come to the mark at the archive's end.
  absl::StatusOr<bool> SplitArchive(const Window& window, int64_t max_records,
                                    Records& out) const {
    const int64_t base = out.consumed;
    TarMembers members(window.bytes.substr(base));
    Sample sample;
    absl::Status damage;
    while (out.size() < max_records) {
      const int64_t start = base + members.end();
      absl::StatusOr<std::optional<TarMember>> next = members.Next();
      damage = next.status();
      if (!next.ok() || !next->has_value()) break;
      TarMember& member = **next;
      if (!member.key.empty() && !sample.empty() && member.key != sample[0].key)
        Add(std::exchange(sample, {}), window, start, out);
      if (!member.key.empty()) sample.push_back(std::move(member));
      if (sample.empty()) out.consumed = base + members.end();
      if (base + members.end() - out.consumed > kLargestRecord)
        return DataLoss("a sample is over the limit of ",
                        FormatBytes(kLargestRecord));
    }
    if (out.size() == max_records) return false;
    if (damage.ok() && !members.is_at_mark() && !window.is_one_record) {
      if (!window.ends_file) return false;
      damage = DataLoss("cut short: the tar archive has no end");
    }
    // A sample next to damage may have lost a member, and is then part of that.
    if (!sample.empty() && (damage.ok() || ValuesOf(sample).ok()))
      Add(sample, window, base + members.end(), out);
    if (out.size() == max_records) return false;
    MF_RETURN_IF_ERROR(damage);
    return true;
  }

  void Add(const Sample& sample, const Window& window, int64_t end,
           Records& out) const {
    const absl::StatusOr<std::vector<std::string_view>> values =
        ValuesOf(sample);
    out.values.push_back(out.arena.Keep(sample[0].key));
    if (values.ok()) {
      out.values.insert(out.values.end(), values->begin(), values->end());
    } else {
      out.values.resize(out.values.size() + fields_.size());
      out.failures.emplace(
          out.size(),
          Annotate(Concat("sample '", Printable(sample[0].key), "'"),
                   values.status()));
    }
    out.Add(window, end - out.consumed);
  }

  absl::StatusOr<std::vector<std::string_view>> ValuesOf(
      const Sample& sample) const {
    std::vector<std::string_view> values;
    for (const TarField& field : fields_) {
      const auto has = [&](const std::string& extension) {
        return std::ranges::count(sample, extension, &TarMember::extension);
      };
      const auto extension = std::ranges::find_if(field.extensions, has);
      if (extension == field.extensions.end())
        return DataLoss(
            "it has no member with the extension ",
            absl::StrJoin(field.extensions, " or "), ", only ",
            absl::StrJoin(sample, " and ",
                          [](std::string* out, const TarMember& member) {
                            *out += Printable(member.extension);
                          }),
            "; a sample's members must be neighbours, as tar --sort=name has "
            "them");
      if (has(*extension) > 1)
        return DataLoss("it has two members with the extension ", *extension);
      MF_ASSIGN_OR_RETURN(
          values.emplace_back(),
          std::ranges::find(sample, *extension, &TarMember::extension)
              ->content);
    }
    return values;
  }

  std::vector<TarField> fields_;
};

}  // namespace

ParserOr MakeTarParser(std::vector<TarField> fields) {
  for (TarField& field : fields) {
    if (field.extensions.empty())
      return InvalidArgument("field '", field.name, "' needs an extension");
    for (std::string& extension : field.extensions) {
      extension = absl::AsciiStrToLower(
          extension.substr(extension.starts_with('.') ? 1 : 0));
    }
  }
  return std::make_shared<TarSamples>(std::move(fields));
}

}  // namespace mirrorfeed::internal
