// The paths of pipeline files.

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/urls.h"
#include "config/src/arguments.h"
#include "io/interface/file_system.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

// `reference` is NAME, or NAME:-DEFAULT. An empty value counts as none, since
// ${DATA}/train would otherwise start at the root.
absl::StatusOr<std::string> EnvironmentValue(const Node& node,
                                             const std::string& reference) {
  const size_t mark = reference.find(":-");
  const std::string name = reference.substr(0, mark);
  const char* const value = std::getenv(name.c_str());
  if (value != nullptr && *value != '\0') return value;
  if (mark != std::string::npos) return reference.substr(mark + 2);
  return node.Mistake("'", Printable(node.text), "' needs ", Printable(name),
                      ", which is ", value == nullptr ? "not set" : "empty",
                      " in the environment");
}

// The node's text, with the values of ~ and of each ${NAME}.
absl::StatusOr<std::string> ExpandPath(const Node& node, bool is_pattern) {
  if (node.text.empty() || node.text.find('\0') != std::string::npos)
    return node.MustBe("a path");
  // A name that comes from the data is only a name.
  if (!node.variable.empty()) return node.text;
  std::string path = node.text;
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, "${HOME}");
  for (size_t open = path.find("${"); open != std::string::npos;
       open = path.find("${", open)) {
    const size_t close = path.find('}', open);
    if (close == std::string::npos)
      return node.Mistake("the ${ in '", Printable(node.text),
                          "' is never closed");
    MF_ASSIGN_OR_RETURN(
        std::string value,
        EnvironmentValue(node, path.substr(open + 2, close - open - 2)));
    // A value may be a glob, but a folder such as "run[1]" is none. That
    // holds only of local ones, since reading a pipeline makes no request.
    if (is_pattern && !IsUrl(path.substr(0, open) + value) &&
        PathExists(FolderOf(node) / value))
      value = EscapeGlob(value);
    path.replace(open, close + 1 - open, value);
    open += value.size();
  }
  return path;
}

}  // namespace

absl::Status Read(const Node& node, std::filesystem::path& out) {
  MF_ASSIGN_OR_RETURN(const std::string path,
                      ExpandPath(node, /*is_pattern=*/false));
  out = ResolvePath(node.place.file->parent_path(), path);
  return absl::OkStatus();
}

absl::Status Read(const Node& node, Files& out) {
  out.folder = FolderOf(node);
  for (const Node& item :
       node.is_list() ? std::span(node.children) : std::span(&node, 1)) {
    MF_ASSIGN_OR_RETURN(out.patterns.emplace_back(),
                        ExpandPath(item, /*is_pattern=*/true));
  }
  return out.patterns.empty() ? node.MustBe("a path, or a list of them")
                              : absl::OkStatus();
}

absl::Status Read(const Node& node, DataPath& out) {
  const std::span<const Node> items =
      node.is_list() ? std::span(node.children) : std::span(&node, 1);
  double weight = 0;
  const bool has_weights =
      node.is_list() && !items.empty() && Read(items[0], weight).ok();
  if (items.empty() || (has_weights && items.size() % 2 != 0))
    return node.MustBe("a prefix, or a list of weight, prefix, weight, prefix");
  for (size_t i = 0; i < items.size(); ++i) {
    MF_RETURN_IF_ERROR(has_weights && i % 2 == 0
                           ? Read(items[i], out.weights.emplace_back())
                           : Read(items[i], out.corpora.emplace_back()));
  }
  return absl::OkStatus();
}

std::filesystem::path FolderOf(const Node& node) {
  const std::filesystem::path& file = *node.place.file;
  return file.empty() ? std::filesystem::current_path()
                      : std::filesystem::absolute(file).parent_path();
}

}  // namespace mirrorfeed::internal::config
