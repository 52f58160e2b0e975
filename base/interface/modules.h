// Optional modules: shared objects that are loaded when they are first needed,
// so that a program which does not use one needs none of its libraries. A
// module is reached only through a table of C functions. cmake/Modules.cmake
// builds and installs them.

#ifndef MIRRORFEED_BASE_INTERFACE_MODULES_H_
#define MIRRORFEED_BASE_INTERFACE_MODULES_H_

#include <string_view>

#include "absl/status/statusor.h"

namespace mirrorfeed::internal {

// Loads NAME.so for good, and returns what its function
// `const void* mirrorfeed_NAME_vVERSION()` does. A table that changes takes a
// new version. Callers keep the result.
//
// It looks in the folders of MIRRORFEED_MODULE_PATH, and then for a folder
// mirrorfeed-modules near this library and near the program. If there is
// none, the error has `remedy`, which says how to get the module.
//
// `shared_symbol` is one that its libraries export with no version. If the
// program has it too, perhaps of another release, they use their own.
absl::StatusOr<const void*> LoadModule(std::string_view name, int version,
                                       std::string_view remedy,
                                       const char* shared_symbol = nullptr);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_INTERFACE_MODULES_H_
