#include "cli/src/json.h"

#include <cmath>
#include <complex>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"
#include "base/src/errors.h"
#include "cli/src/inspect.h"
#include "cli/src/job.h"
#include "cli/src/profile_json.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/files/compression_names.h"
#include "sharding/src/names.h"
#include "strategy/src/built_with.h"

namespace mirrorfeed::cli {
namespace {

using Json = nlohmann::ordered_json;

// A field's name need not be UTF-8.
std::string Print(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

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

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json TypeJson(DType dtype, const Shape& shape) {
  return {{"dtype", DTypeName(dtype)},
          {"shape", std::vector<int64_t>(shape.begin(), shape.end())}};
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

Json SpecJson(const ElementSpec& spec) {
  Json fields = Json::object();
  for (const FieldSpec& field : spec)
    fields[field.name] = TypeJson(field.dtype, field.shape);
  return fields;
}

Json StagesJson(const std::vector<Plan::Stage>& stages) {
  Json list = Json::array();
  for (const Plan::Stage& stage : stages) {
    list.push_back({{"name", stage.name},
                    {"arguments", stage.arguments},
                    {"cardinality", stage.cardinality},
                    {"element", SpecJson(stage.element)}});
    for (const auto& branch : stage.branches)
      list.back()["branches"].push_back(StagesJson(branch));
  }
  return list;
}

Json Names(const std::vector<Plan::Stage>& stages) {
  Json names = Json::array();
  for (const Plan::Stage& stage : stages) names.push_back(stage.name);
  return names;
}

Json DrawnSeedsJson(const Plan& plan) {
  Json seeds = Json::array();
  for (const auto& [stage, seed] : DrawnSeeds(plan.original))
    seeds.push_back({{"stage", stage}, {"seed", seed}});
  return seeds;
}

Json SkippedJson(const Skipped& skipped) {
  Json errors = Json::array();
  for (const absl::Status& error : skipped.errors)
    errors.push_back(std::string(error.message()));
  return {{"count", skipped.count}, {"errors", errors}};
}

Json ReplicasJson(const Plan& plan) {
  Json replicas = Json::array();
  for (const Plan::Share& share : plan.replicas) {
    replicas.push_back(
        {{"device", share.device}, {"rows", OrNull(share.rows)}});
    for (const Plan::Core& core : share.cores)
      replicas.back()["cores"].push_back(
          {{"device", core.device}, {"tiles", core.tiles}});
  }
  return replicas;
}

Json ReportJson(const Report& report) {
  const auto& [totals, plan, interrupted, profile] = report;
  Json json = {{"steps", totals.steps},
               {"rows", totals.rows},
               {"bytes", totals.bytes},
               {"seconds", totals.seconds},
               {"wait_seconds", totals.wait_seconds},
               {"rows_per_second", totals.rows_per_second()},
               {"bytes_per_second", totals.bytes_per_second()},
               {"interrupted", interrupted},
               {"drawn_seeds", DrawnSeedsJson(plan)},
               {"skipped", SkippedJson(totals.skipped)},
               {"threads", plan.threads},
               {"replicas", ReplicasJson(plan)},
               {"workers", plan.sharding.workers},
               {"worker_index", plan.sharding.worker_index}};
  if (profile) json["profile"] = ProfileJson(*profile);
  return json;
}

Json DeviceJson(const DeviceInfo& device) {
  return {{"name", device.name},
          {"model", device.model},
          {"memory_bytes", device.memory_bytes}};
}

Json GpuJson(const Topology::Gpu& gpu) {
  Json device = DeviceJson(gpu.info);
  device["bus_id"] = gpu.bus_id;
  device["numa_node"] = OrNull(gpu.numa_node);
  device["link"] = nullptr;
  if (gpu.link) {
    device["link"] = {{"gigatransfers", gpu.link->gigatransfers},
                      {"lanes", gpu.link->lanes},
                      {"bytes_per_second", gpu.link->bytes_per_second()}};
  }
  return device;
}

Json TopologyJson(const Topology& topology) {
  Json nodes = Json::array();
  for (const auto& [id, cpus, memory_bytes] : topology.numa_nodes)
    nodes.push_back(
        {{"id", id}, {"cpus", cpus}, {"memory_bytes", memory_bytes}});
  return {{"cpus", topology.cpus},
          {"allowed_cpus", topology.allowed_cpus},
          {"cores", topology.cores},
          {"numa_nodes", nodes},
          {"cgroup_cpus", OrNull(topology.cgroup_cpus)},
          {"cgroup_memory_bytes", OrNull(topology.cgroup_memory_bytes)},
          {"locked_memory_bytes", OrNull(topology.locked_memory_bytes)},
          {"huge_pages", topology.huge_pages}};
}

}  // namespace

absl::StatusOr<std::string> StepJson(const Step& step, const Plan& plan,
                                     Remainder remainder) {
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
    if (remainder == Remainder::kPad)
      line["valid_rows"].push_back(step.replica(index).rows());
  }
  return Print(line);
}

std::string RunJson(const Report& report) { return Print(ReportJson(report)); }

std::string SweepJson(std::span<const Report> reports) {
  Json runs = Json::array();
  for (const Report& report : reports) runs.push_back(ReportJson(report));
  return Print({{"sweep", std::move(runs)}});
}

std::string PlanJson(const Plan& plan) {
  Json paths = Json::object();
  for (const Plan::Route& route : plan.routes) {
    paths[route.field] = {{"path", internal::Concat(route.path)},
                          {"reason", route.reason},
                          {"sharding", route.sharding}};
  }
  return Print(
      {{"original", Names(plan.original)},
       {"optimized", Names(plan.optimized)},
       {"rewrites", plan.rewrites},
       {"sharding",
        {{"workers", plan.sharding.workers},
         {"worker_index", plan.sharding.worker_index},
         {"policy", internal::AutoShardPolicyName(plan.sharding.policy)},
         {"reason", plan.sharding.reason},
         {"shared_work", plan.sharding.shared_work}}},
       {"warnings", plan.warnings},
       {"stages", StagesJson(plan.optimized)},
       {"replicas", ReplicasJson(plan)},
       {"paths", paths},
       {"threads", plan.threads},
       {"slots", plan.slots},
       {"steps_per_slot", plan.steps_per_slot},
       {"host_bytes", plan.host_bytes},
       {"pinned_bytes", plan.pinned_bytes},
       {"device_bytes", plan.device_bytes},
       {"stage_bytes", plan.stage_bytes},
       {"memory_depends_on_data", plan.memory_depends_on_data},
       {"memory_budget", plan.memory_budget}});
}

std::string SurveyJson(const std::string& path,
                       const internal::Survey& survey) {
  return Print({{"format", FormatName(survey)},
                {"compression", internal::CompressionName(survey.compression)},
                {"rows", survey.rows},
                {"fields", SpecJson(survey.fields)},
                {"other_arrays", SpecJson(survey.other_arrays)},
                {"pipeline", StarterPipeline(path, survey)}});
}

std::string MachineJson(const Machine& machine) {
  Json devices = Json::array({DeviceJson(machine.host)});
  for (const Topology::Gpu& gpu : machine.topology.gpus)
    devices.push_back(GpuJson(gpu));
  return Print(
      {{"devices", devices},
       {"features",
        {{"cuda", internal::kBuiltWithCuda}, {"mpi", internal::kBuiltWithMpi}}},
       {"threads", machine.threads},
       {"topology", TopologyJson(machine.topology)},
       {"limits", LimitsOf(machine.topology)}});
}

}  // namespace mirrorfeed::cli
