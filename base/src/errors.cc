#include "base/interface/errors.h"

#include <algorithm>
#include <clocale>
#include <cstddef>
#include <cstdlib>
#include <exception>
#include <new>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "base/interface/urls.h"

namespace mirrorfeed::internal {
namespace {

constexpr char kStorageFailure[] = "mirrorfeed/storage-failure";

// Longer names are compared and quoted by their start.
constexpr size_t kLongestName = 80;

// Levenshtein distance, in any letter case.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced =
          diagonal +
          (absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]) ? 0
                                                                        : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

// Whether one is the other with a part added, as "batch" and "batch_size" are.
bool Overlap(std::string_view a, std::string_view b) {
  if (a.size() > b.size()) std::swap(a, b);
  return a.size() > 2 && (b.starts_with(a) || b.ends_with(Concat("_", a)));
}

// A slip of the fingers changes about one letter in three, or swaps a few.
bool IsSlipOf(std::string_view name, std::string_view valid) {
  const size_t distance = EditDistance(name, valid);
  return 3 * distance <= std::max(name.size(), valid.size()) ||
         (distance == 2 && std::ranges::is_permutation(name, valid));
}

}  // namespace

absl::Status AsStorageFailure(absl::Status error) {
  error.SetPayload(kStorageFailure, absl::Cord());
  return error;
}

bool IsStorageFailure(const absl::Status& error) {
  return error.GetPayload(kStorageFailure).has_value();
}

absl::Status Annotate(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(),
                         Redact(Concat(place, ": ", status.message())));
  status.ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    annotated.SetPayload(type, payload);
  });
  return annotated;
}

absl::Status UnknownName(std::string_view kind, std::string_view name,
                         std::span<const std::string> valid) {
  name = name.substr(0, kLongestName);
  const std::string problem = Concat("unknown ", kind, " '", name, "'");
  if (name.find("\u00a0") != name.npos)
    return InvalidArgument(problem, "; it has a no-break space, so retype it");
  if (valid.empty()) return InvalidArgument(problem, "; none is taken here");
  const auto rank = [name](const std::string& other) {
    return std::tuple(!IsSlipOf(name, other), !Overlap(name, other),
                      EditDistance(name, other));
  };
  const std::string& nearest = *std::ranges::min_element(valid, {}, rank);
  const std::string all = absl::StrJoin(valid, ", ");
  if (!IsSlipOf(name, nearest) && !Overlap(name, nearest))
    return InvalidArgument(problem, "; valid: ", all);
  return InvalidArgument(problem, "; did you mean '", nearest, "'?",
                         valid.size() > 1 ? " Valid: " + all : "");
}

absl::Status CurrentExceptionAsStatus() {
  try {
    throw;
  } catch (const absl::BadStatusOrAccess& error) {
    return error.status();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return absl::UnknownError(Concat("exception: ", error.what()));
  } catch (...) {
    return absl::UnknownError("exception of an unknown type");
  }
}

namespace {

// Utf8SafeCEscape lets any byte from 0x80 on pass.
std::string EscapeAllButUtf8(const std::string& text) {
  std::string escaped = absl::Utf8SafeCEscape(text);
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  const bool is_utf8 =
      std::mbstowcs(nullptr, escaped.c_str(), 0) != static_cast<size_t>(-1);
  uselocale(before);
  return is_utf8 ? escaped : absl::CEscape(text);
}

}  // namespace

std::string Printable(std::string_view text) {
  constexpr size_t kLongest = 512;
  const std::string redacted = Redact(text.substr(0, 16 * kLongest));
  // Not within a character.
  size_t end = std::min(kLongest, redacted.size());
  while (end > kLongest - 3 && (redacted[end] & 0xc0) == 0x80) --end;
  return EscapeAllButUtf8(redacted.substr(0, end)) +
         (redacted.size() > kLongest || text.size() > 16 * kLongest ? "..."
                                                                    : "");
}

}  // namespace mirrorfeed::internal
