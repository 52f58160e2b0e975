// Arguments that change as a run goes on.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "config/src/arguments.h"
#include "config/src/forms.h"

namespace mirrorfeed::internal::config {
namespace {

template <typename T>
absl::Status ReadSchedule(const Node& node, const std::string& name,
                          std::map<int64_t, T>& out) {
  if (!node.is_list())
    return node.MustBe(Concat("a list of {after: COUNT, ", name, ": ...}"));
  for (const Node& item : node.children) {
    int64_t after = 0;
    T value = {};
    MF_RETURN_IF_ERROR(ReadArguments(item, {"after", name}, after, value));
    if (after <= (out.empty() ? 0 : out.rbegin()->first))
      return item.Mistake(
          "`after` must be positive, and rise from each entry "
          "of a schedule to the next");
    out[after] = std::move(value);
  }
  return absl::OkStatus();
}

template <typename T>
Form ScheduleForm(std::string name) {
  return ListOf(MappingWith(std::array{Parameter::Of<int64_t>("after"),
                                       Parameter::Of<T>(std::move(name))}));
}

}  // namespace

absl::Status Read(const Node& node, SizeSchedule& out) {
  return ReadSchedule(node, "batch_size", out);
}

absl::Status Read(const Node& node, WeightsSchedule& out) {
  return ReadSchedule(node, "weights", out);
}

Form FormOf(As<SizeSchedule> /*type*/) {
  return ScheduleForm<int64_t>("batch_size");
}

Form FormOf(As<WeightsSchedule> /*type*/) {
  return ScheduleForm<std::vector<double>>("weights");
}

}  // namespace mirrorfeed::internal::config
