#ifndef MIRRORFEED_RUNTIME_GRAPH_STAGE_ID_H_
#define MIRRORFEED_RUNTIME_GRAPH_STAGE_ID_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/errors.h"

namespace mirrorfeed::internal {

// A stage as saved states and other workers know it: its kind, and the
// arguments that decide its results. These are stored, so unlike the text that
// `explain` prints they must never change. A path is never among them.
struct StageId {
  struct Argument {
    template <typename Value>
    Argument(std::string name, const Value& value)
        : name(std::move(name)), value(Concat(value)) {}

    bool operator==(const Argument&) const = default;

    // A list has one for each of its items.
    std::string name;
    std::string value;
  };

  bool operator==(const StageId&) const = default;

  std::string kind;
  std::vector<Argument> arguments = {};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_STAGE_ID_H_
