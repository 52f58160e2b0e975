#include "config/src/yaml.h"

#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "base/interface/errors.h"
#include "base/interface/units.h"
#include "formats/interface/signature.h"

namespace mirrorfeed::internal::config {
namespace {

constexpr int64_t kMaxFileBytes = int64_t{1} << 20;
// Aliases let a short file stand for a vast tree, so that has a limit too.
constexpr int64_t kMaxTreeBytes = int64_t{256} << 20;
constexpr size_t kMaxDepth = 64;

absl::StatusOr<std::string> ReadText(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (const std::string_view format = FormatOf(text);
      !format.empty() &&
      std::string_view(text.data(), file.gcount()).find('\0') !=
          std::string_view::npos) {
    return InvalidArgument(
        "it is ", format,
        " data, not a pipeline file; `mirrorfeed inspect` writes one "
        "for it");
  }
  if (file.gcount() > kMaxFileBytes) {
    return InvalidArgument("a pipeline file has at most ",
                           FormatBytes(kMaxFileBytes),
                           "; large arrays belong in .npy files");
  }
  if (!file.eof()) {
    return InvalidArgument("cannot read the pipeline file: ",
                           std::generic_category().message(errno));
  }
  text.resize(file.gcount());
  if (text.find('\n') == std::string::npos && text.find('\r') < text.size() - 1)
    return InvalidArgument(
        "its lines end in CR alone; save it with LF or CRLF");
  if (text.starts_with("```"))
    return InvalidArgument(
        "it starts with a Markdown fence; remove the lines of ```");
  return text;
}

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

std::string_view LineOf(const YAML::Mark& mark, std::string_view text) {
  for (int line = 0; line < mark.line; ++line)
    text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

// As in {files: ${DATA}/a} or [part-{0..9}.txt], where YAML takes the inner
// ones for its own.
bool HasPatternInBrackets(std::string_view line) {
  for (size_t at = line.find_first_of("{["); at != line.npos;) {
    at = line.find_first_of("{[", at + 1);
    if (at != line.npos && !absl::StrContains(" \t,:[{", line[at - 1]))
      return true;
  }
  return false;
}

// The parser's own messages do not name these causes.
std::string_view Hint(const YAML::Exception& error, const std::string& text) {
  const std::string& message = error.msg;
  const std::string_view line = LineOf(error.mark, text);
  if (message.starts_with(YAML::ErrorMsg::UNKNOWN_ANCHOR) ||
      message == YAML::ErrorMsg::CHAR_IN_ALIAS ||
      message == YAML::ErrorMsg::ALIAS_NOT_FOUND)
    return " (a * starts an alias; put a glob such as '*.txt' in quotes)";
  if (HasPatternInBrackets(line))
    return " (within {} or [], put a path that has braces or brackets in "
           "quotes)";
  if (message == YAML::ErrorMsg::DOC_IN_SCALAR)
    return " (a quote before this line is never closed)";
  if (message.starts_with(YAML::ErrorMsg::INVALID_UNICODE)) {
    return " (surrogate pairs are not read; write the character itself, as "
           "json.dumps does with ensure_ascii=False)";
  }
  if (absl::StrContains(text, "\n//") || absl::StrContains(text, " // ") ||
      text.starts_with("//"))
    return " (// starts no comment here; use #)";
  const size_t first = text.find_first_not_of(Concat(kUtf8Mark, " \t\r\n"));
  const bool is_json = first != std::string::npos && text[first] == '{';
  return !is_json && absl::StrContains(text, "\n\t")
             ? " (YAML is indented with spaces, and this file has tabs)"
             : "";
}

// Stops the parser in the parser's own way, by throwing.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const Place& start)
      : start_(start), root_{.place = start} {}

  Place PlaceOf(const YAML::Mark& mark) const {
    if (start_.line == 0) return start_;
    return {start_.file, std::max(mark.line, 0) + 1,
            std::max(mark.column, 0) + 1};
  }
  const YAML::Mark& document_start() const { return document_start_; }
  Node TakeRoot() { return std::exchange(root_, {}); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    document_start_ = mark;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Open(Node::Kind::kNull, mark, anchor);
    Close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag,
                YAML::anchor_t anchor, const std::string& text) override {
    // "?" is the tag of what has no quotes.
    if (text == "<<" && tag == "?" && !open_.empty() &&
        open_.back().node.is_map() && !open_.back().next_key) {
      open_.back().merge_at = open_.back().node.children.size();
    }
    Open(Node::Kind::kScalar, mark, anchor).text = text;
    Close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto original = anchors_.find(anchor);
    if (original == anchors_.end()) {
      throw YAML::ParserException(mark, "an alias lies within its own anchor");
    }
    Copy(original->second, mark);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/,
                       YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(Node::Kind::kList, mark, anchor);
  }
  void OnSequenceEnd() override { Close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/,
                  YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(Node::Kind::kMap, mark, anchor);
  }
  void OnMapEnd() override { Close(); }

 private:
  struct OpenNode {
    Node node;
    YAML::Mark mark;
    YAML::anchor_t anchor;
    int64_t bytes_before;
    // In a map: the keys so far, and the one whose value comes next.
    std::set<std::string> keys = {};
    std::optional<Node> next_key = std::nullopt;
    // Which of its children is the value of a merge key.
    std::optional<size_t> merge_at = std::nullopt;
  };

  Node& Open(Node::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == kMaxDepth) {
      throw YAML::ParserException(
          mark, Concat("lists and mappings nest at most ", kMaxDepth, " deep"));
    }
    Node node = {.kind = kind, .place = PlaceOf(mark)};
    if (!open_.empty()) {
      const OpenNode& parent = open_.back();
      node.key = parent.next_key ? parent.next_key->text : parent.node.key;
      // An entry is found by its key, whose value may start lines later.
      if (parent.next_key) node.place = parent.next_key->place;
    }
    open_.push_back({std::move(node), mark, anchor, bytes_});
    return open_.back().node;
  }

