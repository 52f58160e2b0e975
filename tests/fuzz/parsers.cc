#include "tests/fuzz/parsers.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <iterator>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "config/src/yaml.h"
#include "formats/src/common/record_index.h"
#include "formats/src/common/record_parser.h"
#include "formats/src/fixed_length/fixed_length.h"
#include "formats/src/npy/npy.h"
#include "formats/src/tar/tar.h"
#include "formats/src/text/lines.h"
#include "formats/src/tfrecord/tfrecord.h"
#include "io/interface/find_files.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/position.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/tables/failed_table.h"
#include "tests/fuzz/restore.h"
#include "tests/support/scratch_folder.h"
#include "vision/src/image_reader.h"

namespace mirrorfeed::test {
namespace {

using internal::RecordParser;
using internal::Records;
using Samples = std::vector<std::string>;

void Require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

std::vector<std::string> Contents(const char* folder, const Files& names) {
  Files files = names;
  files.folder = folder;
  std::vector<std::string> contents;
  const auto found = internal::FindFiles(files);
  for (const internal::FoundFile& file : found.value())
    contents.emplace_back(internal::MapFile(file.path).value().text());
  return contents;
}

// For the parsers that take a path.
std::string AsFile(std::string_view bytes, const std::string& name = "input") {
  static const ScratchFolder folder;
  return folder.Write(name, bytes);
}

struct Reading {
  bool operator==(const Reading&) const = default;

