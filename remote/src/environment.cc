#include "remote/src/environment.h"

#include <atomic>
#include <string_view>
#include <vector>

namespace mirrorfeed::internal::remote {
namespace {

std::atomic<decltype(MirrorfeedRemoteCall::environment)> get_environment;

std::vector<std::string_view> Variables() {
  std::vector<std::string_view> all;
  if (const auto get = get_environment.load()) {
    for (const char* const* each = get(); *each != nullptr; ++each)
      all.emplace_back(*each);
  }
  return all;
}

// As getenv.
const char* FindVariable(std::string_view name) {
  for (const std::string_view variable : Variables()) {
    if (variable.substr(0, variable.find('=')) == name)
      return variable.data() + name.size() + 1;
  }
  return nullptr;
}

}  // namespace

void UseEnvironmentOf(const MirrorfeedRemoteCall& caller) {
  get_environment = caller.environment;
}

std::string Environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = FindVariable(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::string AwsVariables() {
  std::string all;
  for (const std::string_view variable : Variables()) {
    if (variable.starts_with("AWS_") || variable.starts_with("HOME="))
      all.append(variable).push_back('\0');
  }
  return all;
}

// AWS's libraries have no other way to be given their variables, so the linker
// sends their calls of getenv here.
extern "C" const char* __wrap_getenv(const char* name) noexcept {
  return FindVariable(name);
}

}  // namespace mirrorfeed::internal::remote
