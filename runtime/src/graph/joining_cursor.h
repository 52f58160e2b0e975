#ifndef MIRRORFEED_RUNTIME_GRAPH_JOINING_CURSOR_H_
#define MIRRORFEED_RUNTIME_GRAPH_JOINING_CURSOR_H_

#include <deque>

#include "absl/status/status.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/src/graph/lookahead.h"

namespace mirrorfeed::internal {

// For a stage that takes from all its inputs by turns, and may end before they
// do.
class JoiningCursor : public Cursor {
 public:
  void Open() override {
    for (Lookahead& input : inputs_) input.Open();
  }

  absl::Status Drain() override { return DrainByRunning(*this, properties_); }

  void Save(State& state) const override {
    for (const Lookahead& input : inputs_) input.Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    for (Lookahead& input : inputs_) MF_RETURN_IF_ERROR(input.Restore(state));
    return absl::OkStatus();
  }

 protected:
  // Its subclass adds the inputs.
  explicit JoiningCursor(const Node& node) : properties_(node.properties()) {}

  std::deque<Lookahead>& inputs() { return inputs_; }

 private:
  const Properties& properties_;
  std::deque<Lookahead> inputs_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_JOINING_CURSOR_H_
