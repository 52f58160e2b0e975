// What a saved state knows of the files that were open at its position. Data
// may have named those, so a fingerprint cannot know them.

#ifndef MIRRORFEED_RUNTIME_GRAPH_OPEN_SOURCES_H_
#define MIRRORFEED_RUNTIME_GRAPH_OPEN_SOURCES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/graph/state.h"

namespace mirrorfeed::internal {

// From the id of a file, or of a source that has none, to a checksum of its
// name and content. An id stands for a place in the run: which source, of which
// inner pipeline, and which of its files. So the data may move to another
// folder. Saved states hold both, so neither must change.
using SourceChecksums = std::map<uint64_t, uint32_t>;

void WriteChecksums(const SourceChecksums& checksums, State& state);
SourceChecksums ReadChecksums(StateReader& state);

// For the thread that runs the cursors.
class OpenSources {
 public:
  // A source is open while its handle is held.
  using Handle = std::shared_ptr<const void>;

  // Gives ids to the cursors of `root` that are made while it lives. `key`
  // tells an inner pipeline from any other, and is 0 for the outermost.
  class Scope {
   public:
    Scope(OpenSources& sources, const Node& root, uint64_t key);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { sources_.scope_ = outer_; }

   private:
    friend class OpenSources;

    OpenSources& sources_;
    const Scope* const outer_;
    const uint64_t key_;
    std::unordered_map<const Node*, uint64_t> ordinals_;
  };

  // For the cursor that is being made, of a source or of a stage with inner
  // pipelines.
  uint64_t IdOf(const Node& node, uint64_t salt) const;
  bool is_inner() const { return scope_ != nullptr && scope_->key_ != 0; }

  // From now on, a source that opens with one of these ids must match. It may
  // be null.
  void Expect(std::shared_ptr<const SourceChecksums> saved);
  bool Expects(uint64_t id) const {
    return expected_ != nullptr && expected_->contains(id);
  }

  // The error is Aborted, and starts with `name`.
  absl::StatusOr<Handle> Open(uint64_t id, uint32_t checksum,
                              std::string_view name);

  // Those that are open or have been since the last call, and the last few
  // before them, which a shuffle may read again. Null if there are none.
  std::shared_ptr<const SourceChecksums> Snapshot();

 private:
  void ForgetClosed(int64_t to_keep);

  const Scope* scope_ = nullptr;
  std::shared_ptr<const SourceChecksums> expected_;
  // The oldest first.
  std::vector<std::shared_ptr<const SourceChecksums::value_type>> opened_;
  size_t forget_at_ = 0;
  // Null once it is out of date.
  std::shared_ptr<const SourceChecksums> snapshot_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_OPEN_SOURCES_H_
