// Turns lines of JSON into tokens, with simdjson. It passes over values that
// are not wanted, and leaves numbers as text, so that Python's NaN and integers
// of any length can be read.

#include <simdjson.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include "formats/src/jsonl/json_abi.h"

namespace mirrorfeed::json_module {
namespace {

namespace ondemand = simdjson::ondemand;
using Token = MirrorfeedJsonToken;

constexpr int kMaxDepth = 64;

// Its methods throw simdjson_error.
class Tokenizer {
 public:
  explicit Tokenizer(const MirrorfeedJsonLines& call) : call_(call) {
    for (const MirrorfeedJsonText& line : std::span(call.lines, call.count))
      capacity_ = std::max(capacity_, line.size + simdjson::SIMDJSON_PADDING);
    padded_ = std::make_unique_for_overwrite<char[]>(capacity_);
    if (const auto error = parser_.allocate(capacity_))
      throw simdjson::simdjson_error(error);
  }

  const char* Run() {
    for (size_t i = 0; i < call_.count; ++i) {
      const auto [data, size] = call_.lines[i];
      std::memcpy(padded_.get(), data, size);
      std::memset(padded_.get() + size, 0, simdjson::SIMDJSON_PADDING);
      ondemand::document line = parser_.iterate(padded_.get(), size, capacity_);
      ondemand::object object;
      if (line.get_object().get(object) != simdjson::SUCCESS)
        return "it does not start with { and end with }";
      tokens_.clear();
      AddObject(object, 0);
      // It has no location once all has been read.
      if (line.current_location().error() == simdjson::SUCCESS)
        return "more follows the end of its object";
      if (!call_.visit(call_.context, i, tokens_.data())) break;
    }
    return nullptr;
  }

 private:
  void Add(Token::Kind kind, std::string_view text = {}, int32_t number = 0) {
    tokens_.push_back(
        {kind, number, 1, static_cast<uint32_t>(text.size()), text.data()});
  }
  void Close(size_t first, uint32_t size) {
    tokens_[first].span = static_cast<int32_t>(tokens_.size() - first);
    tokens_[first].size = size;
  }

  void AddObject(ondemand::object object, int depth) {
    const size_t first = tokens_.size();
    Add(Token::kObject);
    for (ondemand::field member : object) {
      const std::string_view key = member.unescaped_key();
      const int32_t number =
          depth == 0 ? call_.find(call_.context, key.data(), key.size()) : 0;
      if (number < 0) continue;
      Add(Token::kKey, key, number);
      AddValue(member.value(), depth + 1);
    }
    Close(first, 0);
  }

  void AddValue(ondemand::value value, int depth) {
    if (depth > kMaxDepth)
      throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
    std::string_view raw = value.raw_json_token();
    if (raw.starts_with('"')) return Add(Token::kString, value.get_string());
    if (raw.starts_with('{')) return AddObject(value.get_object(), depth);
    if (raw.starts_with('[')) {
      const size_t first = tokens_.size();
      Add(Token::kArray);
      uint32_t size = 0;
      for (ondemand::value each : value.get_array()) {
        AddValue(each, depth + 1);
        ++size;
      }
      return Close(first, size);
    }
    while (!raw.empty() && static_cast<unsigned char>(raw.back()) <= ' ')
      raw.remove_suffix(1);
    if (raw.empty() || raw[0] == ',' || raw[0] == ']' || raw[0] == '}' ||
        raw[0] == ':')
      throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    Add(raw == "null" ? Token::kNull : Token::kLiteral, raw);
  }

  const MirrorfeedJsonLines& call_;
  size_t capacity_ = 0;
  std::unique_ptr<char[]> padded_;
  ondemand::parser parser_;
  std::vector<Token> tokens_;
};

const char* Parse(const MirrorfeedJsonLines* lines) {
  try {
    return Tokenizer(*lines).Run();
  } catch (const simdjson::simdjson_error& error) {
    switch (error.error()) {
      case simdjson::UTF8_ERROR:
        return "it is not UTF-8";
      case simdjson::STRING_ERROR:
        return "a string has a bad escape, or half of a surrogate pair";
      case simdjson::MEMALLOC:
        throw std::bad_alloc();
      default:
        return error.what();
    }
  }
}

constexpr MirrorfeedJsonApi kApi = {Parse};

}  // namespace
}  // namespace mirrorfeed::json_module

const void* mirrorfeed_json_v1() { return &mirrorfeed::json_module::kApi; }
