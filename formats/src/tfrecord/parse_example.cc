#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "formats/src/tfrecord/example.h"
#include "formats/src/tfrecord/example_stencil.h"
#include "kernels/interface/gather.h"
#include "kernels/interface/prefetch.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::Status CheckFeature(const Feature& feature) {
  if (feature.dtype != DType::kInt64 && feature.dtype != DType::kFloat32 &&
      feature.dtype != DType::kString) {
    return InvalidArgument("dtype must be int64, float32 or string, got ",
                           feature.dtype, "; cast it afterwards");
  }
  const Shape& shape = feature.shape;
  if (!shape.is_known() &&
      (shape[0] != kUnknownDim || !shape.Row().is_known() ||
       shape.Row().value_count() == 0)) {
    return InvalidArgument(
        "shape may have one -1, first, and then only positive dimensions");
  }
  if (!feature.default_value) return absl::OkStatus();
  const Tensor& given = *feature.default_value;
  MF_RETURN_IF_ERROR(Annotate("default", given.status()));
  if (!shape.is_known())
    return InvalidArgument(
        "a list of any length takes no default; it is empty if it is missing");
  const int64_t count = given.shape().value_count();
  if (given.dtype() == feature.dtype &&
      (count == 1 || count == shape.value_count()))
    return absl::OkStatus();
  return InvalidArgument("the default must be ", feature.dtype, shape,
                         " or one such value, got ", given.dtype(),
                         given.shape());
}

class ExampleParser {
 public:
  explicit ExampleParser(std::vector<Feature> features)
      : features_(std::move(features)) {
    for (const Feature& feature : features_) {
      has_lists_ |= !feature.shape.is_known();
      numbers_.emplace(feature.name, bytes_.size());
      bytes_.push_back(FieldBytes(feature.dtype, feature.shape));
      counts_.push_back(bytes_.back() / DTypeSize(feature.dtype));
    }
  }
  ExampleParser(const ExampleParser&) = delete;
  ExampleParser& operator=(const ExampleParser&) = delete;

  const std::vector<Feature>& features() const { return features_; }

  absl::Status Parse(std::span<const std::string_view> records, Outputs out,
                     Arena& arena) const try {
    absl::InlinedVector<std::string_view, 16> found(features_.size());
    // Those of the record before, since most have theirs in one order.
    absl::InlinedVector<Key, 16> keys;
    std::vector<ExampleStencil> stencils;
    // A few cover integers of differing widths. Records that are all different
    // should not pay for more.
    int64_t stencils_to_try = records.size() > 16 && !has_lists_ ? 4 : 0;
    for (int64_t row = 0; row < std::ssize(records); ++row) {
      // A shuffle leaves records scattered.
      if (row + kRecordsAhead < std::ssize(records)) {
        const std::string_view later = records[row + kRecordsAhead];
        PrefetchRow(later.data(), std::min(std::ssize(later), 8 * kCacheLine));
      }
      if (std::ranges::any_of(stencils, [&](const ExampleStencil& stencil) {
            return stencil.Read(records[row], out, row);
          }))
        continue;
      std::ranges::fill(found, std::string_view());
      size_t entry = 0;
      ForEachFeature(records[row],
                     [&](std::string_view key, std::string_view feature) {
                       if (entry == keys.size()) keys.push_back(LookUp(key));
                       Key& known = keys[entry++];
                       if (known.name != key) known = LookUp(key);
                       if (known.number >= 0) found[known.number] = feature;
                     });
      for (size_t i = 0; i < found.size(); ++i) {
        std::byte* const place = out[i] + row * bytes_[i];
        const std::optional<std::string_view> list =
            found[i].empty() ? FindFeatureList(records[row], features_[i].name)
                             : std::nullopt;
        MF_RETURN_IF_ERROR(
            list ? WriteSequence(features_[i], *list, place, arena)
                 : Write(features_[i], found[i], place, counts_[i], arena));
      }
      if (stencils_to_try-- > 0) AddStencil(records[row], found, stencils);
    }
    return absl::OkStatus();
  } catch (const protozero::exception&) {
    return DataLoss("the record is not a tf.train.Example");
  }

