#include "cli/src/state_info.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "cli/src/json_values.h"

namespace mirrorfeed::cli {

using internal::Concat;
using internal::Printable;

std::string StateText(const Position& position) {
  const std::vector<Position::Info> parts = position.Inspect();
  std::string text = Concat("A saved state, before step ", position.step(),
                            " of epoch ", position.epoch(), ".\n");
  if (parts[0].worker < 0) {
    text += "It serves any number of workers and replicas.\n";
  } else if (parts.size() == 1) {
    text += Concat("It serves only worker ", parts[0].worker, ".\n");
  } else {
    text += Concat("It serves ", parts.size(),
                   " workers, which each have rows of their own.\n");
  }
  if (const std::vector<int64_t> taken = position.taken(); !taken.empty())
    text += Concat("Taken of each pipeline of the blend: ",
                   absl::StrJoin(taken, ", "), "\n");
  text += "It was saved with:\n";
  for (const auto& [subject, value] : parts[0].facts)
    text += Concat("  ", Printable(subject), ": ", Printable(value), "\n");
  return text;
}

std::string StateJson(const Position& position) {
  Json parts = Json::array();
  for (const Position::Info& part : position.Inspect()) {
    Json facts = Json::object();
    for (const auto& [subject, value] : part.facts) facts[subject] = value;
    parts.push_back({{"worker", part.worker < 0 ? Json() : Json(part.worker)},
                     {"taken", part.taken},
                     {"facts", facts}});
  }
  return JsonText({{"format", "state"},
                   {"epoch", position.epoch()},
                   {"step", position.step()},
                   {"taken", position.taken()},
                   {"parts", parts}});
}

}  // namespace mirrorfeed::cli
