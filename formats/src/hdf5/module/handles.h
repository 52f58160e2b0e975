// Opening files and datasets. All of this is used under the module's lock, and
// what reads needs a DriverScope.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_MODULE_HANDLES_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_MODULE_HANDLES_H_

#include <hdf5.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "formats/src/hdf5/module/driver.h"

namespace mirrorfeed::internal::hdf5 {

// The reason why the last call of libhdf5 failed, as DataLoss. The next call
// clears it.
absl::Status LastError(std::string_view what);

// Owns an identifier of any kind.
class Handle {
 public:
  // `id` is the result of a call, which fails to do `what` if it is negative.
  static absl::StatusOr<Handle> Of(hid_t id, std::string_view what);

  Handle(Handle&& other) noexcept
      : id_(std::exchange(other.id_, H5I_INVALID_HID)),
        generation_(other.generation_) {}
  ~Handle() {
    if (is_valid()) H5Idec_ref(id_);
  }

  hid_t id() const { return id_; }
  bool is_valid() const {
    return id_ >= 0 && generation_ == LibraryGeneration();
  }

 private:
  explicit Handle(hid_t id) : id_(id), generation_(LibraryGeneration()) {}

  hid_t id_;
  uint64_t generation_;
};

// That of the current DriverScope.
absl::StatusOr<Handle> OpenScopesFile();

// NotFound if there is none at `key`. A link to another file is refused.
absl::StatusOr<Handle> OpenDataset(const Handle& file, const char* key);

// The call's, which is valid until the next call. Those that were used last
// stay open, since opening takes longer than to find many chunks.
absl::StatusOr<hid_t> CachedDataset(const DriverScope& scope);
void CloseCachedDataset(uint64_t id);

}  // namespace mirrorfeed::internal::hdf5

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_MODULE_HANDLES_H_
