#ifndef MIRRORFEED_RUNTIME_GRAPH_STAGE_ID_H_
#define MIRRORFEED_RUNTIME_GRAPH_STAGE_ID_H_

#include <charconv>
#include <cstddef>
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

  // The values of the arguments of that name, as numbers. An argument may have
  // several, between commas. One that is no number is 0.
  template <typename T>
  std::vector<T> NumbersOf(std::string_view name) const {
    std::vector<T> numbers;
    for (const Argument& argument : arguments) {
      if (argument.name != name) continue;
      const std::string& text = argument.value;
      for (size_t at = 0; at < text.size();
           at = text.find_first_not_of(", ", text.find(',', at))) {
        std::from_chars(text.data() + at, text.data() + text.size(),
                        numbers.emplace_back());
      }
    }
    return numbers;
  }

  std::string kind;
  std::vector<Argument> arguments = {};
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_STAGE_ID_H_
