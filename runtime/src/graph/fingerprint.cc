#include "runtime/interface/graph/fingerprint.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "runtime/interface/graph/drawn_seeds.h"
#include "runtime/src/graph/format_1_text.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kCallable = "the callable of ";
constexpr char kUnknown[] = "unknown (a URL is missing or cannot be reached)";

// The kind as format 1 had it, which did not tell a hint from a shard.
std::string KindOf(const Stage& stage) {
  const std::string text = Format1Text(stage.id());
  return text.substr(0, text.find('('));
}

std::optional<StageId> ReadStageId(StateReader& state) {
  if (state.format() == 1 || !state.ReadBool()) return std::nullopt;
  StageId stage = {std::string(state.ReadBytes())};
  for (int64_t left = state.ReadListSize(); left > 0; --left) {
    const std::string name(state.ReadBytes());
    stage.arguments.emplace_back(name, state.ReadBytes());
  }
  return stage;
}

void WriteStageId(const std::optional<StageId>& stage, State& state) {
  state.Write(stage ? 1 : 0);
  if (!stage) return;
  state.Write(stage->kind);
  state.Write(std::ssize(stage->arguments));
  for (const auto& [name, value] : stage->arguments) {
    state.Write(name);
    state.Write(value);
  }
}

std::string CountText(int64_t cardinality) {
  return IsCount(cardinality) ? std::to_string(cardinality) : "?";
}

// The length of the folder that all are in.
size_t CommonFolderLength(const std::vector<std::string>& paths) {
  std::string_view common = paths[0];
  for (const std::string& path : paths)
    common = {common.begin(),
              std::ranges::mismatch(common, std::string_view(path)).in1};
  return common.rfind('/') + 1;
}

// Each inner pipeline draws its own seeds, so those of an example mean nothing.
NodePtr WithoutSeeds(const NodePtr& example) {
  DrawnSeeds seeds = SeedsDrawnBy(*example);
  for (auto& [place, seed] : seeds) seed = 0;
  return WithDrawnSeeds(example, seeds).value_or(example);
}

}  // namespace

void Fingerprint::AddDataset(const Node& root, FileMonitor& files) {
  AddStages(root, "", 0, /*names_only=*/false, files);
  Add("the element", Concat(root.properties().spec));
}

Fingerprint Fingerprint::Read(StateReader& state) {
  Fingerprint fingerprint;
  fingerprint.facts_.resize(state.ReadListSize());
  for (Fact& fact : fingerprint.facts_) {
    fact.subject = state.ReadBytes();
    fact.value = state.ReadBytes();
    fact.depth = state.ReadCount();
    fact.stage = ReadStageId(state);
  }
  return fingerprint;
}

void Fingerprint::Write(State& state) const {
  state.Write(std::ssize(facts_));
  for (const Fact& fact : facts_) {
    state.Write(fact.subject);
    state.Write(fact.value);
    state.Write(fact.depth);
    WriteStageId(fact.stage, state);
  }
}

void Fingerprint::Add(std::string subject, std::string value, int64_t depth) {
  constexpr size_t kLongest = 100;
  if (value.size() > kLongest)
    value = Concat(value.substr(0, kLongest), "... ",
                   ChecksumText(Checksum(value)));
  facts_.push_back({std::move(subject), std::move(value), depth});
}

std::string_view Fingerprint::ValueOf(std::string_view subject) const {
  const auto fact = std::ranges::find(facts_, subject, &Fact::subject);
  return fact != facts_.end() ? fact->value : std::string_view();
}

std::vector<StageId> Fingerprint::Stages() const {
  std::vector<StageId> stages;
  for (const Fact& fact : facts_) {
    if (fact.subject.starts_with("stage "))
      stages.push_back(fact.stage ? *fact.stage : Format1Stage(fact.value));
  }
  return stages;
}

std::vector<std::pair<std::string, std::string>> Fingerprint::Facts() const {
  std::vector<std::pair<std::string, std::string>> facts;
  facts.reserve(facts_.size());
  for (const Fact& fact : facts_) facts.emplace_back(fact.subject, fact.value);
  return facts;
}

