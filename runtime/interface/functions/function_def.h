// What a Function is inside. Built-in functions and users' callables are the
// same thing: a way to turn a spec into a loop over many elements.

#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_FUNCTION_DEF_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_FUNCTION_DEF_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// `count` elements, one after another in each field, in aligned memory.
struct Call {
  int64_t count;
  std::span<const std::byte* const> in;
  Outputs out;
  Arena& arena;
  // For a stateful function: the elements that it has had before.
  int64_t position = 0;

  // Only with Binding::reports_progress. The function counts the elements that
  // it has completed, and returns early once `stop` is requested.
  struct Progress {
    const std::stop_token& stop;
    int64_t done = 0;
  };
  Progress* progress = nullptr;
};

struct Binding;
class ByteTable;
class FunctionRewrites;

// Checks the fields that a function is given. Their spec may have unknown
// dimensions; then only the result's `output` and traits are used. If it has
// none, an output that has one is written as a DynamicTensor.
using Binder = std::function<absl::StatusOr<Binding>(const ElementSpec& input)>;

// As Stage::CheckUse, for the fields of `input` that a function is bound to.
using UseCheck =
    std::function<absl::Status(const Node& input, const ElementSpec& given)>;

struct Binding {
  ElementSpec output;
  // Null if the bytes stay as they are.
  std::function<absl::Status(const Call&)> run = nullptr;
  // If `run` is just these operations on each value, which a GPU can do as
  // well.
  std::vector<OwnedOp> ops = {};
  // Null, or what `ops` make of each value of one byte.
  std::shared_ptr<const ByteTable> byte_table = nullptr;
  // Whether the same result comes from mapping each row of the element alone,
  // with `bind_rows` or, if that is null, with this same function.
  bool row_wise = false;
  Binder bind_rows = nullptr;
  // Errors further on name the argument, a path, as where the element is from.
  bool reads_file = false;
  // Where such a path starts.
  std::filesystem::path folder = {};
  // Whether `run` heeds Call::progress.
  bool reports_progress = false;
  // Whether `run` reads the dynamic tensors of unknown shapes itself. Any other
  // is bound again for each element whose shapes are new, which is slower.
  bool reads_dynamic = false;
  // By result: what rows that fill up a step must hold, if it is not zeros.
  std::map<std::string, PaddingValue> padding = {};
};

// What tells an element's random draws from any other's.
inline FieldSpec KeyField(size_t number = 0) {
  return {number == 0 ? "(random key)" : Concat("(random key ", number, ")"),
          DType::kInt64};
}

// As the name of a field.
inline constexpr std::string_view kAllFields = "*";

struct FunctionDef {
  size_t key_count() const {
    return seed ? std::max<size_t>(key_ordinals.size(), 1) : 0;
  }

  // The one field that it is given, if it is not given all.
  const std::optional<std::string>& FieldFor(
      const std::optional<std::string>& named, size_t fields) const {
    return named || fields == 1 ? named : usual_field;
  }

  // Saved states know the function by this and `constants`, so neither may ever
  // change. The test FunctionIds holds them.
  const std::string& id() const { return state_id.empty() ? name : state_id; }

  // For plans and errors, with its arguments.
  std::string name;
  // Never printed. Set it where `name` shows a seed, or has been reworded.
  std::string state_id = {};
  Binder bind;
  UseCheck check_use = nullptr;
  // It is bound to each field in turn, not to all together.
  bool per_field = false;
  bool pure = true;
  bool is_identity = false;
  // It only looks at its fields, and hands them on.
  bool is_check = false;
  // Its results have the range of its input's values.
  bool keeps_values = false;
  // It is for measurements, and would spoil a label.
  bool rescales = false;
  bool is_users = false;
  // See Workload.
  bool costly = false;
  // See Binding::reads_file.
  bool reads_files = false;
  // The field that it takes where there are several, and none is named.
  std::optional<std::string> usual_field = std::nullopt;
  // If its own arguments name the fields that it takes: those, in order.
  std::vector<std::string> fields = {};
  // Fields that it reads after the one that it is given, and after its keys.
  // Its results are that field and these, which all keep their places.
  std::vector<std::string> companions = {};
  // Its result holds classes, which must not be interpolated.
  bool makes_mask = false;
  std::optional<int64_t> drawn_seed = std::nullopt;
  // For one that takes a seed: the same function with another.
  std::function<Function(const Seed&)> reseeded = nullptr;
  // Those that its name leaves out, for fingerprints.
  std::string constants = {};
  // Its bindings are just operations on each value, or leave the bytes alone.
  bool maps_values = false;
  // For a random function: it reads KeyField() too, after its other fields.
  std::optional<int64_t> seed = std::nullopt;
  // If it does the work of random stages, it reads the keys that each would
  // have had; see Node::ordinal.
  std::vector<int> key_ordinals = {};
  // For one that has rewrites of its own.
  std::shared_ptr<const FunctionRewrites> rewrites = nullptr;
  // It turns [height, width, channels] into [channels, height, width].
  bool puts_channels_first = false;
  // The same function with only these results, if that spares it work.
  std::function<Function(const std::vector<std::string>&)> narrowed = nullptr;
  // See CallableOptions.
  std::function<std::string()> save = nullptr;
  std::function<absl::Status(std::string_view)> restore = nullptr;
};

inline Function MakeFunction(FunctionDef def) {
  return Function(std::make_shared<const FunctionDef>(std::move(def)));
}

// A pure built-in function, from what it does to one field. `def` has what else
// there is to say of it.
template <typename BindField>
Function PerField(std::string name, BindField bind, FunctionDef def = {}) {
  def.per_field = true;
  def.name = std::move(name);
  def.bind = [bind = std::move(bind)](
                 const ElementSpec& input) -> absl::StatusOr<Binding> {
    return bind(input[0]);
  };
  return MakeFunction(std::move(def));
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_FUNCTION_DEF_H_
