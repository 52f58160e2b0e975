#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "base/interface/errors.h"
#include "mirrorfeed/placement.h"

namespace mirrorfeed {
namespace {

using internal::InvalidArgument;

class NameReader {
 public:
  explicit NameReader(std::string_view name) : rest_(name) {}

  std::string_view rest() const { return rest_; }

  bool ReadPart(DeviceName& name) {
    if (Accept("/job:")) return Read(name.job);
    if (Accept("/replica:")) return Read(name.replica);
    if (Accept("/task:")) return Read(name.task);
    name.id.reset();
    if (Accept("/device:"))
      return Read(name.type) && (!Accept(":") || Read(name.id));
    name.type = Accept("/cpu:") || Accept("/CPU:")   ? "CPU"
                : Accept("/gpu:") || Accept("/GPU:") ? "GPU"
                                                     : "";
    return !name.type->empty() && Read(name.id);
  }

 private:
  bool Accept(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  bool Read(std::optional<std::string>& word) {
    word.reset();
    if (Accept("*")) return true;
    if (rest_.empty() || !absl::ascii_isalpha(rest_[0])) return false;
    word.emplace(rest_.begin(), std::ranges::find_if_not(rest_, [](char c) {
                   return absl::ascii_isalnum(c) || c == '_';
                 }));
    return Accept(*word);
  }

  bool Read(std::optional<int>& number) {
    number.reset();
    if (Accept("*")) return true;
    if (rest_.starts_with('-')) return false;
    const auto [end, error] =
        std::from_chars(rest_.begin(), rest_.end(), number.emplace());
    if (error == std::errc()) rest_ = {end, rest_.end()};
    return error == std::errc();
  }

  std::string_view rest_;
};

}  // namespace

absl::StatusOr<DeviceName> DeviceName::Parse(std::string_view name) {
  DeviceName parsed;
  for (NameReader reader(name == "/" ? "" : name); !reader.rest().empty();) {
    const std::string_view part = reader.rest();
    if (reader.ReadPart(parsed)) continue;
    return InvalidArgument(
        "the device name '", internal::Printable(name), "' is malformed at '",
        internal::Printable(part),
        "'; its parts are /job:NAME, /replica:N, /task:N, /device:TYPE:N, "
        "/gpu:N and /cpu:N, with N from 0 to 2147483647");
  }
  return parsed;
}

std::string DeviceName::ToString() const {
  std::string name;
  if (job) name += "/job:" + *job;
  if (replica) name += "/replica:" + std::to_string(*replica);
  if (task) name += "/task:" + std::to_string(*task);
  if (type) name += "/device:" + *type + ":" + (id ? std::to_string(*id) : "*");
  return name;
}

}  // namespace mirrorfeed
