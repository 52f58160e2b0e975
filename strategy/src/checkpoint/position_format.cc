// A position as bytes. Users keep these, so every format, with all that cursors
// and fingerprints write into it, must stay readable.

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/whole_file.h"
#include "io/interface/byte_stream.h"
#include "io/interface/file_bytes.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/checkpoint/position.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr std::string_view kStateMagic = "MFSTATE\n";

// It follows the magic. The checksum is that of the deflated payload.
struct StateHeader {
  uint32_t format;
  uint32_t checksum;
  int64_t payload_bytes;
  int64_t inflated_bytes;
};

absl::Status WritePart(const FeedPosition& part, State& state) {
  const Checkpoint& checkpoint = part.checkpoint;
  if (checkpoint.cursors != nullptr)
    MF_RETURN_IF_ERROR(Annotate("the position cannot be saved",
                                checkpoint.cursors->complete()));
  state.Write(part.identity->worker);
  WriteSeeds(part.identity->seeds, state);
  part.identity->fingerprint.Write(state);
  state.Write(checkpoint.epoch);
  state.Write(checkpoint.step);
  state.Write(checkpoint.cursors != nullptr ? 1 : 0);
  if (checkpoint.cursors == nullptr) return absl::OkStatus();
  state.Write(checkpoint.opens_pass ? 1 : 0);
  state.Write(checkpoint.steps_since_saved);
  // A position that has been loaded may be saved again before it has run.
  state.Write(checkpoint.cursors->format());
  state.Write(*checkpoint.cursors);
  return absl::OkStatus();
}

FeedPosition ReadPart(StateReader& state) {
  // The members of a braced list are read in order.
  FeedPosition part = {std::make_shared<const FeedIdentity>(FeedIdentity{
                           state.ReadInRange(-1, kMaxSavedCount),
                           ReadSeeds(state), Fingerprint::Read(state)}),
                       {state.ReadCount(), state.ReadCount()}};
  if (!state.ReadBool()) return part;
  part.checkpoint.opens_pass = state.ReadBool();
  part.checkpoint.steps_since_saved = state.ReadCount(part.checkpoint.step);
  const int format = state.format() == 1
                         ? 1
                         : static_cast<int>(state.ReadInRange(1, kStateFormat));
  part.checkpoint.cursors =
      std::make_shared<const State>(state.ReadBytes(), format);
  return part;
}

// These follow all the parts. Format 1 ends before them.
void WriteSources(const FeedPosition& part, State& state) {
  part.identity->samples.Write(state);
  const auto& open = part.checkpoint.open_sources;
  WriteChecksums(open != nullptr ? *open : SourceChecksums(), state);
  state.Write(part.identity->lookaheads.value_or(-1) + 1);
  const std::vector<int64_t> taken = part.taken();
  state.Write(std::ssize(taken));
  for (const int64_t count : taken) state.Write(count);
}

void ReadSources(StateReader& state, FeedPosition& part) {
  auto identity = std::make_shared<FeedIdentity>(*part.identity);
  identity->samples = SourceSamples::Read(state);
  part.checkpoint.open_sources =
      std::make_shared<SourceChecksums>(ReadChecksums(state));
  if (const int64_t count = state.ReadCount(); count > 0)
    identity->lookaheads = count - 1;
  part.identity = std::move(identity);
  std::vector<int64_t> taken(state.ReadListSize());
  for (int64_t& count : taken) count = state.ReadCount();
  part.checkpoint.taken =
      std::make_shared<const std::vector<int64_t>>(std::move(taken));
}

// The facts of like stages repeat, so they shrink to a small part.
std::string Deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string deflated(size, 0);
  if (compress(reinterpret_cast<Bytef*>(deflated.data()), &size,
               reinterpret_cast<const Bytef*>(bytes.data()),
               bytes.size()) != Z_OK)
    throw std::bad_alloc();
  deflated.resize(size);
  return deflated;
}

