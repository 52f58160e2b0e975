#include "tests/fuzz/parsers.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/checksum.h"
#include "base/interface/urls.h"
#include "config/src/yaml.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/position.h"
#include "tests/fuzz/checks.h"
#include "tests/fuzz/restore.h"

namespace mirrorfeed::test {
namespace {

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

// Any error may quote data, and all errors are redacted.
bool CheckUrl(std::string_view bytes) {
  const std::string redacted = internal::Redact(bytes);
  Require(bytes.find(internal::PathOfUrl(bytes)) != std::string_view::npos,
          "its path is a part of it");
  if (internal::IsUrl(bytes))
    return internal::StableName(bytes) != internal::CacheName(bytes) ||
           redacted != bytes;
  Require(internal::StableName(bytes) == bytes, "a path is its own name");
  return false;
}

std::vector<Parser> OtherParsers() {
  return {
      {"any_file",
       [] {
         return BothContents({"examples.*", "*.gz", "*.bin", "hard-link.tar"},
                             {"*.npz", "two_members.gz"});
       },
       CheckAnyFile},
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
      {"url",
       [] {
         return Samples{
             "https://user:word@host:80/a%20b?X-Amz-Signature=1&v=2#part",
             "s3://bucket/key", "see http://[::1]/x?token=1, and more"};
       },
       CheckUrl},
  };
}

}  // namespace

const std::vector<Parser>& Parsers() {
  static const auto& parsers = *new std::vector([] {
    std::vector<Parser> all;
    for (const auto family :
         {RecordParsers, ArrayParsers, MediaParsers, OtherParsers})
      std::ranges::copy(family(), std::back_inserter(all));
    return all;
  }());
  return parsers;
}

}  // namespace mirrorfeed::test
