#include "runtime/src/files/find_files.h"

#include <glob.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kGlobCharacters = "*?[\\";

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (kGlobCharacters.find(character) != std::string_view::npos)
      escaped += '\\';
    escaped += character;
  }
  return escaped;
}

// A folder that cannot be read may hold matches, which must not go missing.
int IsSerious(const char* /*path*/, int error) {
  return error != ENOENT && error != ENOTDIR ? 1 : 0;
}

absl::Status AddMatches(const std::filesystem::path& folder,
                        const std::string& pattern,
                        std::vector<std::string>& paths) {
  if (pattern.empty() || pattern.find('\0') != std::string::npos)
    return InvalidArgument("'", Printable(pattern), "' is not a path");
  if (pattern.find("://") != std::string::npos)
    return InvalidArgument(
        "'", Printable(pattern),
        "' is a URL; only files on this machine, or mounted on it, are read");
  const std::filesystem::path literal = folder / pattern;
  std::error_code ignored;
  if (pattern.find_first_of(kGlobCharacters) == std::string::npos ||
      std::filesystem::exists(literal, ignored)) {
    paths.push_back(literal);
    return absl::OkStatus();
  }
  if (pattern.find("**") != std::string::npos)
    return InvalidArgument("'", pattern,
                           "': ** does not search folders here; list a glob "
                           "for each depth, such as */*.txt");
  glob_t matches = {};
  const absl::Cleanup release = [&matches] { globfree(&matches); };
  const std::filesystem::path whole =
      std::filesystem::path(Escaped(folder.native())) / pattern;
  const int result = glob(whole.c_str(), GLOB_NOSORT, IsSerious, &matches);
  if (result == GLOB_NOMATCH)
    return absl::NotFoundError(Concat("no file matches ", literal.native()));
  if (result != 0)
    return absl::ErrnoToStatus(errno, Concat("cannot list ", literal.native()));
  const auto added = paths.insert(paths.end(), matches.gl_pathv,
                                  matches.gl_pathv + matches.gl_pathc);
  std::sort(added, paths.end());
  return absl::OkStatus();
}

// As shells and WebDataset have it, "a-{08..10}" is "a-08", "a-09" and "a-10".
absl::Status AddRange(const std::filesystem::path& folder,
                      const std::string& pattern,
                      std::vector<std::string>& paths) {
  constexpr int64_t kLongestRange = 1 << 20;
  const size_t dots = pattern.find("..", pattern.find('{'));
  const size_t open = pattern.rfind('{', dots);
  const size_t close = pattern.find('}', dots);
  uint32_t first = 0;
  uint32_t last = 0;
  std::error_code ignored;
  if (close == std::string::npos ||
      !absl::SimpleAtoi(pattern.substr(open + 1, dots - open - 1), &first) ||
      !absl::SimpleAtoi(pattern.substr(dots + 2, close - dots - 2), &last) ||
      std::filesystem::exists(folder / pattern, ignored)) {
    return AddMatches(folder, pattern, paths);
  }
  if (first > last || last - first >= kLongestRange)
    return InvalidArgument("'", pattern,
                           "': a range must count up, over at most ",
                           kLongestRange, " numbers");
  for (int64_t number = first; number <= last; ++number) {
    const std::string digits = absl::StrFormat("%0*d", dots - open - 1, number);
    MF_RETURN_IF_ERROR(AddMatches(
        folder, pattern.substr(0, open) + digits + pattern.substr(close + 1),
        paths));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FindFiles(const Files& files) {
  if (files.patterns.empty()) return InvalidArgument("no file is named");
  std::vector<std::string> paths;
  for (const std::string& pattern : files.patterns)
    MF_RETURN_IF_ERROR(AddRange(files.folder, pattern, paths));
  return paths;
}

std::string Describe(const Files& files) {
  const size_t count = files.patterns.size();
  if (count == 0) return "";
  return Printable(files.patterns[0]) +
         (count > 1 ? Concat(" and ", count - 1, " more") : "");
}

}  // namespace mirrorfeed::internal