absl::StatusOr<std::string> Inflated(std::string_view bytes, int64_t expected) {
  constexpr int64_t kHighestRatio = 1032;
  uLongf size =
      std::clamp<int64_t>(expected, 0, std::ssize(bytes) * kHighestRatio);
  std::string inflated(size, 0);
  if (uncompress(reinterpret_cast<Bytef*>(inflated.data()), &size,
                 reinterpret_cast<const Bytef*>(bytes.data()),
                 bytes.size()) == Z_OK &&
      std::cmp_equal(size, expected))
    return inflated;
  return DataLoss("the state is corrupt: it does not inflate to ", expected,
                  " bytes");
}

absl::StatusOr<State> PayloadOf(std::string_view bytes) {
  constexpr size_t kPayloadAt = kStateMagic.size() + sizeof(StateHeader);
  if (!kStateMagic.starts_with(bytes.substr(0, kStateMagic.size())))
    return DataLoss("not a state that mirrorfeed has saved");
  if (bytes.size() < kPayloadAt)
    return DataLoss("the state is cut short at byte ", bytes.size(),
                    ", within its header");
  const auto header = Load<StateHeader>(&bytes[kStateMagic.size()]);
  if (header.format < 1 || header.format > kStateFormat)
    return FailedPrecondition("the state has format ", header.format,
                              ", and this release reads up to ", kStateFormat,
                              "; it is from a newer one, or corrupt");
  const std::string_view payload = bytes.substr(kPayloadAt);
  if (std::ssize(payload) != header.payload_bytes) {
    return DataLoss(
        "the state is ",
        std::ssize(payload) < header.payload_bytes ? "cut short" : "too long",
        ": ", payload.size(), " bytes follow its header, which tells of ",
        header.payload_bytes);
  }
  if (Checksum(payload) != header.checksum)
    return DataLoss("the state is corrupt: its checksum is wrong");
  MF_ASSIGN_OR_RETURN(const std::string inflated,
                      Inflated(payload, header.inflated_bytes));
  return State(inflated, static_cast<int>(header.format));
}

}  // namespace
}  // namespace internal

absl::StatusOr<Position> Position::FromBytes(std::string_view bytes) {
  MF_ASSIGN_OR_RETURN(const internal::State payload,
                      internal::PayloadOf(bytes));
  internal::StateReader state(payload);
  auto parts = std::make_shared<Parts>(state.ReadListSize());
  MF_RETURN_IF_ERROR(state.status());
  if (parts->empty()) return internal::DataLoss("the state is empty");
  for (internal::FeedPosition& part : *parts) part = internal::ReadPart(state);
  if (state.format() > 1) {
    for (internal::FeedPosition& part : *parts)
      internal::ReadSources(state, part);
  }
  MF_RETURN_IF_ERROR(state.Finish());
  return Position(std::move(parts));
}

absl::StatusOr<Position> Position::Load(const std::filesystem::path& path) {
  // Mapped, so that a large file that is no state is refused at once.
  return internal::ParseFile(
      path, /*mmap=*/true,
      [](const internal::FileBytes& file) { return FromBytes(file.text()); });
}

absl::StatusOr<std::string> Position::ToBytes() const {
  internal::State payload;
  payload.Write(std::ssize(parts()));
  for (const internal::FeedPosition& part : parts())
    MF_RETURN_IF_ERROR(internal::WritePart(part, payload));
  for (const internal::FeedPosition& part : parts())
    internal::WriteSources(part, payload);
  const std::string deflated = internal::Deflated(payload.bytes());
  const internal::StateHeader header = {
      internal::kStateFormat, internal::Checksum(deflated),
      std::ssize(deflated), std::ssize(payload.bytes())};
  return std::string(internal::kStateMagic)
      .append(reinterpret_cast<const char*>(&header), sizeof(header))
      .append(deflated);
}

absl::Status Position::Save(const std::filesystem::path& path) const {
  MF_ASSIGN_OR_RETURN(const std::string bytes, ToBytes());
  return internal::Annotate(path.native(),
                            internal::WriteWholeFile(path, {bytes}));
}

bool Position::IsSavedIn(const std::filesystem::path& path) {
  return internal::ReadHead(path, Compression::kNone,
                            internal::kStateMagic.size()) ==
         internal::kStateMagic;
}

}  // namespace mirrorfeed