std::optional<std::string> Fingerprint::Difference(
    const Fingerprint& other, std::string_view here,
    std::string_view there) const {
  // Format 1 lets a state leave out whether its callables are pure.
  const auto is_of_callable = [](const Fact& fact) {
    return fact.subject.starts_with(kCallable);
  };
  if (std::ranges::any_of(facts_, is_of_callable) &&
      std::ranges::none_of(other.facts_, is_of_callable)) {
    Fingerprint rest = *this;
    std::erase_if(rest.facts_, is_of_callable);
    return rest.Difference(other, here, there);
  }
  // A prefetch more or less changes the subjects' numbers, and no result.
  const auto [own, others] =
      std::ranges::mismatch(facts_, other.facts_, &Fact::Matches);
  const bool has_own = own != facts_.end();
  const bool has_others = others != other.facts_.end();
  if (!has_own && !has_others) return std::nullopt;
  if (has_own && has_others && own->value == others->value &&
      own->depth == others->depth)
    return Concat(own->subject, ", ", Printable(own->value),
                  ", has other arguments ", here, " than ", there);
  if (has_own && has_others && own->value == others->value)
    return Concat(Printable(own->value), " is ", own->subject, " ", here,
                  ", but ", Printable(others->subject), " ", there);
  if (has_own && has_others &&
      (own->subject == others->subject ||
       facts_.size() == other.facts_.size())) {
    return Concat(own->subject, " is ", Printable(own->value), " ", here,
                  ", but ", Printable(others->value), " ", there);
  }
  const bool is_own = facts_.size() >= other.facts_.size();
  const Fact& lone = is_own ? *own : *others;
  return Concat(Printable(lone.subject), " is ", Printable(lone.value), " ",
                is_own ? here : there, ", but is missing ",
                is_own ? there : here);
}

void Fingerprint::AddStages(const Node& last, const std::string& within,
                            int64_t depth, bool names_only,
                            FileMonitor& files) {
  for (const Node* node : Lineage(last)) {
    const Stage& stage = *node->stage();
    const Traits traits = node->traits();
    if (node->is(StageKind::kPrefetch)) continue;
    const std::string subject = Concat("stage ", node->number(), within);
    if (names_only) {
      Add(subject, KindOf(stage), depth);
    } else {
      AddStage(subject, *node, depth);
      if (const SourceStage* const source = node->source()) {
        if (node->variables().empty())
          AddFiles(subject, source->files(), files);
        const absl::StatusOr<std::string> sample =
            source->content_fingerprint();
        Add("the data of " + subject,
            !sample.ok()
                ? kUnknown
                : Concat(CountText(node->properties().cardinality), " x {",
                         node->properties().spec, "}", *sample));
      }
    }
    // The two kinds save different cursors.
    if (const std::optional<bool> is_pure = traits.callable_is_pure)
      Add(Concat(kCallable, subject), *is_pure ? "pure" : "not pure", depth);
    int branch_number = 0;
    for (const NodePtr& branch : Branches(*node)) {
      const bool is_example = branch == node->inner_example();
      AddStages(
          is_example ? *WithoutSeeds(branch) : *branch,
          Concat(" in pipeline ", ++branch_number, " of ", subject), depth + 1,
          names_only || (is_example && stage.as_nested()->example_varies() &&
                         !SeedsDrawnBy(*node->inputs()[0]).empty()),
          files);
    }
  }
}

void Fingerprint::AddStage(const std::string& subject, const Node& node,
                           int64_t depth) {
  StageId id = node.stage()->id();
  std::string text = Format1Text(id);
  if (!node.variables().empty()) {
    text += " from " + node.variables();
    id.arguments.emplace_back("variables", node.variables());
  }
  Add(subject, std::move(text), depth);
  facts_.back().stage = std::move(id);
}

bool Fingerprint::is_complete() const {
  return std::ranges::count(facts_, kUnknown, &Fact::value) == 0;
}

bool Fingerprint::Fact::Matches(const Fact& other) const {
  if (other.value == kUnknown) return true;
  return depth == other.depth &&
         (stage && other.stage ? *stage == *other.stage : value == other.value);
}

void Fingerprint::AddFiles(const std::string& stage,
                           const std::vector<FoundFile>& files,
                           FileMonitor& monitor) {
  if (files.empty()) return;
  std::vector<std::string> paths;
  paths.reserve(files.size());
  for (const FoundFile& file : files) paths.push_back(StableName(file.path));
  const std::vector<std::optional<FileStamp>> stamps = monitor.StampsOf(files);
  const size_t folder = CommonFolderLength(paths);
  uint32_t names = 0;
  uint32_t sizes = 0;
  uintmax_t bytes = 0;
  bool are_known = true;
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::optional<FileStamp>& stamp = stamps[i];
    const uintmax_t size = stamp ? stamp->size : ~uintmax_t{0};
    are_known &= stamp || !IsUrl(paths[i]);
    bytes += stamp ? size : 0;
    names = Checksum(paths[i].substr(folder) + '\n', names);
    sizes = Checksum(Concat(size, '\n'), sizes);
  }
  Add("the file list of " + stage,
      Concat(paths.size(), " from ", paths.front().substr(folder), " to ",
             paths.back().substr(folder), " ", ChecksumText(names)));
  Add("the size of the files of " + stage,
      are_known ? Concat(bytes, " bytes ", ChecksumText(sizes)) : kUnknown);
}

}  // namespace mirrorfeed::internal
