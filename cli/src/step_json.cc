#include "cli/src/step_json.h"

#include <cmath>
#include <complex>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "cli/src/json_values.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::cli {
namespace {

template <typename T>
void Append(T value, Json& data) {
  data.push_back(value);
}

void Append(double value, Json& data) {
  if (std::isfinite(value)) {
    data.push_back(value);
  } else {
    data.push_back(std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
  }
}

void Append(std::complex<double> value, Json& data) {
  Append(value.real(), data);
  Append(value.imag(), data);
}

void Append(std::string_view text, Json& data) {
  data.push_back(absl::CEscape({text.data(), text.size()}));
}

// `Wide` holds every value of the tensor's dtype exactly.
template <typename Wide>
absl::StatusOr<Json> ValuesAs(Tensor tensor) {
  if (tensor.dtype() != DTypeOf<Wide>()) {
    MF_ASSIGN_OR_RETURN(tensor, tensor.Cast(DTypeOf<Wide>()));
  }
  Json data = Json::array();
  for (const Wide& value : tensor.values<Wide>()) Append(value, data);
  return data;
}

absl::StatusOr<Json> Values(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::kBool:
      return ValuesAs<bool>(tensor);
    case DType::kUInt64:
      return ValuesAs<uint64_t>(tensor);
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kFloat32:
    case DType::kFloat64:
      return ValuesAs<double>(tensor);
    case DType::kComplex64:
    case DType::kComplex128:
      return ValuesAs<std::complex<double>>(tensor);
    case DType::kString:
      return ValuesAs<std::string_view>(tensor);
    default:
      return ValuesAs<int64_t>(tensor);
  }
}

absl::StatusOr<Json> ElementJson(const Replica& core, const Plan& plan) {
  Json element = Json::object();
  for (const Plan::Route& route : plan.routes) {
    MF_ASSIGN_OR_RETURN(const std::optional<Tile> tile,
                        core.TileOf(route.field));
    if (!tile) continue;
    MF_ASSIGN_OR_RETURN(const Tensor tensor, core.Read(route.field));
    element[route.field] = TypeJson(tensor.dtype(), tensor.shape());
    MF_ASSIGN_OR_RETURN(element[route.field]["data"], Values(tensor));
  }
  return element;
}

}  // namespace

absl::StatusOr<std::string> StepJson(const Step& step, const Plan& plan,
                                     const FeedOptions& options) {
  Json line = {{"epoch", step.epoch()}, {"step", step.index()}};
  if (plan.sharding.is_cluster) {
    line["worker"] = plan.sharding.worker_index;
    line["global_rows"] = step.global_rows();
  }
  for (int index = 0; index < step.replicas(); ++index) {
    Json cores = Json::array();
    for (int core = 0; core < step.cores_per_replica(); ++core) {
      MF_ASSIGN_OR_RETURN(Json element,
                          ElementJson(step.replica(index, core), plan));
      cores.push_back(std::move(element));
    }
    line["replicas"].push_back(
        std::move(step.cores_per_replica() > 1 ? cores : cores[0]));
    if (options.row_sources)
      line["sources"].push_back(step.replica(index).sources());
    if (options.remainder == Remainder::kPad)
      line["valid_rows"].push_back(step.replica(index).rows());
    if (step.has_cu_seqlens())
      line["max_seqlen"].push_back(step.replica(index).max_seqlen());
    if (step.has_loss_tokens())
      line["loss_tokens"].push_back(step.replica(index).loss_tokens());
  }
  if (step.has_loss_tokens() && step.has_global_rows())
    line["global_loss_tokens"] = step.global_loss_tokens();
  return JsonText(line);
}

}  // namespace mirrorfeed::cli
