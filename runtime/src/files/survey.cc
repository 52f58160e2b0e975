#include "runtime/src/files/survey.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/src/errors.h"
#include "kernels/src/numeric.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/files/chunk_reader.h"
#include "runtime/src/files/compression.h"
#include "runtime/src/files/compression_names.h"
#include "runtime/src/formats/example.h"
#include "runtime/src/formats/file_bytes.h"
#include "runtime/src/formats/llmc.h"
#include "runtime/src/formats/npy.h"
#include "runtime/src/formats/npz.h"
#include "runtime/src/formats/tar_members.h"
#include "runtime/src/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

using Format = Survey::Format;

constexpr int64_t kRecordsToLookAt = 1000;
constexpr int64_t kBytesToLookAt = int64_t{64} << 20;

// As much of the content as can be read, up to `bytes`.
std::string HeadOf(const std::string& path, Compression compression,
                   int64_t bytes) {
  ByteStream stream(path, compression, 0);
  std::string head;
  for (bool goes_on = true; goes_on && std::ssize(head) < bytes;) {
    std::array<char, 4096> part;
    std::span<char> room = part;
    // Damage shows when the whole is read.
    goes_on = stream.Read(room).ok() && room.empty();
    head.append(part.data(), room.data());
  }
  return head;
}

bool LooksLikeTFRecord(std::string_view head) {
  constexpr size_t kLengthAndChecksum = 12;
  Records none;
  return head.size() >= kLengthAndChecksum &&
         (*TFRecordFormat())
             ->Split({head.substr(0, kLengthAndChecksum)}, 1, none)
             .ok();
}

Format FormatOf(const std::string& path, std::string_view head) {
  constexpr size_t kTarMagicAt = 257;
  if (IsNpy(head)) return Format::kNpy;

  if (LooksLikeTFRecord(head)) return Format::kTFRecord;
  if (head.size() > kTarMagicAt &&
      head.substr(kTarMagicAt).starts_with("ustar"))
    return Format::kTar;
  if (const auto llmc = ParseLlmcHeader(head); !llmc.ok() || llmc->has_value())
    return Format::kLlmcTokens;
  if (head.starts_with(std::string_view("\0\0", 2)) && ReadIdx(path).ok())
    return Format::kIdx;
  // UTF-16 has zeros, and its reader names it.
  const auto is_binary = [](unsigned char byte) { return byte < '\a'; };
  return head.starts_with("\xff\xfe") || std::ranges::none_of(head, is_binary)
             ? Format::kText
             : Format::kUnknown;
}

absl::Status AddArray(const std::string& name,
                      const absl::StatusOr<Tensor>& array, Survey& survey) {
  MF_RETURN_IF_ERROR(array.status());
  const Shape& shape = array->shape();
  if (shape.empty() || (!survey.fields.empty() && shape[0] != survey.rows)) {
    survey.other_arrays.push_back({name, array->dtype(), shape});
  } else {
    survey.rows = shape[0];
    survey.fields.push_back({name, array->dtype(), shape.Row()});
  }
  return absl::OkStatus();
}

// The features of some Examples. One that differs between them is a list.
class FeatureCensus {
 public:
  void Add(std::string_view example) try {
    std::map<std::string_view, std::string_view> features;
    ForEachFeature(example,
                   [&](std::string_view key, std::string_view feature) {
                     features[key] = feature;
                   });
    for (const auto& [key, feature] : features) {
      const std::optional<DType> dtype = DTypeOfFeature(feature);
      if (!dtype) continue;
      const int64_t count = ReadFeature(feature, *dtype, nullptr, 0);
      Seen& seen = seen_.try_emplace(std::string(key), Seen{*dtype, count})
                       .first->second;
      if (seen.count == count) ++seen.times;
    }
    ++examples_;
  } catch (const protozero::exception&) {
    are_examples_ = false;
  }

  ElementSpec fields() const {
    ElementSpec spec;
    if (!are_examples_) return spec;
    for (const auto& [name, seen] : seen_) {
      spec.push_back({name,
                      seen.dtype,
                      {seen.times == examples_ ? seen.count : kUnknownDim}});
      if (spec.back().shape[0] == 1) spec.back().shape.clear();
    }
    return spec;
  }

 private:
  struct Seen {
    DType dtype;
    int64_t count;
    int64_t times = 0;  // With that count.
  };

  std::map<std::string, Seen> seen_;
  int64_t examples_ = 0;
  bool are_examples_ = true;
};

