// The entry points of the module that holds libhdf5.

#include <hdf5.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "base/interface/errors.h"
#include "base/interface/fork.h"
#include "formats/src/hdf5/hdf5_abi.h"
#include "formats/src/hdf5/module/chunks.h"
#include "formats/src/hdf5/module/describe.h"
#include "formats/src/hdf5/module/driver.h"
#include "formats/src/hdf5/module/filters.h"
#include "formats/src/hdf5/module/handles.h"
#include "formats/src/hdf5/module/keys.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::hdf5 {
namespace {

// libhdf5's own lock is missing from many builds, and a child of fork() could
// find it held.
Mutex& LibraryMutex() { return ForkSafeMutex<DriverScope>(); }

// Keeps libhdf5 from printing its errors, but only meanwhile, since the trainer
// may use it too.
template <typename Function>
auto Quietly(Function function) {
  const MutexLock lock(LibraryMutex());
  H5E_auto2_t printer = nullptr;
  void* data = nullptr;
  const bool can_restore = H5Eget_auto2(H5E_DEFAULT, &printer, &data) >= 0;
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  const absl::Cleanup restore = [&] {
    // A thread that ends with entries on its stack keeps libhdf5 from closing.
    H5Eclear2(H5E_DEFAULT);
    if (can_restore) H5Eset_auto2(H5E_DEFAULT, printer, data);
  };
  return function();
}

// libhdf5 may leak when it fails to load a header. Its exit handler, which runs
// after this one, would print pages about that.
void SilenceExit() {
  [[maybe_unused]] static const int registered =
      std::atexit([] { H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); });
}

// No status and no exception may leave the module.
template <typename Function>
int ServeCall(const MirrorfeedHdf5Call& call, Function function) {
  const absl::Status status = CatchExceptions([&] {
    return Quietly([&]() -> absl::Status {
      DriverScope scope(call);
      absl::Status result = function(scope);
      if (!result.ok() || scope.has_failed_read) SilenceExit();
      return result;
    });
  });
  if (!status.ok())
    call.set_error(call.context, std::string(status.message()).c_str());
  return static_cast<int>(status.code());
}

int ServeDescribe(const MirrorfeedHdf5Call* call, MirrorfeedHdf5Dataset* out) {
  return ServeCall(*call, [&](DriverScope& scope) -> absl::Status {
    MF_ASSIGN_OR_RETURN(const hid_t dataset, CachedDataset(scope));
    return DescribeDataset(dataset, *out);
  });
}

int ServeLocate(const MirrorfeedHdf5Call* call, const int64_t* origin,
                MirrorfeedHdf5Chunk* out) {
  return ServeCall(*call, [&](DriverScope& scope) -> absl::Status {
    MF_ASSIGN_OR_RETURN(const hid_t dataset, CachedDataset(scope));
    return LocateChunk(scope, dataset, origin, *out);
  });
}

int ServeRead(const MirrorfeedHdf5Call* call, const int64_t* origin,
              const int64_t* shape, const MirrorfeedHdf5Decoders* decoders,
              char* out) {
  return ServeCall(*call, [&](DriverScope& scope) -> absl::Status {
    MF_ASSIGN_OR_RETURN(const hid_t dataset, CachedDataset(scope));
    const FilterScope filters(*decoders);
    return ReadBox(dataset, origin, shape, out);
  });
}

int ServeList(const MirrorfeedHdf5Call* call,
              const MirrorfeedHdf5Listing* listing) {
  return ServeCall(
      *call, [&](DriverScope& scope) { return ListKeys(scope, *listing); });
}

bool HasFilter(int filter) {
  return Quietly([filter] { return H5Zfilter_avail(filter) > 0; });
}

void CloseDataset(uint64_t id) {
  // Not Quietly, which after the exit handlers would start libhdf5 again.
  const MutexLock lock(LibraryMutex());
  CloseCachedDataset(id);
}

uint64_t NewDatasetId() {
  static std::atomic<uint64_t> count = 0;
  return count++;
}

constexpr MirrorfeedHdf5Api kApi = {.describe = ServeDescribe,
                                    .locate = ServeLocate,
                                    .read = ServeRead,
                                    .list = ServeList,
                                    .has_filter = HasFilter,
                                    .close = CloseDataset,
                                    .new_id = NewDatasetId};

}  // namespace
}  // namespace mirrorfeed::internal::hdf5

const void* mirrorfeed_hdf5_v2() {
  // So that its handlers for fork() are there before any thread needs them.
  mirrorfeed::internal::hdf5::LibraryMutex();
  return &mirrorfeed::internal::hdf5::kApi;
}
