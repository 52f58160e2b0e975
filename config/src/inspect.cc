#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "config/interface/survey.h"
#include "formats/interface/signature.h"
#include "formats/src/common/chunk_reader.h"
#include "formats/src/common/stored_array.h"
#include "formats/src/npy/npz.h"
#include "formats/src/tar/tar_members.h"
#include "formats/src/tfrecord/example.h"
#include "formats/src/tokens/llmc.h"
#include "io/interface/compression_names.h"
#include "io/interface/file_bytes.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/array_files.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/specs.h"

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

// `head` is that of its content, decompressed.
absl::StatusOr<Format> SurveyFormatOf(const std::string& path,
                                      std::string_view head) {
  switch (FormatOf(head)) {
    case FileFormat::kNpy:
      return Format::kNpy;
    case FileFormat::kZip:
      return Format::kNpz;
    case FileFormat::kIdx:
      return Format::kIdx;
    case FileFormat::kLlmcTokens:
      return Format::kLlmcTokens;
    case FileFormat::kTFRecord:
      return Format::kTFRecord;
    case FileFormat::kTar:
      return Format::kTar;
    default:
      MF_RETURN_IF_ERROR(
          RefuseKnownFormat(head, "a data file that a source reads"));
  }
  if (head.starts_with(std::string_view("\0\0", 2)) && ReadIdx(path).ok())
    return Format::kIdx;
  // UTF-16 has zeros, and its reader names it.
  if (head.starts_with("\xff\xfe") || LooksLikeText(head)) return Format::kText;
  return DataLoss(
      "its format is not known; if it has no header, give its layout to "
      "token_windows, raw or fixed_length_records");
}

absl::StatusOr<Survey> SurveyImageFolder(const std::string& path) {
  const Dataset images = ImageFolder(path);
  if (absl::IsNotFound(images.status())) {
    return absl::NotFoundError(
        Concat(path,
               ": it is a folder, but not one with a folder of images for each "
               "class; inspect one of its files"));
  }
  MF_RETURN_IF_ERROR(images.status());
  MF_ASSIGN_OR_RETURN(std::vector<std::string> classes, ImageClasses(path));
  return Survey{.format = Format::kImageFolder,
                .rows = images.cardinality(),
                .fields = images.element_spec(),
                .classes = std::move(classes)};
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
    ForEachFeatureList(
        example, [&](std::string_view key, std::string_view list) {
          if (features.contains(key)) return;
          ForEachStep(list, [&](std::string_view feature) {
            const std::optional<DType> dtype = DTypeOfFeature(feature);
            if (!dtype) return;
            const int64_t count = ReadFeature(feature, *dtype, nullptr, 0);
            seen_.try_emplace(std::string(key),
                              Seen{*dtype, count, 0, /*is_sequence=*/true});
          });
        });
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
      if (seen.is_sequence && seen.count > 1)
        spec.back().shape.push_back(seen.count);
    }
    return spec;
  }

 private:
  struct Seen {
    DType dtype;
    int64_t count;
    int64_t times = 0;  // With that count.
    // A feature list of a SequenceExample, whose steps have `count` values.
    bool is_sequence = false;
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
  for (ChunkReader reader(std::make_shared<RecordFiles>(files), {},
                          MemoryPool::Unlimited());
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
                          Annotate(path, NpzKeys(file)));
      // One array that cannot be read should not hide the others.
      for (const std::string& key : keys)
        survey.damage.Update(AddArray(key, ReadNpz(path, key), survey));
      return survey.fields.empty() ? survey.damage : absl::OkStatus();
    }
    case Format::kLlmcTokens: {
      MF_ASSIGN_OR_RETURN(const auto header,
                          Annotate(path, ParseLlmcHeader(file.text())));
      return Annotate(path,
                      AddArray("token",
                               header ? ToTensor(file, *header)
                                      : absl::StatusOr<Tensor>(DataLoss(
                                            "it is cut short, or compressed")),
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
    case Format::kImageFolder:
      break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Survey> SurveyFile(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    return SurveyImageFolder(path);
  MF_ASSIGN_OR_RETURN(const FileBytes file, Annotate(path, MapFile(path)));
  Survey survey;
  survey.compression =
      CompressionNamed(CompressionOf(file.text())).value_or(Compression::kNone);
  MF_ASSIGN_OR_RETURN(
      survey.format,
      Annotate(path, SurveyFormatOf(
                         path, HeadOf(path, survey.compression, kHeadBytes))));
  MF_RETURN_IF_ERROR(LookInto(path, file, survey));
  if (survey.fields.empty() && !survey.other_arrays.empty())
    return InvalidArgument(path, ": it holds only scalars, which have no rows");
  return survey;
}

}  // namespace mirrorfeed::internal