 private:
  static constexpr int64_t kRecordsAhead = 8;

  struct Key {
    std::string_view name;
    int64_t number;  // -1 if it is not wanted.
  };

  void AddStencil(std::string_view record,
                  std::span<const std::string_view> found,
                  std::vector<ExampleStencil>& stencils) const {
    std::vector<ExampleStencil::Wanted> wanted;
    wanted.reserve(found.size());
    for (size_t i = 0; i < found.size(); ++i) {
      wanted.push_back({found[i], features_[i].dtype, counts_[i]});
    }
    if (auto stencil = ExampleStencil::Of(record, wanted))
      stencils.push_back(*std::move(stencil));
  }

  Key LookUp(std::string_view name) const {
    const auto wanted = numbers_.find(name);
    return {name, wanted != numbers_.end() ? wanted->second : -1};
  }

  static absl::Status Write(const Feature& wanted, std::string_view feature,
                            std::byte* out, int64_t room, Arena& arena) {
    const bool is_list =
        !wanted.shape.empty() && wanted.shape[0] == kUnknownDim;
    const int64_t count =
        ReadFeature(feature, wanted.dtype, out, is_list ? 0 : room);
    if (count == kNoSuchList) {
      MF_RETURN_IF_ERROR(CheckHasNoList(wanted, feature));
      return is_list
                 ? WriteList(wanted, feature, 0, *AsDynamicTensors(out), arena)
                 : WriteDefault(wanted, out);
    }
    if (is_list)
      return WriteList(wanted, feature, count, *AsDynamicTensors(out), arena);
    return count == room ? absl::OkStatus() : Misfit(wanted, count);
  }

  static absl::Status WriteList(const Feature& wanted, std::string_view feature,
                                int64_t count, DynamicTensor& out,
                                Arena& arena) {
    Shape shape = wanted.shape;
    shape[0] = count / shape.Row().value_count();
    if (shape.value_count() != count) return Misfit(wanted, count);
    out = DynamicTensor::Make(wanted.dtype, shape, arena);
    ReadFeature(feature, wanted.dtype, out.bytes(), count);
    return absl::OkStatus();
  }

  static std::optional<std::string_view> FindFeatureList(
      std::string_view record, std::string_view name) {
    std::optional<std::string_view> found;
    ForEachFeatureList(record,
                       [&](std::string_view key, std::string_view list) {
                         if (key == name) found = list;
                       });
    return found;
  }

  // The steps of a feature list lie along the first axis.
  static absl::Status WriteSequence(const Feature& wanted,
                                    std::string_view list, std::byte* out,
                                    Arena& arena) {
    std::vector<std::string_view> steps;
    ForEachStep(list, [&](std::string_view step) { steps.push_back(step); });
    Shape shape = wanted.shape;
    if (shape.empty() ||
        (shape[0] != kUnknownDim && shape[0] != std::ssize(steps))) {
      return InvalidArgument("feature '", wanted.name, "' is a sequence of ",
                             steps.size(),
                             " steps, which do not fit the shape ", shape,
                             "; -1 takes any number");
    }
    shape[0] = std::ssize(steps);
    if (!wanted.shape.is_known())
      out = (*AsDynamicTensors(out) =
                 DynamicTensor::Make(wanted.dtype, shape, arena))
                .bytes();
    const int64_t each = shape.Row().value_count();
    for (size_t i = 0; i < steps.size(); ++i) {
      const int64_t count = ReadFeature(steps[i], wanted.dtype, out, each);
      if (count == kNoSuchList)
        MF_RETURN_IF_ERROR(CheckHasNoList(wanted, steps[i]));
      if (count != each) {
        return InvalidArgument("step ", i, " of feature '", wanted.name,
                               "' has ", std::max<int64_t>(count, 0),
                               " values, but the shape ", wanted.shape, " has ",
                               each, " in a step");
      }
      out += each * DTypeSize(wanted.dtype);
    }
    return absl::OkStatus();
  }

