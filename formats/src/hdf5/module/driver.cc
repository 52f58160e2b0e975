#include "formats/src/hdf5/module/driver.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <limits>
#include <new>

namespace mirrorfeed::internal::hdf5 {
namespace {

DriverScope* current_scope = nullptr;
// Whoever shuts libhdf5 down does not hold the module's lock.
std::atomic<hid_t> driver_id = H5I_INVALID_HID;
std::atomic<uint64_t> generation = 0;

struct DriverFile : H5FD_t {
  haddr_t size;
  haddr_t end_of_allocation;
};

herr_t ReadThroughCaller(H5FD_t* file, H5FD_mem_t type, hid_t /*transfer*/,
                         haddr_t address, size_t size, void* out) {
  DriverScope* const scope = current_scope;
  const haddr_t file_size = static_cast<DriverFile*>(file)->size;
  if (scope == nullptr) return -1;
  const bool is_within = address <= file_size && size <= file_size - address;
  if (type == H5FD_MEM_DRAW && !is_within) return -1;
  if (type == H5FD_MEM_DRAW && scope->probe != nullptr) {
    if (out != scope->probe) return -1;
    scope->probed_offset = static_cast<int64_t>(address);
    scope->probed_size = static_cast<int64_t>(size);
    return 0;
  }
  // libhdf5 guesses the sizes of headers, and expects zeros past the end.
  const size_t count =
      std::min<haddr_t>(size, file_size - std::min(address, file_size));
  auto* const bytes = static_cast<char*>(out);
  std::memset(bytes + count, 0, size - count);
  if (count == 0 ||
      scope->call.read(scope->call.context, static_cast<int64_t>(address),
                       bytes, count))
    return 0;
  scope->has_failed_read = true;
  return -1;
}

H5FD_class_t DriverClass() {
  H5FD_class_t driver = {};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  // Those from 256 to 511 are for drivers that are not published.
  driver.value = 461;
#endif
  driver.name = "mirrorfeed";
  driver.maxaddr = std::numeric_limits<int64_t>::max();
  driver.fc_degree = H5F_CLOSE_WEAK;
  driver.terminate = []() -> herr_t {
    driver_id = H5I_INVALID_HID;
    ++generation;
    return 0;
  };
  driver.open = [](const char* /*name*/, unsigned /*flags*/, hid_t /*access*/,
                   haddr_t /*max_address*/) -> H5FD_t* {
    if (current_scope == nullptr) return nullptr;
    return new (std::nothrow)
        DriverFile{{}, static_cast<haddr_t>(current_scope->call.file_size), 0};
  };
  driver.close = [](H5FD_t* file) -> herr_t {
    delete static_cast<DriverFile*>(file);
    return 0;
  };
  // With no features, libhdf5 puts no buffer between a read and the driver.
  driver.query = [](const H5FD_t* /*file*/, auto* features) -> herr_t {
    *features = 0;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t /*type*/) {
    return static_cast<const DriverFile*>(file)->end_of_allocation;
  };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t /*type*/,
                      haddr_t address) -> herr_t {
    static_cast<DriverFile*>(file)->end_of_allocation = address;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t /*type*/) {
    return static_cast<const DriverFile*>(file)->size;
  };
  driver.read = ReadThroughCaller;
  driver.write = [](H5FD_t*, H5FD_mem_t, hid_t, haddr_t, size_t,
                    const void*) -> herr_t { return -1; };
  return driver;
}

}  // namespace

DriverScope::DriverScope(const MirrorfeedHdf5Call& call) : call(call) {
  current_scope = this;
}

DriverScope::~DriverScope() { current_scope = nullptr; }

hid_t DriverId() {
  if (driver_id < 0) {
    const H5FD_class_t driver = DriverClass();
    driver_id = H5FDregister(&driver);
  }
  return driver_id;
}

uint64_t LibraryGeneration() { return generation; }

}  // namespace mirrorfeed::internal::hdf5
