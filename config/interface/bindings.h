// The catalogue of pipeline files, for bindings to other languages. Whatever is
// added to the catalogue is then theirs too.

#ifndef MIRRORFEED_CONFIG_BINDINGS_H_
#define MIRRORFEED_CONFIG_BINDINGS_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "config/interface/node.h"
#include "mirrorfeed/pipeline_file.h"
#include "mirrorfeed/tables.h"

namespace mirrorfeed::internal::config {

// In place of the `pipeline` of an interleave or a flat_map.
struct InnerCallable {
  InnerPipeline make;
  std::optional<Dataset> example;
};

// The key of `call` is an entry's name, and its content the arguments.
absl::StatusOr<Dataset> BuildSource(const Node& call);
absl::StatusOr<Dataset> BuildStage(const Dataset& input, const Node& call);
absl::StatusOr<Function> BuildFunction(const Node& call);
absl::StatusOr<Array> BuildArray(const Node& call);

// The argument `columns` of a table; `node` may be null.
absl::StatusOr<Columns> ReadColumns(const Node& node);

// Each key of `settings` is one of the sections `strategy` and `options`.
absl::Status ApplySettings(const Node& settings, PipelineFile& file);

// A JSON object. "sources", "stages", "functions" and "arrays" are lists of
// entries, each with a "name", a "summary" and "parameters". One whose keys are
// the user's has a "schema" in place of those. "strategy_settings" and
// "feed_settings" are lists of parameters. A parameter has a "name", a "schema"
// as in PipelineFileSchema, and "required".
std::string DescribeCatalog();

}  // namespace mirrorfeed::internal::config

#endif  // MIRRORFEED_CONFIG_BINDINGS_H_
