// TFRecord files, which usually hold Examples.

#include "formats/interface/format.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "formats/src/common/inspect_helpers.h"
#include "formats/src/common/record_source.h"
#include "formats/src/tfrecord/example.h"
#include "formats/src/tfrecord/tfrecord.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed {

Dataset TFRecord(const Files& files, const RecordOptions& options) {
  return internal::RecordSource("Tfrecord", files,
                                internal::MakeTFRecordParser(), options);
}

namespace internal {
namespace {

// The features of some Examples. One that differs between them is a list.
class FeatureCensus {
 public:
  void Add(std::string_view example) try {
    std::map<std::string_view, std::string_view> features;
    ForEachFeature(example,
                   [&](std::string_view key, std::string_view feature) {
                     features[key] = feature;
                   });
    for (const auto& [key, feature] : features) {
      const std::optional<DType> dtype = DTypeOfFeature(feature);
      if (!dtype) continue;
      const int64_t count = ReadFeature(feature, *dtype, nullptr, 0);
      Seen& seen = seen_.try_emplace(std::string(key), Seen{*dtype, count})
                       .first->second;
      if (seen.count == count) ++seen.times;
    }
    ForEachFeatureList(
        example, [&](std::string_view key, std::string_view list) {
          if (features.contains(key)) return;
          ForEachStep(list, [&](std::string_view feature) {
            const std::optional<DType> dtype = DTypeOfFeature(feature);
            if (!dtype) return;
            const int64_t count = ReadFeature(feature, *dtype, nullptr, 0);
            seen_.try_emplace(std::string(key),
                              Seen{*dtype, count, 0, /*is_sequence=*/true});
          });
        });
    ++examples_;
  } catch (const protozero::exception&) {
    are_examples_ = false;
  }

  ElementSpec fields() const {
    ElementSpec spec;
    if (!are_examples_) return spec;
    for (const auto& [name, seen] : seen_) {
      spec.push_back({name,
                      seen.dtype,
                      {seen.times == examples_ ? seen.count : kUnknownDim}});
      if (spec.back().shape[0] == 1) spec.back().shape.clear();
      if (seen.is_sequence && seen.count > 1)
        spec.back().shape.push_back(seen.count);
    }
    return spec;
  }

 private:
  struct Seen {
    DType dtype;
    int64_t count;
    int64_t times = 0;  // With that count.
    // A feature list of a SequenceExample, whose steps have `count` values.
    bool is_sequence = false;
  };

  std::map<std::string, Seen> seen_;
  int64_t examples_ = 0;
  bool are_examples_ = true;
};

absl::StatusOr<FileInfo> InspectTFRecord(const InspectedFile& file) {
  FeatureCensus census;
  const auto add = [&census](std::string_view record) { census.Add(record); };
  MF_ASSIGN_OR_RETURN(FileInfo info,
                      InspectRecords(file, MakeTFRecordParser(), add));
  info.fields = census.fields();
  return info;
}

StarterItems TFRecordStarter(const StarterInput& input) {
  StarterItems items = {RecordSourceItem("tfrecord", input),
                        kStarterWindowShuffle};
  if (input.info.fields.empty()) return items;
  std::string& parse =
      items.emplace_back("map:\n      fn: parse_example\n      features:");
  for (const auto& [name, dtype, shape] : input.info.fields) {
    parse += Concat("\n        ", input.quote(name), ": {dtype: ", dtype);
    if (!shape.empty())
      parse += Concat(", shape: [", absl::StrJoin(shape, ", "), "]");
    parse += "}";
  }
  return items;
}

}  // namespace

Format TFRecordFormat() {
  return {
      .name = "tfrecord",
      .signatures = {{.description = "a TFRecord file",
                      .advice = "read it with tfrecord",
                      .confirm = IsTFRecord}},
      .sources = {RecordSourceBuilder("tfrecord",
                                      "Reads TFRecord files into the field "
                                      "`record`, and verifies their checksums.",
                                      {}, TFRecord)},
      .inspect = InspectTFRecord,
      .starter = TFRecordStarter};
}

}  // namespace internal
}  // namespace mirrorfeed
