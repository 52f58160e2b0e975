// How a format declares what pipeline files can name, without depending on
// config/. A Builder is a name, a summary for users, the names of its
// arguments, and a lambda:
//
//   {"idx", "An array in …", {"idx", "mmap"},
//    [](const path& file, optional<bool> mmap) { ... }}
//
// The lambda's types say how each argument is read, and a std::optional may be
// left out. The loader, its errors, the JSON Schema and the Python function
// follow from that.

#ifndef MIRRORFEED_FORMATS_BUILDER_H_
#define MIRRORFEED_FORMATS_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/file_patterns.h"
#include "mirrorfeed/megatron.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed::internal {

// Fields with a dtype and a shape, in order: a list of mappings with one field
// each, or one mapping.
struct RecordLayout : std::vector<FieldSpec> {};

// A mapping of names to a string or a list of them, in order.
struct NamedLists
    : std::vector<std::pair<std::string, std::vector<std::string>>> {};

// A list of names, or a mapping of each field to a dtype or to a Column's
// other members.
struct ColumnList : Columns {};

// Whether files have a header, or the names of their columns.
struct HeaderOrNames {
  std::variant<bool, std::vector<std::string>> value;
};

// The types that an argument may have. config/ has a Read and a FormOf for
// each. A path or Files starts at the pipeline file's folder.
using ArgumentValue =
    std::variant<bool, int64_t, double, std::string, std::vector<int64_t>,
                 std::vector<double>, std::vector<std::string>, DType, Shape,
                 std::filesystem::path, Files, Compression, RecordLayout,
                 NamedLists, ColumnList, HeaderOrNames, DataPath>;

// Those that a pipeline file gives, by name.
using ArgumentValues = std::map<std::string, ArgumentValue>;

struct ArgumentSpec {
  std::string name;
  // A default-constructed value of its type.
  ArgumentValue type;
  bool is_required = true;
};

// An argument that is passed to a lambda as a `T`.
template <typename T>
struct Argument {
  static ArgumentSpec Spec(std::string name) {
    return {std::move(name), ArgumentValue(std::in_place_type<T>)};
  }
  static T Get(const ArgumentValues& values, const std::string& name) {
    return std::get<T>(values.at(name));
  }
};

template <typename T>
struct Argument<std::optional<T>> {
  static ArgumentSpec Spec(std::string name) {
    return {std::move(name), ArgumentValue(std::in_place_type<T>), false};
  }
  static std::optional<T> Get(const ArgumentValues& values,
                              const std::string& name) {
    if (!values.contains(name)) return std::nullopt;
    return Argument<T>::Get(values, name);
  }
};

// The arguments that are passed as `Types`, with a name for each.
template <typename... Types>
class ArgumentList {
 public:
  explicit ArgumentList(std::vector<std::string> names)
      : names_(std::move(names)) {}

  std::vector<ArgumentSpec> specs() const {
    [[maybe_unused]] size_t i = 0;
    return {Argument<std::decay_t<Types>>::Spec(names_.at(i++))...};
  }

  // Calls `function` with `leading`, and then these arguments.
  template <typename Function, typename... Leading>
  auto Call(Function function, const ArgumentValues& values,
            const Leading&... leading) const {
    return [&]<size_t... kAll>(std::index_sequence<kAll...>) {
      return function(leading..., Argument<std::decay_t<Types>>::Get(
                                      values, names_[kAll])...);
    }(std::index_sequence_for<Types...>());
  }

 private:
  std::vector<std::string> names_;
};

template <typename Result>
struct Builder {
  Builder(std::string name, std::string summary)
      : name(std::move(name)), summary(std::move(summary)) {}

  // `lambda` captures nothing, and returns a `Result` or a StatusOr of one.
  template <typename Lambda>
  Builder(std::string name, std::string summary, std::vector<std::string> names,
          Lambda lambda)
      : Builder(std::move(name), std::move(summary)) {
    [&]<typename Returned, typename... Types>(Returned (*make)(Types...)) {
      const ArgumentList<Types...> list(std::move(names));
      arguments = list.specs();
      build = [list, make](const ArgumentValues& values) {
        return absl::StatusOr<Result>(list.Call(make, values));
      };
    }(+lambda);
  }

  std::string name;
  std::string summary;
  // The first may be given bare, as in `tfrecord: PATH`.
  std::vector<ArgumentSpec> arguments;
  std::function<absl::StatusOr<Result>(const ArgumentValues&)> build;
};

// The first item of a pipeline.
using SourceBuilder = Builder<Dataset>;
// An array for from_tensor_slices, such as {npy: PATH}. Its first argument has
// its own name.
using ArrayBuilder = Builder<Array>;

// Applies the argument `mmap`.
inline Files WithMmap(Files files, std::optional<bool> mmap) {
  files.mmap = mmap.value_or(true);
  return files;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_BUILDER_H_