  static absl::Status CheckHasNoList(const Feature& wanted,
                                     std::string_view feature) {
    const std::optional<DType> dtype = DTypeOfFeature(feature);
    if (!dtype) return absl::OkStatus();
    return InvalidArgument("feature '", wanted.name, "' holds ", *dtype,
                           ", not ", wanted.dtype);
  }

  static absl::Status WriteDefault(const Feature& wanted, std::byte* out) {
    if (!wanted.default_value)
      return InvalidArgument("feature '", wanted.name,
                             "' is missing, and has no default");
    const Tensor& values = *wanted.default_value;
    const int64_t size = DTypeSize(wanted.dtype);
    GatherStrided(values.bytes(), std::array{wanted.shape.value_count()},
                  std::array{values.byte_size() == size ? 0 : size}, size, out);
    return absl::OkStatus();
  }

  static absl::Status Misfit(const Feature& wanted, int64_t count) {
    return InvalidArgument("feature '", wanted.name, "' has ", count,
                           " values, which do not fit the shape ",
                           wanted.shape);
  }

  const std::vector<Feature> features_;
  bool has_lists_ = false;
  std::vector<int64_t> bytes_;
  std::vector<int64_t> counts_;
  absl::flat_hash_map<std::string_view, int64_t> numbers_;
};

std::string DescribeFeatures(const std::vector<Feature>& features) {
  std::string text;
  for (const Feature& feature : features) {
    text += Concat(", ", feature.name, ": ", feature.dtype, feature.shape);
    const std::optional<Tensor>& given = feature.default_value;
    if (!given || !given->status().ok()) continue;
    text += " or ";
    text += given->dtype() == DType::kString
                ? absl::StrJoin(given->values<std::string_view>(), " ",
                                absl::StreamFormatter())
                : ChecksumText(
                      Checksum({reinterpret_cast<const char*>(given->bytes()),
                                static_cast<size_t>(given->byte_size())}));
  }
  return text;
}

absl::StatusOr<Binding> BindParser(
    const std::shared_ptr<const ExampleParser>& parser,
    const FieldSpec& records) {
  if (records.dtype != DType::kString)
    return InvalidArgument("field ", records, " does not hold strings");
  if (parser->features().empty())
    return InvalidArgument("features must name at least one");
  Binding binding = {.row_wise = true};
  for (const Feature& feature : parser->features()) {
    MF_RETURN_IF_ERROR(Annotate(Concat("feature '", feature.name, "'"),
                                CheckFeature(feature)));
    Shape shape = feature.shape;
    if (!records.shape.empty())
      std::ranges::replace(shape, kUnknownDim, kRaggedDim);
    shape.insert(shape.begin(), records.shape.begin(), records.shape.end());
    binding.output.push_back({feature.name, feature.dtype, shape});
  }
  binding.run = [parser, each = records.shape.value_count()](const Call& call) {
    return parser->Parse(
        std::span(reinterpret_cast<const std::string_view*>(call.in[0]),
                  call.count * each),
        call.out, call.arena);
  };
  return binding;
}

}  // namespace
}  // namespace internal

Function fn::ParseExample(std::vector<Feature> features) {
  const auto narrowed = [features](const std::vector<std::string>& wanted) {
    std::vector<Feature> kept = features;
    std::erase_if(kept, [&](const Feature& feature) {
      return std::ranges::count(wanted, feature.name) == 0;
    });
    return ParseExample(std::move(kept));
  };
  std::string constants = internal::DescribeFeatures(features);
  return internal::MakeFunction(
      {.name = "parse_example",
       .bind =
           [parser = std::make_shared<const internal::ExampleParser>(
                std::move(features))](const ElementSpec& input) {
             return internal::BindParser(parser, input[0]);
           },
       .costly = true,
       .usual_field = "record",
       .constants = std::move(constants),
       .narrowed = narrowed});
}

}  // namespace mirrorfeed