  std::vector<std::string> values;
  bool is_damaged = false;
};

// As a stream does, which has `step` bytes more each time. Each window is a
// copy, so that a sanitizer sees any read past it.
Reading ReadInSteps(const RecordParser& format, std::string_view bytes,
                    size_t step) {
  Reading reading;
  for (size_t start = 0, end = 0; !reading.is_damaged && end <= bytes.size();) {
    end += step;
    const std::string_view part = bytes.substr(start, end - start);
    const std::vector<char> window(part.begin(), part.end());
    Records records(*internal::MemoryPool::Unlimited());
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

// Computes the first elements, and reads all their bytes. Returns whether none
// has failed.
bool Evaluates(const Dataset& data) {
  if (!data.status().ok()) return false;
  static internal::Executor executor(1);
  internal::RunContext context = {.executor = &executor};
  const auto cursor = (*data.node())->MakeCursor(context);
  cursor->Open();
  internal::Block elements;
  bool is_good = cursor->Advance(256, &elements).status.ok();
  elements = Evaluate(elements, internal::AllFields, {}, context).value();
  for (const internal::Segment& segment : elements.segments())
    is_good &= FailureOf(*segment.table).ok();
  Require(internal::Block()
              .AppendCompacted(elements, *internal::MemoryPool::Unlimited())
              .ok(),
          "the elements can be copied");
  return is_good;
}

// `bytes` are the index.
bool CheckCorpus(std::string_view bytes) {
  static const std::string tokens =
      AsFile(Contents(MIRRORFEED_TEST_DATA, "web.bin")[0], "corpus.bin");
  AsFile(bytes, "corpus.idx");
  const bool has_samples =
      Evaluates(Megatron({{tokens}}, {.length = 5, .samples = 200}));
  const bool has_documents = Evaluates(TokenDocuments(tokens));
  Require(has_samples || !has_documents, "good documents give samples");
  return has_documents;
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

bool CheckArray(const absl::StatusOr<Tensor>& array, std::string_view bytes) {
  Require(array.ok() || !array.status().message().empty(),
          "an error has a cause");
  if (!array.ok()) return false;
  Require(array->byte_size() <= std::ssize(bytes),
          "an array is no larger than its file");
  Require(array->Cast(DType::kFloat32).ok() || array->byte_size() == 0,
          "its values can be read");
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

bool CheckAnyFile(std::string_view bytes) {
  const absl::StatusOr<FileInfo> info = InspectFile(AsFile(bytes));
  const absl::Status status = info.ok() ? info->damage : info.status();
  Require(status.ok() || status.ToString().find("input") != std::string::npos,
          "an error names its file");
  return status.ok();
}

bool CheckYaml(std::string_view bytes) {
  const absl::Status status =
      internal::config::ReadYaml(AsFile(bytes)).status();
  Require(status.ok() || status.ToString().find("input:") != std::string::npos,
          "an error names its file");
  return status.ok();
}

// As a device name, and as a sharding in either form.
bool CheckPlacement(std::string_view bytes) {
  const absl::StatusOr<DeviceName> name = DeviceName::Parse(bytes);
  Require(
      !name.ok() || DeviceName::Parse(name->ToString()).value().ToString() ==
                        name->ToString(),
      "a name reads back");
  absl::StatusOr<OpSharding> sharding = OpSharding::Parse(bytes);
  if (!sharding.ok()) sharding = OpSharding::ParseWire(bytes);
  if (!sharding.ok()) return name.ok();
  Require(OpSharding::ParseWire(sharding->ToWire()) == sharding,
          "its message reads back");
  Require(OpSharding::Parse(sharding->ToString()) == sharding,
          "its text reads back");
  const auto cores = std::ssize(sharding->grid().cores);
  if (sharding->kind() != OpSharding::Kind::kTiled || cores > 64 ||
      !sharding->Validate(2, cores).ok())
    return true;
  int64_t values = 0;
  for (int64_t core = 0; core < cores; ++core)
    values +=
        sharding->TileOf({7, 5}, core).value_or(Tile()).shape.value_count();
  Require(values == 35 * (sharding->grid().replicates_last_axis
                              ? sharding->grid().tiles.back()
                              : 1),
          "its tiles cover the tensor");
  return true;
}

constexpr size_t kStateFormatAt = 8;
constexpr size_t kStateHeaderBytes = 32;

// The bytes are the format and the payload, which a checksum would hide from a
// fuzzer.
bool CheckState(std::string_view bytes) {
  if (bytes.empty()) return false;
  const uint64_t format = static_cast<uint8_t>(bytes[0]);
  bytes.remove_prefix(1);
  uLongf size = compressBound(bytes.size());
  std::string deflated(size, 0);
  compress2(reinterpret_cast<Bytef*>(deflated.data()), &size,
            reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), 0);
  deflated.resize(size);
  const std::array<uint64_t, 3> header = {
      format + (uint64_t{internal::Checksum(deflated)} << 32), size,
      bytes.size()};
  const std::string state =
      std::string("MFSTATE\n")
          .append(reinterpret_cast<const char*>(header.data()),
                  sizeof(header)) +
      deflated;
  const absl::StatusOr<Position> position = Position::FromBytes(state);
  if (!position.ok()) return false;
  const std::string again = position->ToBytes().value();
  Require(Position::FromBytes(again).value().ToBytes() ==
              absl::StatusOr<std::string>(again),
          "what is read is written alike");
  return true;
}

Samples StateSamples() {
  Samples samples = Contents(MIRRORFEED_FIXTURES, "states/*/*.state");
  for (std::string& state : samples) {
    auto size = internal::Load<uLongf>(&state[kStateHeaderBytes - 8]);
    std::string payload(size, 0);
    uncompress(reinterpret_cast<Bytef*>(payload.data()), &size,
               reinterpret_cast<const Bytef*>(&state[kStateHeaderBytes]),
               state.size() - kStateHeaderBytes);
    state = payload.insert(0, 1, state[kStateFormatAt]);
  }
  return samples;
}

// Headers that claim many pixels would only slow the search.
bool CheckImage(std::string_view bytes) {
  const auto reader = internal::OpenImage(bytes);
  if (!reader.ok()) return false;
  if (const auto [height, width] = (*reader)->size();
      height * width > 1 << 20) {
    return false;
  }
  const auto channels = std::array{3, 1, 4}[bytes.size() % 3];
  const Dataset file = FromTensorSlices(
      {{"image", Tensor::Own(std::vector{std::string(bytes)}, {1})}});
  const bool is_mask = Evaluates(file.Map(fn::DecodeMask()));
  const DType dtype = bytes.size() % 2 == 0 ? DType::kUInt8 : DType::kUInt16;
  const bool is_image = Evaluates(
      file.Map(fn::DecodeImage({.channels = channels,
                                .exif_orientation = true,
                                .reduced_scale = true,
                                .dtype = dtype}))
          .Map(fn::RandomResizedCrop({3, 2}, {.seed = std::ssize(bytes)})));
  return is_image || is_mask;
}

Samples FileSamples() {
  Samples samples = Contents(MIRRORFEED_FIXTURES,
                             {"examples.*", "*.gz", "*.bin", "hard-link.tar"});
  std::ranges::copy(Contents(MIRRORFEED_TEST_DATA, {"*.npz", "two_members.gz"}),
                    std::back_inserter(samples));
  return samples;
}

}  // namespace

const std::vector<Parser>& Parsers() {
  using std::string_view;
  static const auto& parsers = *new std::vector<Parser>{
      {"tfrecord", [] { return Contents(MIRRORFEED_FIXTURES, "*.tfrecord"); },
       [](string_view bytes) {
         return CheckRecords(internal::MakeTFRecordParser(), bytes);
       }},
      {"lines",
       [] { return Samples{"a\nb\n", "\xef\xbb\xbfone\r\n\r\ntwo", "a\rb"}; },
       CheckLines},
      {"fixed_length", [] { return Samples{"\3\2\1HHaaaabbbbF"}; },
       CheckFixedLength},
      {"tar", [] { return Contents(MIRRORFEED_FIXTURES, "*.tar"); },
       [](string_view bytes) {
         return CheckRecords(
             internal::MakeTarParser({{"label", {"txt", "cls"}}}), bytes);
       }},
      {"example", ExampleSamples, CheckExample},
      {"npy", [] { return Contents(MIRRORFEED_TEST_DATA, "*.npy"); },
       [](string_view bytes) {
         return CheckArray(
             internal::ParseNpy({std::as_bytes(std::span(bytes))}), bytes);
       }},
      {"idx",
       [] { return Contents(MIRRORFEED_TEST_DATA, {"*32.idx", "images.idx"}); },
       [](string_view bytes) {
         return CheckArray(ReadIdx(AsFile(bytes)), bytes);
       }},
      {"tokens",
       [] { return Contents(MIRRORFEED_FIXTURES, {"llmc.bin", "tokens.npy"}); },
       [](string_view bytes) {
         return Evaluates(TokenWindows(AsFile(bytes),
                                       {.length = 3, .dtype = DType::kUInt16}));
       }},
      {"megatron", [] { return Contents(MIRRORFEED_TEST_DATA, "web.idx"); },
       CheckCorpus},
      {"flat_documents",
       [] { return Contents(MIRRORFEED_FIXTURES, {"llmc.bin", "tokens.npy"}); },
       [](string_view bytes) {
         return Evaluates(TokenDocuments(
             AsFile(bytes), {.end_of_text = 50003, .dtype = DType::kUInt16}));
       }},
      {"jpeg",
       [] {
         return Contents(MIRRORFEED_TEST_DATA, {"rgb4*.jpg", "cmyk.jpg",
                                                "grey.jpg", "progressive.jpg"});
       },
       CheckImage},
      {"png",
       [] {
         return Contents(MIRRORFEED_TEST_DATA,
                         {"grey*.png", "rgb*.png", "palette.png"});
       },
       CheckImage},
      {"png_samples",
       [] { return Contents(MIRRORFEED_FIXTURES, "images/*.png"); },
       CheckImage},
      {"bmp", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.bmp"); },
       CheckImage},
#ifdef MIRRORFEED_HAS_IMAGE_MODULES
      {"gif", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.gif"); },
       CheckImage},
      {"tiff", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.tiff"); },
       CheckImage},
      {"webp", [] { return Contents(MIRRORFEED_FIXTURES, "images/*.webp"); },
       CheckImage},
#endif
      {"index", IndexSamples, CheckIndex},
      {"any_file", FileSamples, CheckAnyFile},
      {"placement",
       [] {
         return Samples{
             "/job:w/task:2/device:GPU:3",
             "{devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate}",
             "{{maximal device=1}, {devices=[1,2]1,0}}",
             OpSharding::Parse("{devices=[2,2]<=[4]}").value().ToWire()};
       },
       CheckPlacement},
      {"state", StateSamples, CheckState},
      {"restore", RestoreSamples, CheckRestore},
      {"yaml",
       [] { return Samples{"pipeline:\n  - range: &n 4\n  - {batch: *n}\n"}; },
       CheckYaml},
  };
  return parsers;
}

}  // namespace mirrorfeed::test
