// A snapshot of the variables that say how to reach and cache remote storage.
// `getenv` may crash while another thread adds a variable, as trainers do while
// a feed runs. So only the program's own threads look at the environment, when
// they call us, and ours read the snapshot. Thread-safe.

#ifndef MIRRORFEED_IO_INTERFACE_ENVIRONMENT_H_
#define MIRRORFEED_IO_INTERFACE_ENVIRONMENT_H_

#include <string>
#include <string_view>

namespace mirrorfeed::internal {

// Brings the snapshot up to date, if this thread may read the environment.
void RefreshEnvironment();

// Changes which threads may. By default, all but the library's own.
void SetEnvironmentReaders(bool (*may_read)());

// In the form of `environ`. It stays valid for good.
const char* const* EnvironmentSnapshot();

// "" if the snapshot has no such variable.
std::string SnapshotVariable(std::string_view name);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_INTERFACE_ENVIRONMENT_H_
