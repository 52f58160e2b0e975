#include "formats/src/common/keyed_arrays.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "base/interface/errors.h"
#include "io/interface/find_files.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kNumberGlob = "[0-9]*";

// The glob for `key` and its like, whose names differ from `digit` to the next
// slash. Only numbers count, since groups such as `train` and `test` must not
// be joined unasked.
std::string GlobOfNumberedKey(const std::string& key, size_t digit) {
  const size_t end = std::min(key.find('/', digit), key.size());
  return Concat(EscapeGlob(key.substr(0, digit)), kNumberGlob,
                EscapeGlob(key.substr(end)));
}

struct KeyFamily {
  std::string glob;
  std::vector<std::string> keys;
};

// In the order of their first keys. One that is alone has no glob.
std::vector<KeyFamily> FamiliesOfKeys(std::span<const std::string> keys) {
  // A few arrays such as u1 and u2 are more likely fields than trajectories.
  constexpr size_t kMinNumberedArrays = 16;
  std::vector<std::vector<std::string>> globs(keys.size());
  std::map<std::string, size_t> counts;
  for (size_t i = 0; i < keys.size(); ++i) {
    for (size_t at = 0;
         (at = keys[i].find_first_of("0123456789", at)) != std::string::npos;
         at = keys[i].find('/', at)) {
      globs[i].push_back(GlobOfNumberedKey(keys[i], at));
      ++counts[globs[i].back()];
    }
  }
  std::vector<KeyFamily> families;
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto glob =
        std::ranges::find_if(globs[i], [&](const std::string& each) {
          return counts[each] >=
                 (each.ends_with(kNumberGlob) ? kMinNumberedArrays : 2);
        });
    if (glob == globs[i].end()) {
      families.push_back({"", {keys[i]}});
      continue;
    }
    const auto [place, is_new] = places.try_emplace(*glob, families.size());
    if (is_new) families.push_back({*glob});
    families[place->second].keys.push_back(keys[i]);
  }
  return families;
}

// What follows a glob's numbered group, or else the whole key.
std::string ShortNameOfKey(const std::string& key) {
  const size_t at = key.find(Concat(kNumberGlob, "/"));
  return at == std::string::npos ? key
                                 : key.substr(at + kNumberGlob.size() + 1);
}

}  // namespace

bool MayBeKeyGlob(const std::string& key) {
  return key.find_first_of("*?[") != std::string::npos;
}

bool MatchesKeyGlob(const std::string& glob, const std::string& key) {
  return fnmatch(glob.c_str(), key.c_str(), FNM_PATHNAME) == 0;
}

std::string ListOfKeys(std::span<const std::string> keys) {
  constexpr size_t kMaxShown = 30;
  if (keys.empty()) return "it holds no array";
  std::string text = "it holds ";
  for (size_t i = 0; i < std::min(keys.size(), kMaxShown); ++i)
    text += Concat(i > 0 ? ", '" : "'", Printable(keys[i]), "'");
  return keys.size() > kMaxShown ? text + " and more" : text;
}

absl::StatusOr<FileInfo> InspectKeyedArrays(
    std::span<const std::string> keys,
    absl::FunctionRef<absl::StatusOr<Array>(const std::string&)> read) {
  FileInfo info;
  ElementSpec arrays;
  absl::Status refusal;
  const auto describe =
      [&](const std::string& key) -> absl::StatusOr<FieldSpec> {
    MF_ASSIGN_OR_RETURN(const Array array, read(key));
    MF_ASSIGN_OR_RETURN(const auto def, array.def());
    return FieldSpec{key, def->dtype, def->row_shape.Stacked(def->size())};
  };
  const auto add = [&](const absl::StatusOr<FieldSpec>& array,
                       const std::string& key) {
    const absl::Status& status = array.status();
    if (IsStorageFailure(status)) return status;
    if (status.ok()) {
      arrays.push_back(*array);
    } else {
      // One array that cannot be read should not hide the others.
      (absl::IsDataLoss(status) ? info.damage : refusal).Update(status);
      info.refused_columns.push_back(
          Concat("'", Printable(key), "': ", status.message()));
    }
    return absl::OkStatus();
  };
  for (const auto& [glob, members] : FamiliesOfKeys(keys)) {
    if (!glob.empty()) {
      const absl::StatusOr<FieldSpec> joined = describe(glob);
      // Groups that are not alike are listed one by one.
      if (joined.ok() || IsStorageFailure(joined.status()) ||
          std::ranges::none_of(members, [&](const std::string& key) {
            return describe(key).ok();
          })) {
        MF_RETURN_IF_ERROR(add(joined, glob));
        continue;
      }
    }
    for (const std::string& key : members)
      MF_RETURN_IF_ERROR(add(describe(key), key));
  }
  if (keys.size() >= kMaxListedKeys) {
    info.refused_columns.push_back(Concat("any array after the first ",
                                          kMaxListedKeys,
                                          " that no glob above matches"));
  }
  if (arrays.empty()) {
    MF_RETURN_IF_ERROR(info.damage);
    MF_RETURN_IF_ERROR(refusal);
    return info;
  }
  info.rows = std::ranges::max(arrays, {}, [](const FieldSpec& array) {
                return array.shape.value_count();
              }).shape[0];
  for (const auto& [key, dtype, shape] : arrays) {
    if (shape[0] == info.rows) {
      info.fields.push_back({key, dtype, shape.Row()});
    } else {
      info.other_arrays.push_back({key, dtype, shape});
    }
  }
  return info;
}

StarterItems KeyedArraysStarter(const StarterInput& input) {
  std::string source = "from_tensor_slices:";
  std::multiset<std::string> names;
  for (const FieldSpec& field : input.info.fields)
    names.insert(ShortNameOfKey(field.name));
  for (const FieldSpec& field : input.info.fields) {
    const std::string name = ShortNameOfKey(field.name);
    source += Concat("\n      ",
                     input.quote(names.count(name) == 1 ? name : field.name),
                     ": {", input.info.format, ": ", input.path,
                     ", key: ", input.quote(field.name), "}");
  }
  return {source, kStarterChunkShuffle};
}

}  // namespace mirrorfeed::internal
