// What a pipeline file can name: its sources, stages, functions and arrays. An
// entry is a name, the names of its arguments, and a lambda that takes them:
//
//   {"take", {"count"}, [](const Input& in, int64_t count) { ... }}
//
// The lambda's types say how each argument is read, and which may be left out.

#ifndef MIRRORFEED_CONFIG_SRC_CATALOG_H_
#define MIRRORFEED_CONFIG_SRC_CATALOG_H_

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "config/src/arguments.h"
#include "config/src/node.h"

namespace mirrorfeed::internal::config {

// The lambda is given `Context` before the arguments, and makes a `Result`.
template <typename Result, typename... Context>
class Entry {
 public:
  using Builder =
      std::function<absl::StatusOr<Result>(const Context&..., const Node&)>;

  template <typename Lambda>
  Entry(std::string name, std::vector<std::string> parameters, Lambda lambda)
      : name_(std::move(name)),
        parameters_(std::move(parameters)),
        build_(Bind(parameters_, +lambda)) {}

  // For one whose keys are not a fixed list, and so reads its node itself.
  Entry(std::string name, Builder build)
      : name_(std::move(name)), build_(std::move(build)) {}

  const std::string& name() const { return name_; }
  const std::vector<std::string>& parameters() const { return parameters_; }

  absl::StatusOr<Result> Build(const Context&... context,
                               const Node& arguments) const {
    return build_(context..., arguments);
  }

 private:
  template <typename Returned, typename... Types>
  static Builder Bind(const std::vector<std::string>& names,
                      Returned (*make)(const Context&..., Types...)) {
    return [names, make](const Context&... context,
                         const Node& node) -> absl::StatusOr<Result> {
      const auto read_and_make =
          [&](std::decay_t<Types>... values) -> absl::StatusOr<Result> {
        MF_RETURN_IF_ERROR(ReadArguments(node, names, values...));
        return node.At(absl::StatusOr<Result>(make(context..., values...)));
      };
      return read_and_make(std::decay_t<Types>()...);
    };
  }

  std::string name_;
  std::vector<std::string> parameters_;
  Builder build_;
};

template <typename AnyEntry>
std::vector<std::string> NamesOf(const std::vector<AnyEntry>& catalog) {
  std::vector<std::string> names;
  for (const AnyEntry& entry : catalog) names.push_back(entry.name());
  return names;
}

// Null if there is none.
template <typename AnyEntry>
const AnyEntry* Lookup(const std::vector<AnyEntry>& catalog,
                       std::string_view name) {
  for (const AnyEntry& entry : catalog) {
    if (entry.name() == name) return &entry;
  }
  return nullptr;
}

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_SRC_CATALOG_H_
