#include "runtime/interface/graph/open_sources.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/philox.h"

namespace mirrorfeed::internal {
namespace {

// A state stays small, however many files go by.
constexpr int64_t kClosedBeforeSnapshot = 16;
constexpr int64_t kClosedSinceSnapshot = 256;

}  // namespace

void WriteChecksums(const SourceChecksums& checksums, State& state) {
  state.Write(std::ssize(checksums));
  for (const auto& [id, checksum] : checksums) {
    state.Write(static_cast<int64_t>(id));
    state.Write(int64_t{checksum});
  }
}

SourceChecksums ReadChecksums(StateReader& state) {
  SourceChecksums checksums;
  for (int64_t left = state.ReadListSize(); left > 0; --left) {
    const int64_t id = state.ReadInt();
    checksums[id] = static_cast<uint32_t>(state.ReadInt());
  }
  return checksums;
}

// No rewrite adds, removes or reorders the nodes that are numbered.
OpenSources::Scope::Scope(OpenSources& sources, const Node& root, uint64_t key)
    : sources_(sources),
      outer_(std::exchange(sources.scope_, this)),
      key_(key) {
  uint64_t ordinal = 0;
  ForEachNode(root, [&](const Node& node) {
    if (node.inputs().empty() || node.inner_example() != nullptr)
      ordinals_.try_emplace(&node, ordinal++);
  });
}

uint64_t OpenSources::IdOf(const Node& node, uint64_t salt) const {
  if (scope_ == nullptr) return 0;
  return PhiloxStream{scope_->key_, salt}.Word64(scope_->ordinals_.at(&node));
}

void OpenSources::Expect(std::shared_ptr<const SourceChecksums> saved) {
  expected_ = std::move(saved);
}

absl::StatusOr<OpenSources::Handle> OpenSources::Open(uint64_t id,
                                                      uint32_t checksum,
                                                      std::string_view name) {
  if (Expects(id) && expected_->at(id) != checksum) {
    return absl::AbortedError(Concat(
        name,
        ": it is not the one that was open when the state was saved; put "
        "that back, or start without the state"));
  }
  if (opened_.size() >= forget_at_) {
    ForgetClosed(kClosedSinceSnapshot);
    forget_at_ = 2 * opened_.size();
  }
  snapshot_ = nullptr;
  return opened_.emplace_back(
      std::make_shared<const SourceChecksums::value_type>(id, checksum));
}

std::shared_ptr<const SourceChecksums> OpenSources::Snapshot() {
  if (snapshot_ != nullptr || opened_.empty()) return snapshot_;
  ForgetClosed(kClosedSinceSnapshot);
  auto checksums = std::make_shared<SourceChecksums>();
  for (const auto& entry : opened_) (*checksums)[entry->first] = entry->second;
  ForgetClosed(kClosedBeforeSnapshot);
  return snapshot_ = std::move(checksums);
}

void OpenSources::ForgetClosed(int64_t to_keep) {
  const auto is_closed = [](const auto& entry) {
    return entry.use_count() == 1;
  };
  int64_t surplus = std::ranges::count_if(opened_, is_closed) - to_keep;
  std::erase_if(opened_, [&](const auto& entry) {
    return is_closed(entry) && surplus-- > 0;
  });
}

}  // namespace mirrorfeed::internal
