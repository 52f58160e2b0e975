// What all of the command's JSON is written with.

#ifndef MIRRORFEED_CLI_JSON_VALUES_H_
#define MIRRORFEED_CLI_JSON_VALUES_H_

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "mirrorfeed/dtype.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed::cli {

using Json = nlohmann::ordered_json;

// On one line. A field's name need not be UTF-8.
inline std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline Json TypeJson(DType dtype, const Shape& shape) {
  return {{"dtype", DTypeName(dtype)},
          {"shape", std::vector<int64_t>(shape.begin(), shape.end())}};
}

}  // namespace mirrorfeed::cli

#endif  // MIRRORFEED_CLI_JSON_VALUES_H_
