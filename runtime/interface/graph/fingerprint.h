// Facts that must be alike on all workers, or in a saved and a resumed run. A
// stage is compared by its StageId. Any other fact is compared by its value,
// whose wording saved states hold, so it must not change.

#ifndef MIRRORFEED_RUNTIME_GRAPH_FINGERPRINT_H_
#define MIRRORFEED_RUNTIME_GRAPH_FINGERPRINT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/interface/file_monitor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/stage_id.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

class Fingerprint {
 public:
  static Fingerprint Read(StateReader& state);
  void Write(State& state) const;

  // A dataset as it was written. It looks at its files' sizes, and at a few
  // rows of its arrays. Where its data's folder lies does not show.
  void AddDataset(const Node& root, FileMonitor& files);
  // A long value is kept as its start and its checksum.
  void Add(std::string subject, std::string value, int64_t depth = 0);

  // False if a URL could not be reached.
  bool is_complete() const;
  // The value of the first fact about `subject`, or empty.
  std::string_view ValueOf(std::string_view subject) const;

  // The ids of its stages, in the order that AddDataset met them. A stage that
  // it knows only by name has no arguments.
  std::vector<StageId> Stages() const;
  // Each fact as its subject and its value.
  std::vector<std::pair<std::string, std::string>> Facts() const;

  // Such as "stage 2 is Batch(8) here, but Batch(4) there"; none if they are
  // equal.
  std::optional<std::string> Difference(const Fingerprint& other,
                                        std::string_view here,
                                        std::string_view there) const;

 private:
  struct Fact {
    std::string subject;
    std::string value;
    // How many branches and inner pipelines it lies within.
    int64_t depth = 0;
    // For a stage. Its `value` is then only for messages, unless the other
    // side is of format 1 and has nothing else.
    std::optional<StageId> stage = std::nullopt;

    // What was unknown to `other`, as in an outage, matches anything.
    bool Matches(const Fact& other) const;
  };

  void AddStages(const Node& last, const std::string& within, int64_t depth,
                 bool names_only, FileMonitor& files);
  void AddStage(const std::string& subject, const Node& node, int64_t depth);
  void AddFiles(const std::string& stage, const std::vector<FoundFile>& files,
                FileMonitor& monitor);

  std::vector<Fact> facts_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_FINGERPRINT_H_
