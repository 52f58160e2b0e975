#include "formats/src/hdf5/module/keys.h"

#include <fnmatch.h>
#include <hdf5.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "formats/src/hdf5/module/handles.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::hdf5 {
namespace {

struct KeyReporter {
  // Returns whether to go on.
  bool Report(const char* key) const {
    const absl::Status status = OpenDataset(file, key).status();
    if (scope.has_failed_read) return false;
    // A damaged one or an external link is listed, so that its error can show.
    return absl::IsNotFound(status) || listing.add(listing.context, key);
  }

  const Handle& file;
  const DriverScope& scope;
  const MirrorfeedHdf5Listing& listing;
};

absl::Status ReportAllKeys(KeyReporter reporter) {
  const auto visit = [](hid_t /*group*/, const char* key,
                        const H5L_info_t* /*link*/, void* own) -> herr_t {
    return static_cast<KeyReporter*>(own)->Report(key) ? 0 : 1;
  };
  return H5Lvisit(reporter.file.id(), H5_INDEX_NAME, H5_ITER_INC, visit,
                  &reporter) < 0
             ? LastError("list its datasets")
             : absl::OkStatus();
}

// The keys of the links in `parents` whose names match. "" is the root.
absl::StatusOr<std::vector<std::string>> MatchingLinks(
    const Handle& file, const std::vector<std::string>& parents,
    const std::string& pattern, bool only_hard) {
  struct Search {
    const std::string& pattern;
    bool only_hard;
    std::string prefix;
    std::vector<std::string> keys;
  } search = {pattern, only_hard};
  const auto visit = [](hid_t /*group*/, const char* name,
                        const H5L_info_t* link, void* own) -> herr_t {
    auto& [pattern, only_hard, prefix, keys] = *static_cast<Search*>(own);
    if ((!only_hard || link->type == H5L_TYPE_HARD) &&
        fnmatch(pattern.c_str(), name, 0) == 0)
      keys.push_back(prefix + name);
    return 0;
  };
  for (const std::string& parent : parents) {
    MF_ASSIGN_OR_RETURN(
        const Handle object,
        Handle::Of(H5Oopen(file.id(), ("/" + parent).c_str(), H5P_DEFAULT),
                   "list its datasets"));
    if (H5Iget_type(object.id()) != H5I_GROUP) continue;
    search.prefix = parent.empty() ? "" : parent + "/";
    if (H5Literate(object.id(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, visit,
                   &search) < 0)
      return LastError("list its datasets");
  }
  return std::move(search.keys);
}

// A level at a time, since H5Lvisit enters a group under only one of its names.
absl::Status ReportMatchingKeys(const KeyReporter& reporter) {
  const std::vector<std::string> patterns =
      absl::StrSplit(reporter.listing.glob, '/', absl::SkipEmpty());
  std::vector<std::string> keys = {""};
  for (const std::string& pattern : patterns) {
    const bool is_group = &pattern != &patterns.back();
    MF_ASSIGN_OR_RETURN(keys, MatchingLinks(reporter.file, keys, pattern,
                                            /*only_hard=*/is_group));
  }
  for (const std::string& key : keys) {
    if (!reporter.Report(key.c_str())) break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ListKeys(const DriverScope& scope,
                      const MirrorfeedHdf5Listing& listing) {
  MF_ASSIGN_OR_RETURN(const Handle file, OpenScopesFile());
  const KeyReporter reporter = {file, scope, listing};
  return listing.glob == nullptr ? ReportAllKeys(reporter)
                                 : ReportMatchingKeys(reporter);
}

}  // namespace mirrorfeed::internal::hdf5