  void Close() {
    OpenNode closed = std::move(open_.back());
    open_.pop_back();
    if (closed.merge_at) Merge(*closed.merge_at, closed);
    bytes_ += sizeof(Node) + closed.node.key.size() + closed.node.text.size();
    if (closed.anchor != YAML::NullAnchor) {
      bytes_ += bytes_ - closed.bytes_before;
      anchors_.emplace(closed.anchor, closed.node);
    }
    if (bytes_ > kMaxTreeBytes) {
      throw YAML::ParserException(
          closed.mark, Concat("with its aliases expanded, the file takes over ",
                              FormatBytes(kMaxTreeBytes)));
    }
    if (open_.empty()) {
      root_ = std::move(closed.node);
    } else if (open_.back().node.is_list() || open_.back().next_key) {
      open_.back().node.children.push_back(std::move(closed.node));
      open_.back().next_key.reset();
    } else {
      SetKey(std::move(closed.node), closed.mark);
    }
  }

  // A map's own entries win over merged ones, and earlier ones over later.
  static void Merge(size_t at, OpenNode& map) {
    std::vector<Node>& entries = map.node.children;
    Node value = std::move(entries[at]);
    auto place = entries.erase(entries.begin() + static_cast<int64_t>(at));
    for (Node& other :
         value.is_list() ? std::span(value.children) : std::span(&value, 1)) {
      if (!other.is_map()) {
        throw YAML::ParserException(
            map.mark, "a merge key (<<) takes a mapping, or a list of them");
      }
      for (Node& entry : other.children) {
        if (map.keys.insert(entry.key).second)
          place = entries.insert(place, std::move(entry)) + 1;
      }
    }
  }

  void SetKey(Node key, const YAML::Mark& mark) {
    if (!key.is_scalar()) {
      throw YAML::ParserException(mark, "a key must be a name");
    }
    if (!open_.back().keys.insert(key.text).second) {
      throw YAML::ParserException(
          mark, Concat("the key '", key.text, "' is given twice"));
    }
    open_.back().next_key = std::move(key);
  }

  // Builds it anew, so that the limits apply.
  void Copy(const Node& original, const YAML::Mark& mark) {
    Open(original.kind, mark, YAML::NullAnchor).text = original.text;
    for (const Node& child : original.children) {
      if (original.is_map()) OnScalar(mark, "", YAML::NullAnchor, child.key);
      Copy(child, mark);
    }
    Close();
  }

  const Place start_;
  Node root_;
  YAML::Mark document_start_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  int64_t bytes_ = 0;
};

// yaml-cpp lets the text's end close a quote, but not a document's end marker.
bool EndsInQuote(const std::string& text, const Place& place) {
  std::istringstream stream(text + "\n...\n");
  TreeBuilder builder(place);
  try {
    YAML::Parser(stream).HandleNextDocument(builder);
    return false;
  } catch (const YAML::Exception& error) {
    return error.msg == YAML::ErrorMsg::DOC_IN_SCALAR &&
           error.mark.line > std::ranges::count(text, '\n');
  }
}

// Within quotes of that kind, each further one is escaped: as '' or as \".
size_t LastUnescaped(char quote, std::string_view text) {
  const char escape = quote == '"' ? '\\' : quote;
  size_t at = text.rfind(quote);
  while (at != std::string_view::npos) {
    const size_t run = text.substr(0, at).find_last_not_of(escape) + 1;
    if ((at - run) % 2 == 0) return quote == escape ? run : at;
    at = text.substr(0, run).rfind(quote);
  }
  return 0;
}

// Such a quote would swallow all the stages after it.
void RefuseOpenQuote(const std::string& text, const Place& place) {
  // yaml-cpp also reads UTF-16 and UTF-32, to which no ASCII can be added.
  const bool is_utf8 = text.find('\0') >= 4;
  if (!is_utf8 || !EndsInQuote(text, place)) return;
  const char quote = EndsInQuote(text + "\n\"", place) ? '\'' : '"';
  std::string_view before = text;
  if (before.starts_with(kUtf8Mark)) before.remove_prefix(kUtf8Mark.size());
  before = before.substr(0, LastUnescaped(quote, before));
  YAML::Mark mark;
  mark.line = static_cast<int>(std::ranges::count(before, '\n'));
  mark.column = static_cast<int>(before.size() - (before.rfind('\n') + 1));
  throw YAML::ParserException(mark, "this quote is never closed");
}

}  // namespace

absl::StatusOr<Node> ReadYaml(const std::filesystem::path& path) {
  MF_ASSIGN_OR_RETURN(std::string text,
                      Annotate(path.string(), ReadText(path)));
  return ParseYaml(text, {std::make_shared<std::filesystem::path>(path)});
}

absl::StatusOr<Node> ParseYaml(const std::string& text, const Place& place) {
  std::istringstream stream(text);
  TreeBuilder builder(place);
  try {
    RefuseOpenQuote(text, place);
    YAML::Parser parser(stream);
    parser.HandleNextDocument(builder);
    Node root = builder.TakeRoot();
    // A closing "---" starts an empty document, which does no harm.
    if (parser.HandleNextDocument(builder) &&
        (!builder.TakeRoot().is_null() || parser)) {
      throw YAML::ParserException(builder.document_start(),
                                  "more follows the end of the document");
    }
    return root;
  } catch (const YAML::Exception& error) {
    return InvalidArgument(builder.PlaceOf(error.mark).ToString(), ": ",
                           error.msg, Hint(error, text));
  }
}

}  // namespace mirrorfeed::internal::config
