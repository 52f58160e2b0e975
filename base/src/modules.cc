#include "base/interface/modules.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

constexpr char kModulePath[] = "MIRRORFEED_MODULE_PATH";

// The program or library that holds this code. dladdr may name it by a relative
// path, whose meaning changes with the working folder.
std::filesystem::path OwnBinary() {
  const auto address = reinterpret_cast<uintptr_t>(&OwnBinary);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    char dash = 0;
    std::istringstream(line) >> std::hex >> start >> dash >> end;
    const size_t path = line.find('/');
    if (start <= address && address < end && path != std::string::npos)
      return line.substr(path);
  }
  return {};
}

// A program may lie in a folder such as /tmp, where anyone can add a file.
bool HasTrustedOwner(const std::string& module, const std::string& binary) {
  struct stat file = {};
  struct stat own = {};
  if (lstat(module.c_str(), &file) != 0) return false;
  return file.st_uid == 0 || file.st_uid == geteuid() ||
         (stat(binary.c_str(), &own) == 0 && file.st_uid == own.st_uid);
}

// Adds each folder in which it looks to `folders`.
absl::StatusOr<std::string> FindModule(const std::string& file,
                                       std::vector<std::string>& folders) {
  std::error_code ignored;
  const char* const chosen = secure_getenv(kModulePath);
  for (const auto part : absl::StrSplit(chosen != nullptr ? chosen : "", ':',
                                        absl::SkipEmpty())) {
    const std::filesystem::path folder = std::string(part);
    if (!folder.is_absolute())
      return FailedPrecondition(kModulePath, " must name absolute paths");
    folders.push_back(folder);
    if (exists(folder / file, ignored)) return folder / file;
  }
  for (const std::filesystem::path& binary :
       {OwnBinary(),
        std::filesystem::read_symlink("/proc/self/exe", ignored)}) {
    if (binary.empty()) continue;
    // Beside a library; above a command in a build or a wheel; and where an
    // installed command has its libraries.
    for (const char* step : {".", "..", MIRRORFEED_BIN_TO_LIB}) {
      const std::filesystem::path folder =
          (binary.parent_path() / step / "mirrorfeed-modules")
              .lexically_normal();
      if (std::ranges::count(folders, folder.native()) > 0) continue;
      folders.push_back(folder);
      if (!exists(folder / file, ignored)) continue;
      if (HasTrustedOwner(folder / file, binary)) return folder / file;
      return FailedPrecondition((folder / file).native(),
                                " belongs to another user; to load it, name "
                                "its folder in ",
                                kModulePath);
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<const void*> LoadModule(std::string_view name, int version,
                                       std::string_view remedy,
                                       const char* shared_symbol) {
  const std::string file = Concat(name, ".so");
  std::vector<std::string> folders;
  MF_ASSIGN_OR_RETURN(const std::string path, FindModule(file, folders));
  if (path.empty()) {
    return FailedPrecondition("the module ", file, " is not in ",
                              absl::StrJoin(folders, " or "), "; ", remedy,
                              ". If it is elsewhere, set ", kModulePath,
                              " to its folder");
  }
  // That also hides a program's own allocator, which the sanitizers refuse.
  const bool prefers_own =
      shared_symbol != nullptr &&
      dlsym(RTLD_DEFAULT, shared_symbol) != nullptr &&
      dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") == nullptr;
  void* const library = dlopen(
      path.c_str(), RTLD_NOW | RTLD_LOCAL | (prefers_own ? RTLD_DEEPBIND : 0));
  if (library == nullptr)
    return FailedPrecondition("cannot load the module ", path, ": ", dlerror());
  void* const entry =
      dlsym(library, Concat("mirrorfeed_", name, "_v", version).c_str());
  if (entry == nullptr)
    return FailedPrecondition("the module ", path,
                              " is of another release of mirrorfeed");
  return reinterpret_cast<const void* (*)()>(entry)();
}

}  // namespace mirrorfeed::internal