// Those that all of the first samples have.
ElementSpec ExtensionsOf(std::string_view head) {
  std::vector<std::set<std::string>> samples;
  TarMembers members(head);
  std::string key;
  while (const std::optional<TarMember> member =
             members.Next().value_or(std::nullopt)) {
    if (member->key.empty()) continue;
    if (std::exchange(key, member->key) != member->key) samples.emplace_back();
    samples.back().insert(member->extension);
  }
  if (samples.size() > 1 && !members.is_at_mark())
    samples.pop_back();  // It may go on.
  ElementSpec fields;
  if (samples.empty()) return fields;
  for (const std::string& extension : samples[0]) {
    const auto has_it = [&](const auto& sample) {
      return sample.contains(extension);
    };
    if (std::ranges::all_of(samples, has_it))
      fields.push_back({extension, DType::kString});
  }
  return fields;
}

// Counts the records, and shows the first ones to `census` unless it is null.
void ReadThrough(const std::string& path, const FormatOr& format,
                 FeatureCensus* census, Survey& survey) {
  const RecordFiles files = {
      *format,
      LayoutOf(**format),
      {std::make_shared<RecordFile>(RecordFile{path, survey.compression})}};
  for (ChunkReader reader(std::make_shared<RecordFiles>(files), {});
       !reader.has_ended();) {
    const Chunk chunk = reader.Read();
    for (int64_t i = 0;
         census != nullptr &&
         i < std::min(chunk.size(), kRecordsToLookAt - survey.rows);
         ++i)
      census->Add(chunk.table->records.values[i]);
    survey.rows += chunk.size();
    survey.damage = chunk.error;
  }
}

absl::Status LookInto(const std::string& path, const FileBytes& file,
                      Survey& survey) {
  switch (survey.format) {
    case Format::kNpy:
      return AddArray("value", ReadNpy(path), survey);
    case Format::kIdx:
      return AddArray("value", ReadIdx(path), survey);
    case Format::kNpz: {
      MF_ASSIGN_OR_RETURN(const std::vector<std::string> keys,
                          Within(path, NpzKeys(file)));
      // One array that cannot be read should not hide the others.
      for (const std::string& key : keys)
        survey.damage.Update(AddArray(key, ReadNpz(path, key), survey));
      return survey.fields.empty() ? survey.damage : absl::OkStatus();
    }
    case Format::kLlmcTokens: {
      MF_ASSIGN_OR_RETURN(const auto header,
                          Within(path, ParseLlmcHeader(file.text())));
      return Within(path, AddArray("token",
                                   header ? ToTensor(file, *header)
                                          : absl::StatusOr<Tensor>(
                                                RefuseCompressed(file.text())),
                                   survey));
    }
    case Format::kTFRecord: {
      FeatureCensus census;
      ReadThrough(path, TFRecordFormat(), &census, survey);
      survey.fields = census.fields();
      break;
    }
    case Format::kTar:
      survey.fields =
          ExtensionsOf(HeadOf(path, survey.compression, kBytesToLookAt));
      ReadThrough(path, TarFormat({}), nullptr, survey);
      if (survey.fields.empty() && survey.rows > 0) {
        survey.damage.Update(DataLoss(
            path,
            ": its samples have no extension in common; a sample's members "
            "must be neighbours, as tar --sort=name has them"));
      }
      break;
    case Format::kText:
      survey.fields = {{"line", DType::kString}};
      ReadThrough(path, LinesFormat(), nullptr, survey);
      break;
    case Format::kUnknown:
      survey.rows = file.size();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Survey> SurveyFile(const std::string& path) {
  MF_ASSIGN_OR_RETURN(const FileBytes file, Within(path, MapFile(path)));
  Survey survey;
  if (const std::string_view name = CompressionOf(file.text());
      const std::optional<Compression> known = CompressionNamed(name)) {
    survey.compression = *known;
  } else if (name != "zip") {
    MF_RETURN_IF_ERROR(Within(path, RefuseCompressed(file.text())));
  }
  constexpr int64_t kHeadBytes = 4096;
  survey.format =
      CompressionOf(file.text()) == "zip"
          ? Format::kNpz
          : FormatOf(path, HeadOf(path, survey.compression, kHeadBytes));
  MF_RETURN_IF_ERROR(LookInto(path, file, survey));
  return survey;
}

}  // namespace mirrorfeed::internal
