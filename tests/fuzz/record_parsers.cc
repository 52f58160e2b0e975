#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "formats/interface/signature.h"
#include "formats/src/common/chunk.h"
#include "formats/src/common/record_index.h"
#include "formats/src/common/record_parser.h"
#include "formats/src/csv/csv.h"
#include "formats/src/fixed_length/fixed_length.h"
#include "formats/src/jsonl/jsonl.h"
#include "formats/src/tar/tar.h"
#include "formats/src/text/lines.h"
#include "formats/src/tfrecord/tfrecord.h"
#include "io/interface/byte_stream.h"
#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/functions/function_def.h"
#include "tests/fuzz/checks.h"
#include "tests/fuzz/parsers.h"

namespace mirrorfeed::test {
namespace {

using internal::RecordParser;
using internal::Records;

struct Reading {
  bool operator==(const Reading&) const = default;

  std::vector<std::string> values;
  bool is_damaged = false;
};

// As a stream does, which has `step` bytes more each time. Each window is a
// copy, so that a sanitizer sees any read past it.
Reading ReadInSteps(const RecordParser& format, std::string_view bytes,
                    size_t step) {
  const absl::Status format_check = internal::RefuseKnownFormat(bytes, "");
  Reading reading;
  int64_t line_ends = 0;
  for (size_t start = 0, end = 0; !reading.is_damaged && end <= bytes.size();) {
    end += step;
    const std::string_view part = bytes.substr(start, end - start);
    // A stream's first window is long enough to tell the file's format.
    if (start == 0 && internal::RefuseKnownFormat(part, "") != format_check)
      continue;
    const std::vector<char> window(part.begin(), part.end());
    Records records(*internal::MemoryPool::Unlimited());
    records.line_ends = line_ends;
    reading.is_damaged = !format
                              .Split({{window.data(), window.size()},
                                      static_cast<int64_t>(start),
                                      end > bytes.size()},
                                     internal::kUnbounded, records)
                              .ok();
    Require(records.consumed <= std::ssize(window),
            "it stays within the window");
    reading.values.insert(reading.values.end(), records.values.begin(),
                          records.values.end());
    start += records.consumed;
    line_ends = records.line_ends;
  }
  return reading;
}

// As a global shuffle does.
Reading ReadByIndex(const RecordParser& format, std::string_view bytes) {
  Records all(*internal::MemoryPool::Unlimited());
  Reading reading = {
      .is_damaged =
          !format.Split({bytes, 0, true}, internal::kUnbounded, all).ok()};
  for (const int64_t start : all.starts) {
    Records one(*internal::MemoryPool::Unlimited());
    Require(format.Split({bytes.substr(start), start, true}, 1, one).ok() &&
                one.size() == 1,
            "a record is found again from its start");
    reading.values.insert(reading.values.end(), one.values.begin(),
                          one.values.end());
  }
  return reading;
}

bool CheckRecords(const internal::ParserOr& format, std::string_view bytes) {
  const Reading whole = ReadInSteps(**format, bytes, bytes.size() + 1);
  Require(ReadInSteps(**format, bytes, 1 + bytes.size() / 7) == whole,
          "chunks do not show");
  Require(ReadByIndex(**format, bytes) == whole, "an index does not show");
  return !whole.is_damaged;
}

bool CheckLines(std::string_view bytes) {
  if (!CheckRecords(internal::MakeLinesParser(), bytes)) return false;
  const auto lines =
      std::ssize(ReadByIndex(**internal::MakeLinesParser(), bytes).values);
  const auto ends = std::ranges::count(bytes, '\n');
  Require(lines == ends || (lines == ends + 1 && !bytes.ends_with('\n')),
          "no line is lost");
  return true;
}

// The first three bytes are the sizes.
bool CheckFixedLength(std::string_view bytes) {
  if (bytes.size() < 3) return false;
  const auto size = [&](int i) { return int64_t{bytes[i] & 15}; };
  return CheckRecords(
      internal::MakeFixedLengthParser({size(0) + 1, size(1), size(2)}),
      bytes.substr(3));
}

Samples ExampleSamples() {
  return ReadByIndex(**internal::MakeTFRecordParser(),
                     Contents(MIRRORFEED_FIXTURES, "examples.tfrecord")[0])
      .values;
}

// After Examples that it may resemble, it must read as it does alone.
void CheckStencils(std::string_view bytes) {
  static const internal::Binding parse =
      fn::ParseExample(
          {{"id", DType::kInt64}, {"weights", DType::kFloat32, {3}}})
          .def()
          ->bind({{"record", DType::kString}})
          .value();
  const auto last_of = [](const std::vector<std::string_view>& records) {
    std::vector<int64_t> ids(records.size());
    std::vector<std::array<uint32_t, 3>> weights(records.size());
    const auto* const in = reinterpret_cast<const std::byte*>(records.data());
    const std::array out = {reinterpret_cast<std::byte*>(ids.data()),
                            reinterpret_cast<std::byte*>(weights.data())};
    internal::Arena arena(*internal::MemoryPool::Unlimited());
    const bool is_good =
        parse.run({std::ssize(records), {&in, 1}, out, arena}).ok();
    return is_good ? std::optional(std::pair(ids.back(), weights.back()))
                   : std::nullopt;
  };
  static const Samples samples = ExampleSamples();
  for (const std::string& sample : samples) {
    if (!last_of({sample})) continue;
    std::vector<std::string_view> records(20, sample);
    records.push_back(bytes);
    Require(last_of(records) == last_of({bytes}), "a stencil changes nothing");
  }
}

bool CheckExample(std::string_view bytes) {
  CheckStencils(bytes);
  static const Function parse = fn::ParseExample(
      {{"id", DType::kInt64, {}, Tensor::Own<int64_t>({0}, {})},
       {"name", DType::kString, {kUnknownDim}},
       {"tokens", DType::kInt64, {kUnknownDim}},
       {"pairs", DType::kFloat32, {kUnknownDim, 2}},
       {"weights", DType::kFloat32, {3}, Tensor::Own<float>({0}, {})}});
  const auto parses = [](const std::string& record) {
    const std::vector<char> exact(record.begin(), record.end());
    const std::array views = {std::string_view(exact.data(), exact.size())};
    return Evaluates(
        FromTensorSlices({{"record", Tensor::Borrow(views, {1})}}).Map(parse));
  };
  const std::string once(bytes);
  if (!parses(once)) return false;
  Require(parses(once + once), "Examples in a row are an Example");
  return true;
}

// The bytes are a kept index, which must never change what is read.
bool CheckIndex(std::string_view bytes) {
  using internal::RecordIndex;
  const auto index = RecordIndex::Parse(
      {std::as_bytes(std::span(bytes)), nullptr}, RecordIndex::Key());
  if (!index) return false;
  Require(index->Header({}) + std::string(index->body()) == bytes &&
              index->records() >= 0,
          "an index is used only if it is whole");
  return true;
}

Samples IndexSamples() {
  const std::shared_ptr<const RecordParser> parser =
      internal::MakeLinesParser().value();
  const std::string path = AsFile("a\nbb\nccc\n");
  const internal::RecordFiles lines = {parser, internal::LayoutOf(*parser)};
  const internal::RecordIndex index =
      internal::RecordIndex::Build(
          lines.With({std::make_shared<internal::RecordFile>(
              internal::RecordFile{path})}),
          internal::OpenFile(path).value()->stamp())
          .value();
  return {index.Header({}) + std::string(index.body())};
}

#ifdef MIRRORFEED_HAS_MODULES
bool CheckCsv(std::string_view bytes) {
  const std::array files = {internal::RecordFile{AsFile(bytes, "input.csv")}};
  const internal::ParserOr parser = internal::MakeCsvParser(files, {}, {});
  return parser.ok() && CheckRecords(parser, bytes) &&
         Evaluates(Csv(files[0].path));
}

bool CheckJsonLines(std::string_view bytes) {
  const std::array files = {internal::RecordFile{AsFile(bytes, "input.jsonl")}};
  const internal::ParserOr parser = internal::MakeJsonLinesParser(files, {});
  return parser.ok() && CheckRecords(parser, bytes) &&
         Evaluates(JsonLines(files[0].path));
}
#endif

// The first megabyte, in reads of `step` bytes. None if it is damaged.
std::optional<std::string> Decompressed(
    const std::string& path, const internal::ByteStream::Options& options,
    size_t step) {
  constexpr size_t kEnough = 1 << 20;
  // A zstd frame may claim a window of 2 GiB, which a feed's budget must refuse
  // before libzstd allocates it.
  internal::MemoryPool pool(
      std::make_shared<internal::Budget>("memory_budget", 64 << 20));
  internal::ByteStream stream({path}, options, pool);
  std::string content;
  std::vector<char> part(step);
  for (std::span<char> room; room.empty() && content.size() < kEnough;) {
    room = part;
    if (!stream.Read(room).ok()) return std::nullopt;
    content.append(part.data(), step - room.size());
  }
  return content;
}

// Its first byte says which compression it has.
bool CheckCompressed(std::string_view bytes) {
  const Compression compression = bytes.starts_with('\x1f') ? Compression::kGzip
                                  : bytes.starts_with('x')  ? Compression::kZlib
                                                           : Compression::kZstd;
  const std::string path = AsFile(bytes);
  const auto whole = Decompressed(path, {compression}, 1 << 16);
  const auto in_parts = Decompressed(
      path, {.compression = compression, .memory_share = 4096}, 1 << 9);
  Require(!whole || !in_parts || whole == in_parts,
          "the size of reads does not show");
  return whole && in_parts;
}

}  // namespace

std::vector<Parser> RecordParsers() {
  return {
      {"tfrecord", [] { return Contents(MIRRORFEED_FIXTURES, "*.tfrecord"); },
       [](std::string_view bytes) {
         return CheckRecords(internal::MakeTFRecordParser(), bytes);
       }},
      {"lines",
       [] { return Samples{"a\nb\n", "\xef\xbb\xbfone\r\n\r\ntwo", "a\rb"}; },
       CheckLines},
      {"fixed_length", [] { return Samples{"\3\2\1HHaaaabbbbF"}; },
       CheckFixedLength},
      {"tar", [] { return Contents(MIRRORFEED_FIXTURES, "*.tar"); },
       [](std::string_view bytes) {
         return CheckRecords(
             internal::MakeTarParser({{"label", {"txt", "cls"}}}), bytes);
       }},
      {"example", ExampleSamples, CheckExample},
      {"index", IndexSamples, CheckIndex},
      {"compression",
       [] {
         return BothContents("examples.tfrecord.*",
                             {"rows.jsonl.zst", "two_members.gz"});
       },
       CheckCompressed},
#ifdef MIRRORFEED_HAS_MODULES
      {"csv",
       [] {
         return Samples{"a,b,c\n1,2.5,x\n-3,1e9,\"y, \"\"z\"\"\nw\"\n",
                        "\xef\xbb\xbfon,n\r\ntrue,0\r\n\r\nfalse,7"};
       },
       CheckCsv},
      {"jsonl",
       [] {
         return Samples{R"({"a": 1, "b": [0.5, NaN], "c": {"d": "\u00e9\n"}})"
                        "\n\n"
                        R"({"b": [], "a": -2, "c": {"d": ""}})",
                        "{\"on\": true}\r\n"};
       },
       CheckJsonLines},
#endif
  };
}

}  // namespace mirrorfeed::test
