// Reading nodes as C++ values. Each overload of Read is one type of argument,
// and has its like in forms.h.

#ifndef MIRRORFEED_CONFIG_ARGUMENTS_H_
#define MIRRORFEED_CONFIG_ARGUMENTS_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "config/interface/node.h"
#include "formats/interface/builder.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/feed.h"
#include "mirrorfeed/file_patterns.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {

// A whole number from `Least` on, or "auto".
template <int64_t Least>
struct AutoOr {
  int64_t value = kAuto;
};

// The entries of a mapping, in order.
template <typename T>
struct Named : std::vector<T> {};

struct RowRange {
  int64_t start = 0;
  std::optional<int64_t> stop;
};

// Lists such as [{after: 100, batch_size: 8}] and [{after: 100, weights: [1,
// 2]}].
struct SizeSchedule : std::map<int64_t, int64_t> {};
struct WeightsSchedule : std::map<int64_t, std::vector<double>> {};

// A size such as 4GiB, or "auto".
struct Bytes {
  std::optional<int64_t> if_given() const {
    return value != kAuto ? std::optional(value) : std::nullopt;
  }

  int64_t value = kAuto;
};

// [least, most], or one number, which stands for both.
struct NumberOrRange {
  std::array<double, 2> range = {};
  bool is_one_number = false;
};

// Some numbers, or "random".
struct NumbersOrRandom {
  std::vector<double> numbers;
  bool is_random = false;
};

// What its taker reads itself. It points into the file's tree.
struct Unread {
  const Node* node = nullptr;
};
struct PipelineNode : Unread {};
struct PipelineList : Unread {};
struct ArrayNode : Unread {};
// The name of a function.
struct FunctionNode : Unread {};
// A value, or nested lists of them.
struct ValuesNode : Unread {};
// One number, or a value for some fields.
struct PaddingNode : Unread {};

// By field, or one text for all as "*".
struct Shardings {
  std::map<std::string, std::string> by_field;
};

// Rotations and shears have no bicubic form.
enum class WarpInterpolation : uint8_t { kNearest, kBilinear };

// The names of an enum, in the order of its enumerators.
struct Choices {
  std::string_view kind;
  std::vector<std::string> names;
};
Choices ChoicesOf(AutoShardPolicy);
Choices ChoicesOf(BoxFormat);
Choices ChoicesOf(Compression);
Choices ChoicesOf(ContextSplit);
Choices ChoicesOf(Destination);
Choices ChoicesOf(ImageDecoder);
Choices ChoicesOf(ImageLayout);
Choices ChoicesOf(Interpolation);
Choices ChoicesOf(OnExhausted);
Choices ChoicesOf(Overlong);
Choices ChoicesOf(PackMethod);
Choices ChoicesOf(PaddingMode);
Choices ChoicesOf(Path);
Choices ChoicesOf(Remainder);
Choices ChoicesOf(WarpInterpolation);

template <typename T>
concept Choice = requires(T value) { ChoicesOf(value); };

// The position of the node's text among the names, in any case.
absl::StatusOr<size_t> Choose(const Node& node, const Choices& choices);

absl::Status Read(const Node& node, bool& out);
absl::Status Read(const Node& node, int64_t& out);
absl::Status Read(const Node& node, uint64_t& out);
absl::Status Read(const Node& node, double& out);
absl::Status Read(const Node& node, Number& out);
absl::Status Read(const Node& node, Bytes& out);
absl::Status Read(const Node& node, std::chrono::nanoseconds& out);
absl::Status Read(const Node& node, std::string& out);
// From the pipeline file's folder, or with "~" from the home folder. ${NAME} is
// a variable of the environment.
absl::Status Read(const Node& node, std::filesystem::path& out);
absl::Status Read(const Node& node, DType& out);
// Names or globs, from the same folders as a path.
absl::Status Read(const Node& node, Files& out);
absl::Status Read(const Node& node, Shape& out);
// A height and a width, or one number for both.
absl::Status Read(const Node& node, ImageSize& out);
// One number, [left and right, top and bottom], or [left, top, right, bottom].
absl::Status Read(const Node& node, Margins& out);
absl::Status Read(const Node& node, NumberOrRange& out);
absl::Status Read(const Node& node, NumbersOrRandom& out);
// The least and the most.
absl::Status Read(const Node& node, std::array<double, 2>& out);
absl::Status Read(const Node& node, std::vector<ReplicaFunction>& out);
absl::Status Read(const Node& node, RowRange& out);
absl::Status Read(const Node& node, SizeSchedule& out);
absl::Status Read(const Node& node, WeightsSchedule& out);
absl::Status Read(const Node& node, RecordLayout& out);
absl::Status Read(const Node& node, NamedLists& out);
absl::Status Read(const Node& node, ColumnList& out);
absl::Status Read(const Node& node, HeaderOrNames& out);
absl::Status Read(const Node& node, DataPath& out);
absl::Status Read(const Node& node, OptimizeOptions& out);
absl::Status Read(const Node& node, Shardings& out);
// These take their names from their keys.
absl::Status Read(const Node& node, FieldSpec& out);
absl::Status Read(const Node& node, Feature& out);

