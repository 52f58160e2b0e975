// Datasets, and all else that is built from the catalogue.

#include <any>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/interface/bindings.h"
#include "mirrorfeed/indexes.h"
#include "mirrorfeed/status_macros.h"
#include "python/src/blocking.h"
#include "python/src/callback.h"
#include "python/src/elements.h"
#include "python/src/module.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::python {
namespace {

namespace config = internal::config;

template <typename... Types>
std::any ObjectOf(nb::handle value) {
  std::any object;
  ((nb::isinstance<Types>(value) && (object = nb::cast<Types>(value), true)) ||
   ...);
  return object;
}

template <auto kBuild>
auto BuildFromCall(const std::string& name, nb::handle arguments) {
  return RunInterruptibly(
      [call = ToNode(arguments, name)] { return kBuild(call); });
}

Dataset AddStage(const Dataset& input, const std::string& name,
                 nb::handle arguments) {
  return RunInterruptibly([input, call = ToNode(arguments, name)] {
    return config::BuildStage(input, call);
  });
}

// The same kinds of elements, but the first come at once, and are the same in
// every process.
Dataset ForSpecInference(const Dataset& data) {
  using internal::NodePtr;
  return Dataset(ValueOrRaise(internal::BottomUp(
      *data.node(), [](const NodePtr& node) -> absl::StatusOr<NodePtr> {
        const bool fills_buffer = node->traits().shuffling &&
                                  node->inputs().size() == 1 &&
                                  !node->properties().random_access;
        if (fills_buffer || node->is(internal::StageKind::kShardHint))
          return node->inputs()[0];
        if (!node->stage()->drawn_seed()) return node;
        return node->With(node->stage()->WithDrawnSeed(0), node->inputs());
      })));
}

FunctionFactory FactoryOf(const Callback& callback) {
  return [callback](const FunctionUse& use) -> absl::StatusOr<Function> {
    std::optional<Function> made;
    MF_RETURN_IF_ERROR(callback.Run([&](nb::handle object) {
      made = nb::cast<Function>(CallMethod(object, "make", nb::cast(use.input),
                                           nb::cast(use.field),
                                           nb::bool_(use.is_predicate)));
      return absl::OkStatus();
    }));
    return *made;  // NOLINT(bugprone-unchecked-optional-access)
  };
}

PipelineFile Load(const nb::bytes& path, std::vector<std::string> overrides,
                  const std::map<std::string, nb::object>& functions) {
  LoadOptions options = {.overrides = std::move(overrides)};
  for (const auto& [name, factory] : functions)
    options.function_factories[name] = FactoryOf(Callback(factory));
  return RunInterruptibly([path = FromBytes(path), options] {
    return LoadPipelineFile(path, options);
  });
}

PipelineFile WithSettings(PipelineFile file, nb::handle settings) {
  ValueOrRaise(config::ApplySettings(ToNode(settings, "settings"), file));
  return file;
}

}  // namespace

config::Node ToNode(nb::handle value, const std::string& key,
                    const config::Place& place) {
  using Kind = config::Node::Kind;
  config::Node node = {.place = place, .key = key};
  if (nb::isinstance<nb::bytes>(value)) {
    node.kind = Kind::kScalar;
    node.text = FromBytes(value);
  } else if (nb::isinstance<nb::list>(value)) {
    node.kind = Kind::kList;
    for (const nb::handle item : value)
      node.children.push_back(ToNode(item, key, place));
  } else if (nb::isinstance<nb::dict>(value)) {
    node.kind = Kind::kMap;
    for (const auto [name, item] : nb::borrow<nb::dict>(value))
      node.children.push_back(ToNode(item, nb::cast<std::string>(name), place));
  } else if (!value.is_none()) {
    node.kind = Kind::kObject;
    node.object =
        ObjectOf<Dataset, Array, Function, config::InnerCallable>(value);
  }
  return node;
}

void BindDatasets(nb::module_& module) {
  nb::class_<Function>(module, "Function",
                       "A built-in function, from mirrorfeed.fn.")
      .def("__repr__", [](const Function& function) {
        return ToText(internal::Concat("<mirrorfeed.Function ",
                                       function.def()->name, ">"));
      });

  nb::class_<Dataset>(module, "Dataset")
      .def_prop_ro(
          "spec",
          [](const Dataset& data) { return ToTuples(data.element_spec()); })
      .def_prop_ro("spec_text",
                   [](const Dataset& data) {
                     return ToText(internal::Concat(data.element_spec()));
                   })
      .def_prop_ro("text_fields",
                   [](const Dataset& data) {
                     std::vector<nb::str> names;
                     const auto* const source = (*data.node())->source();
                     if (source == nullptr) return names;
                     for (const std::string& name : source->text_fields())
                       names.push_back(ToText(name));
                     return names;
                   })
      .def_prop_ro("cardinality", &Dataset::cardinality)
      .def_prop_ro("is_batched",
                   [](const Dataset& data) {
                     return (*data.node())->properties().is_batch;
                   })
      .def("build_indexes",
           [](const Dataset& data) {
             return RunInterruptibly([data] { return BuildIndexes(data); })
                 .records;
           })
      .def("for_spec_inference", ForSpecInference)
      .def("add_stage", AddStage, "name"_a, "arguments"_a.none());

  // Without a file, it has just the settings.
  nb::class_<PipelineFile>(module, "PipelineFile")
      .def("__init__",
           [](PipelineFile* file) { new (file) PipelineFile{Range(0)}; })
      .def_prop_ro("data", [](const PipelineFile& file) { return file.data; })
      .def_prop_ro(
          "devices",
          [](const PipelineFile& file) { return file.strategy.devices; })
      .def_prop_ro(
          "steps_per_epoch",
          [](const PipelineFile& file) { return file.feed.steps_per_epoch; })
      .def_prop_ro("pads",
                   [](const PipelineFile& file) {
                     return file.feed.remainder == Remainder::kPad;
                   })
      .def("with_settings", WithSettings, "settings"_a)
      .def("with_host_fields",
           [](PipelineFile file, const std::vector<std::string>& fields) {
             for (const std::string& field : fields)
               file.feed.destinations[field] = Destination::kHost;
             return file;
           });

  module.def("load", Load, "path"_a, "overrides"_a, "functions"_a);
  module.def("describe_catalog", config::DescribeCatalog);
  module.def("build_source", BuildFromCall<config::BuildSource>, "name"_a,
             "arguments"_a.none());
  module.def("build_function", BuildFromCall<config::BuildFunction>, "name"_a,
             "arguments"_a.none());
  module.def("build_array", BuildFromCall<config::BuildArray>, "name"_a,
             "arguments"_a.none());
}

}  // namespace mirrorfeed::python
