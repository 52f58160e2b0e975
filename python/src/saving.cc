// SaveCorpus, whose result _saving.py gives its public form.

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "mirrorfeed/save_corpus.h"
#include "python/src/blocking.h"
#include "python/src/module.h"

namespace mirrorfeed::python {
namespace {

// The members of a SavedCorpus, with those of `skipped` at the end.
using SavedTuple =
    std::tuple<bool, int64_t, int64_t, std::string, std::vector<int64_t>,
               int64_t, std::vector<nb::str>, int64_t, int64_t>;

SavedTuple SaveDataset(const Dataset& data, nb::handle prefix,
                       const std::optional<std::string>& dtype, bool overwrite,
                       int64_t workers, int64_t worker_index, bool shards,
                       std::string run, std::optional<int64_t> threads) {
  std::stop_source stop;
  SaveOptions options = {
      .overwrite = overwrite,
      .workers = workers,
      .worker_index = worker_index,
      .auto_shard = shards ? AutoShardPolicy::kAuto : AutoShardPolicy::kOff,
      .run = std::move(run),
      .threads = threads.value_or(kAuto),
      .stop = stop.get_token()};
  if (dtype) options.dtype = ValueOrRaise(ParseDType(*dtype));
  const SavedCorpus saved =
      RunInterruptibly([data, path = FromBytes(prefix),
                        options] { return SaveCorpus(data, path, options); },
                       [&stop] { stop.request_stop(); });
  std::vector<nb::str> errors;
  for (const absl::Status& error : saved.skipped.errors)
    errors.push_back(ToText(std::string(error.message())));
  return {saved.is_complete,
          saved.documents,
          saved.tokens,
          std::string(DTypeName(saved.dtype)),
          saved.missing_workers,
          saved.skipped.count,
          errors,
          saved.skipped.tokens,
          saved.skipped.documents};
}

}  // namespace

void BindSaving(nb::module_& module) {
  module.def("save_corpus", SaveDataset, "data"_a, "prefix"_a, "dtype"_a.none(),
             "overwrite"_a, "workers"_a, "worker_index"_a, "shards"_a, "run"_a,
             "threads"_a.none());
}

}  // namespace mirrorfeed::python