inline absl::Status Read(const Node& node, Unread& out) {
  out.node = &node;
  return absl::OkStatus();
}

template <Choice Enum>
absl::Status Read(const Node& node, Enum& out) {
  MF_ASSIGN_OR_RETURN(const size_t index, Choose(node, ChoicesOf(out)));
  out = static_cast<Enum>(index);
  return absl::OkStatus();
}

template <int64_t Least>
absl::Status Read(const Node& node, AutoOr<Least>& out) {
  if (node.text == "auto" ||
      (Read(node, out.value).ok() && out.value >= Least)) {
    return absl::OkStatus();
  }
  return node.MustBe(Concat("auto or a whole number of at least ", Least));
}

// One item needs no brackets.
template <typename T>
absl::Status Read(const Node& node, std::vector<T>& out) {
  if (!node.is_list()) return Read(node, out.emplace_back());
  for (const Node& item : node.children) {
    MF_RETURN_IF_ERROR(Read(item, out.emplace_back()));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status Read(const Node& node, std::map<std::string, T>& out) {
  if (!node.is_map()) return node.MustBe("a mapping");
  for (const Node& entry : node.children) {
    MF_RETURN_IF_ERROR(Read(entry, out[entry.key]));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status Read(const Node& node, Named<T>& out) {
  if (!node.is_map()) return node.MustBe("a mapping");
  for (const Node& entry : node.children) {
    MF_RETURN_IF_ERROR(Read(entry, out.emplace_back(T{.name = entry.key})));
  }
  return absl::OkStatus();
}

template <typename T>
absl::Status Read(const Node& node, std::optional<T>& out) {
  return node.is_null() ? absl::OkStatus() : Read(node, out.emplace());
}

// The pipeline file's folder. It is absolute, so that a path which passes
// through the data means the same to every stage.
std::filesystem::path FolderOf(const Node& node);

// The position of `name` among `names`, or an error with the nearest.
absl::StatusOr<size_t> IndexOf(const Node& node, std::string_view kind,
                               std::string_view name,
                               std::span<const std::string> names);

// For each of `names`, its entry in `node`, or null. A node that is no mapping
// stands for the first. A key that is not among the names is an error.
absl::StatusOr<std::vector<const Node*>> MatchArguments(
    const Node& node, std::span<const std::string> names);

template <typename T>
absl::Status ReadArgument(const Node& owner, std::string_view name,
                          const Node* given, T& out) {
  if (given != nullptr) return Read(*given, out);
  if constexpr (requires { out.has_value(); }) return absl::OkStatus();
  return owner.Mistake(owner.key.empty() ? "the file" : owner.key, " needs '",
                       name, "'");
}

// Reads an argument for each name. All are needed but a std::optional.
template <typename... Types>
absl::Status ReadArguments(const Node& node,
                           const std::vector<std::string>& names,
                           Types&... out) {
  MF_ASSIGN_OR_RETURN(const std::vector<const Node*> given,
                      MatchArguments(node, names));
  absl::Status status;
  [[maybe_unused]] size_t i = 0;
  ((status.Update(ReadArgument(node, names[i], given[i], out)), ++i), ...);
  return status;
}

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_ARGUMENTS_H_
