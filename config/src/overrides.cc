#include "config/src/overrides.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "config/src/sections.h"
#include "config/src/yaml.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

// As deep as a file may nest.
constexpr size_t kMaxKeyParts = 64;

bool IsCall(const Node& item) {
  return item.is_scalar() || (item.is_map() && item.children.size() == 1);
}

bool IsPipeline(const Node& node) {
  return node.is_list() && !node.children.empty() &&
         node.children[0].is_map() &&
         std::ranges::all_of(node.children, IsCall) &&
         Lookup(Sources(), node.children[0].children[0].key) != nullptr;
}

bool TakesFunction(const Node& call) {
  return call.key == "map" || call.key == "filter";
}

// The stage's own, and that of its function.
std::vector<std::string> NamesOfStage(const Node& item) {
  if (item.is_scalar()) return {item.text};
  const Node& call = item.children[0];
  const Node* const fn = call.is_scalar() ? &call : call.Find("fn");
  if (fn == nullptr || !TakesFunction(call)) return {call.key};
  return {call.key, fn->text};
}

// The one that a bare value stands for.
std::optional<std::string> FirstParameter(const Node& call) {
  if (TakesFunction(call)) return "fn";
  std::vector<std::string> names;
  if (const auto* stage = Lookup(Stages(), call.key))
    names = NamesOf(stage->parameters());
  if (const auto* source = Lookup(Sources(), call.key))
    names = NamesOf(source->parameters());
  return names.empty() ? std::nullopt : std::optional(names[0]);
}

void SetKey(const std::string& key, Node& node) {
  node.key = key;
  if (!node.is_list()) return;
  for (Node& item : node.children) SetKey(key, item);
}

// Makes `node` a mapping, whose one entry is what it was.
void NestUnder(const std::string& key, Node& node) {
  Node map = {Node::Kind::kMap, node.place, node.key};
  SetKey(key, map.children.emplace_back(std::move(node)));
  node = std::move(map);
}

// A stage's arguments, with none left bare, so that others can join them.
Node& ArgumentsOf(Node& item) {
  if (item.is_scalar()) {
    const std::string name = std::exchange(item.text, "");
    item.kind = Node::Kind::kNull;
    NestUnder(name, item);
  }
  Node& call = item.children[0];
  const std::optional<std::string> first = FirstParameter(call);
  if (first && !call.is_map() && !call.is_null()) NestUnder(*first, call);
  return call;
}

// A walk down the tree, a part of the key at a time.
class Walk {
 public:
  Walk(Node& root, Node value) : node_(&root), value_(std::move(value)) {}

  absl::Status Enter(const std::string& part) {
    if (node_->is_scalar()) {
      return value_.Mistake(node_->key, " is '", Printable(node_->text),
                            "', which has no '", part, "'; set it as a whole");
    }
    at_stage_ = IsPipeline(*node_);
    if (node_->is_list()) {
      MF_ASSIGN_OR_RETURN(const size_t index, FindItem(part));
      Node& item = node_->children[index];
      node_ = at_stage_ ? &ArgumentsOf(item) : &item;
    } else {
      EnterEntry(part);
    }
    node_->place.changed_by = value_.place.changed_by;
    return absl::OkStatus();
  }

  void Assign() && {
    // A bare value is a stage's first argument, and leaves the others alone.
    if (at_stage_ && !value_.is_map()) {
      if (const auto first = FirstParameter(*node_)) EnterEntry(*first);
    }
    SetKey(node_->key, value_);
    *node_ = std::move(value_);
  }

 private:
  void EnterEntry(const std::string& key) {
    node_->kind = Node::Kind::kMap;
    std::vector<Node>& entries = node_->children;
    const auto found = std::ranges::find(entries, key, &Node::key);
    node_ =
        found != entries.end()
            ? &*found
            : &entries.emplace_back(Node{.place = value_.place, .key = key});
  }

  absl::StatusOr<size_t> FindItem(const std::string& part) const {
    size_t number = 0;
    if (!absl::SimpleAtoi(part, &number) && at_stage_) return FindStage(part);
    if (number >= 1 && number <= node_->children.size()) return number - 1;
    return value_.Mistake(node_->key, " is a list of ", node_->children.size(),
                          ", numbered from 1, and has no '", part, "'");
  }

  absl::StatusOr<size_t> FindStage(const std::string& name) const {
    std::vector<std::string> known;
    std::vector<size_t> numbers;
    for (size_t i = 0; i < node_->children.size(); ++i) {
      for (const std::string& own : NamesOfStage(node_->children[i])) {
        if (own == name) numbers.push_back(i + 1);
        if (std::ranges::count(known, own) == 0) known.push_back(own);
      }
    }
    if (numbers.empty()) return value_.At(UnknownName("stage", name, known));
    if (numbers.size() == 1) return numbers[0] - 1;
    return value_.Mistake("'", name, "' may be stage ",
                          absl::StrJoin(numbers, " or "),
                          "; give the number in its place");
  }

  Node* node_;
  // Whether `node_` is the arguments of a source or stage.
  bool at_stage_ = false;
  Node value_;
};

}  // namespace

absl::Status ApplyOverride(const std::string& assignment, Node& root) {
  const Place place = {.file = root.place.file,
                       .line = 0,
                       .changed_by = std::make_shared<std::string>(assignment)};
  const size_t equals = assignment.find('=');
  const std::vector<std::string> parts =
      absl::StrSplit(assignment.substr(0, equals), '.');
  if (equals == std::string::npos || parts.size() > kMaxKeyParts ||
      std::ranges::count(parts, "") > 0) {
    return InvalidArgument(
        place.ToString(),
        ": an override must be KEY=VALUE, such as strategy.replicas=4");
  }
  MF_ASSIGN_OR_RETURN(Node value,
                      ParseYaml(assignment.substr(equals + 1), place));
  Walk walk(root, std::move(value));
  for (const std::string& part : parts) MF_RETURN_IF_ERROR(walk.Enter(part));
  std::move(walk).Assign();
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal::config
