#include "formats/src/hdf5/module/handles.h"

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>
#include <string>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::hdf5 {
namespace {

// Each takes about a megabyte, and no descriptor.
constexpr size_t kMaxOpenDatasets = 16;
constexpr size_t kMetadataCacheBytes = size_t{256} << 10;

struct Cause {
  hid_t kind = H5I_INVALID_HID;
  std::string text = "no reason is given";
};

// The innermost entry of the error stack.
Cause LastCause() {
  Cause cause;
  const auto take = [](unsigned depth, const H5E_error2_t* error,
                       void* own) -> herr_t {
    if (depth == 0 && error->desc != nullptr)
      *static_cast<Cause*>(own) = {error->min_num, error->desc};
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take, &cause);
  return cause;
}

absl::Status SetUpFileAccess(hid_t access) {
  H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
  if (H5Pset_driver(access, DriverId(), nullptr) < 0 ||
      H5Pset_cache(access, 0, /*rdcc_nslots=*/0, /*rdcc_nbytes=*/0, 0) < 0 ||
      H5Pget_mdc_config(access, &cache) < 0)
    return LastError("set up libhdf5");
  cache.set_initial_size = true;
  cache.initial_size = cache.min_size = cache.max_size = kMetadataCacheBytes;
  return H5Pset_mdc_config(access, &cache) < 0 ? LastError("set up libhdf5")
                                               : absl::OkStatus();
}

struct OpenEntry {
  uint64_t id;
  // It keeps its file open.
  Handle dataset;
};

// The one that was used last is first.
std::list<OpenEntry>& OpenEntries() {
  static auto& entries = *new std::list<OpenEntry>;
  return entries;
}

}  // namespace

absl::Status LastError(std::string_view what) {
  constexpr size_t kMaxLength = 200;
  std::string text = LastCause().text.substr(0, kMaxLength);
  std::ranges::replace_if(text, [](char c) { return c < ' ' || c > '~'; }, '?');
  if (text.find("version") != std::string::npos) {
    text +=
        Concat("; it may be in a newer format than libhdf5 ", H5_VERS_MAJOR,
               ".", H5_VERS_MINOR, " reads, as h5py's `libver` can ask for");
  }
  return DataLoss("cannot ", what, ": ", text);
}

absl::StatusOr<Handle> Handle::Of(hid_t id, std::string_view what) {
  if (id < 0) return LastError(what);
  return Handle(id);
}

absl::StatusOr<Handle> OpenScopesFile() {
  MF_ASSIGN_OR_RETURN(const Handle access,
                      Handle::Of(H5Pcreate(H5P_FILE_ACCESS), "set up libhdf5"));
  MF_RETURN_IF_ERROR(SetUpFileAccess(access.id()));
  // The driver ignores the name. An absolute one needs no working folder.
  return Handle::Of(H5Fopen("/mirrorfeed", H5F_ACC_RDONLY, access.id()),
                    "open it as HDF5");
}

absl::StatusOr<Handle> OpenDataset(const Handle& file, const char* key) {
  MF_ASSIGN_OR_RETURN(const Handle access,
                      Handle::Of(H5Pcreate(H5P_LINK_ACCESS), "set up libhdf5"));
  std::optional<std::string> target;
  const auto refuse = [](const char*, const char*, const char* other_file,
                         const char* other_key, unsigned*, hid_t,
                         void* own) -> herr_t {
    *static_cast<std::optional<std::string>*>(own) =
        Concat("'", Printable(other_key), "' in ", Printable(other_file));
    return -1;
  };
  if (H5Pset_elink_cb(access.id(), refuse, &target) < 0)
    return LastError("set up libhdf5");
  const hid_t id = H5Oopen(file.id(), key, access.id());
  if (target) {
    return absl::UnimplementedError(
        Concat("it is an external link to ", *target, "; name that file"));
  }
  if (id < 0 && LastCause().kind == H5E_NOTFOUND)
    return absl::NotFoundError("there is no such dataset");
  MF_ASSIGN_OR_RETURN(Handle object, Handle::Of(id, "open it"));
  if (H5Iget_type(id) == H5I_DATASET) return object;
  return absl::NotFoundError(H5Iget_type(id) == H5I_GROUP
                                 ? "it is a group, not a dataset"
                                 : "it is not a dataset");
}

absl::StatusOr<hid_t> CachedDataset(const DriverScope& scope) {
  std::list<OpenEntry>& entries = OpenEntries();
  const auto found = std::ranges::find(entries, scope.call.id, &OpenEntry::id);
  if (found != entries.end() && found->dataset.is_valid()) {
    entries.splice(entries.begin(), entries, found);
    return found->dataset.id();
  }
  if (found != entries.end()) entries.erase(found);
  if (entries.size() == kMaxOpenDatasets) entries.pop_back();
  MF_ASSIGN_OR_RETURN(const Handle file, OpenScopesFile());
  MF_ASSIGN_OR_RETURN(Handle dataset, OpenDataset(file, scope.call.key));
  // libhdf5 may have passed over the failure.
  if (scope.has_failed_read) return absl::UnavailableError("cannot read");
  entries.push_front({scope.call.id, std::move(dataset)});
  return entries.front().dataset.id();
}

void CloseCachedDataset(uint64_t id) {
  OpenEntries().remove_if(
      [id](const OpenEntry& each) { return each.id == id; });
}

}  // namespace mirrorfeed::internal::hdf5
