// More of the built-in functions of random pipelines, beside naive versions of
// them: those that are given their field by name.

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/interface/numeric.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/runtime/stream_model.h"

namespace mirrorfeed::test {
namespace {

Twin MapOfFields(const Function& function, const MapOptions& options,
                 const std::function<void(Arrays&)>& change) {
  return {[=](const Dataset& in) { return in.Map(function, options); },
          [=](model::StagePtr in) {
            return model::Map(std::move(in), [=](model::Element& element) {
              change(element.fields);
            });
          }};
}

std::string NewFieldName(Dice& dice) {
  return "new" + std::to_string(dice.Between(0, 1 << 30));
}

std::optional<Twin> RandomClip(Dice& dice, const FieldSpec& spec,
                               size_t field) {
  if (spec.dtype > DType::kFloat64) return std::nullopt;
  const int64_t low = dice.Between(-3, 8);
  const int64_t high = dice.Between(8, 300);
  const bool has_high = dice.OneIn(2);
  return MapOfFields(
      fn::Clip(low, has_high ? std::optional<Number>(high) : std::nullopt),
      {spec.name}, [=](Arrays& fields) {
        for (double& value : fields[field].values) {
          value = std::max<double>(value, low);
          if (has_high) value = std::min<double>(value, high);
        }
      });
}

std::optional<Twin> RandomHash(Dice& dice, const Pipeline& pipeline,
                               size_t field) {
  const FieldSpec& spec = pipeline.spec[field];
  const bool is_text = spec.dtype == DType::kString;
  if (!is_text && !internal::IsInteger(spec.dtype)) return std::nullopt;
  std::vector<int64_t> buckets = {dice.Between(2, 200)};
  if (!spec.shape.empty() && !pipeline.may_have_flaws) {
    while (std::ssize(buckets) < spec.shape.back())
      buckets.push_back(dice.Between(2, 200));
  }
  std::optional<std::string> mask;
  if (dice.OneIn(2)) mask = is_text ? "" : "3";
  return MapOfFields(
      fn::HashBucket(buckets, {mask}), {spec.name}, [=](Arrays& fields) {
        fields[field].spec.dtype = DType::kInt64;
        for (size_t i = 0; double& value : fields[field].values) {
          const std::string text =
              is_text ? TextOf(value)
                      : std::to_string(static_cast<int64_t>(value));
          const uint64_t hash = XXH3_64bits(text.data(), text.size());
          const uint64_t count = buckets[i++ % buckets.size()];
          value = static_cast<double>(!mask          ? hash % count
                                      : text == mask ? 0
                                                     : 1 + hash % (count - 1));
        }
      });
}

Twin RandomCopy(Dice& dice, const FieldSpec& spec, size_t field) {
  const std::string into = NewFieldName(dice);
  return MapOfFields(fn::Copy(into), {spec.name}, [=](Arrays& fields) {
    Array copy = fields[field];
    copy.spec.name = into;
    fields.insert(fields.begin() + field + 1, std::move(copy));
  });
}

// That field and some that are sure to have its shape, in any order.
std::vector<size_t> FieldsToStack(Dice& dice, const Pipeline& pipeline,
                                  size_t field) {
  const FieldSpec& first = pipeline.spec[field];
  std::vector<size_t> chosen = {field};
  for (int axis = pipeline.shared_axes; axis < std::ssize(first.shape);
       ++axis) {
    if (first.shape[axis] < 0) return chosen;
  }
  for (size_t other = 0; other < pipeline.spec.size(); ++other) {
    const FieldSpec& spec = pipeline.spec[other];
    if (other != field && spec.shape == first.shape && !dice.OneIn(4) &&
        (spec.dtype == DType::kString) == (first.dtype == DType::kString))
      chosen.insert(chosen.begin() + dice.Between(0, std::ssize(chosen)),
                    other);
  }
  return chosen;
}

Twin RandomStack(Dice& dice, Pipeline& pipeline, size_t field) {
  const std::vector<size_t> chosen = FieldsToStack(dice, pipeline, field);
  std::vector<std::string> names;
  std::optional<DType> dtype;
  for (const size_t each : chosen) {
    names.push_back(pipeline.spec[each].name);
    // It holds every value of the model.
    if (pipeline.spec[each].dtype != pipeline.spec[field].dtype)
      dtype = DType::kFloat64;
  }
  const int64_t rank = std::ssize(pipeline.spec[field].shape);
  // Which rows a flaw would spoil after any other is not specified.
  const int64_t axis = pipeline.may_have_flaws ? rank : dice.Between(0, rank);
  pipeline.shared_axes = std::min<int>(pipeline.shared_axes, axis);
  const std::string into = NewFieldName(dice);
  const int64_t given = dice.OneIn(2) ? axis : axis - rank - 1;
  return MapOfFields(
      fn::Stack(names, into, {dtype, given}), {}, [=](Arrays& fields) {
        const FieldSpec& first = fields[field].spec;
        Array stacked = {{into, dtype.value_or(first.dtype), first.shape}};
        Shape& shape = stacked.spec.shape;
        const int64_t run = Shape(std::span(shape).subspan(axis)).value_count();
        for (int64_t i = 0; i < shape.value_count(); i += run) {
          for (const size_t each : chosen)
            std::copy_n(fields[each].values.begin() + i, run,
                        std::back_inserter(stacked.values));
        }
        shape.insert(shape.begin() + axis, std::ssize(chosen));
        fields[std::ranges::min(chosen)] = std::move(stacked);
        std::erase_if(fields, [&](const Array& each) {
          return std::ranges::count(names, each.spec.name) > 0;
        });
      });
}

std::optional<Twin> RandomLengthFilter(Dice& dice, Pipeline& pipeline,
                                       size_t field) {
  const FieldSpec spec = pipeline.spec[field];
  if (pipeline.may_be_endless || pipeline.may_have_flaws ||
      (spec.shape.empty() && spec.dtype != DType::kString))
    return std::nullopt;
  pipeline.random_access = false;
  const int64_t least = dice.Between(0, 2);
  // The texts of two digits have 34 bytes.
  const int64_t most = spec.shape.empty() ? 34 : dice.Between(2, 5);
  const auto fits = [=](const model::Element& element) {
    const Array& array = element.fields[field];
    const int64_t length = array.spec.shape.empty()
                               ? std::ssize(TextOf(array.values[0]))
                               : array.spec.shape[0];
    return least <= length && length <= most;
  };
  return Twin{
      [=](const Dataset& in) {
        return in.Filter(fn::LengthBetween(least, most), {spec.name});
      },
      [=](model::StagePtr in) { return model::Filter(std::move(in), fits); }};
}

}  // namespace

std::optional<Twin> RandomFieldFunction(Dice& dice, Pipeline& pipeline) {
  const size_t field = dice.Between(0, std::ssize(pipeline.spec) - 1);
  switch (dice.Between(0, 6)) {
    case 0:
      return RandomClip(dice, pipeline.spec[field], field);
    case 1:
      return RandomHash(dice, pipeline, field);
    case 2:
      return RandomLengthFilter(dice, pipeline, field);
    case 3:
    case 4:
      return RandomCopy(dice, pipeline.spec[field], field);
    default:
      return RandomStack(dice, pipeline, field);
  }
}

}  // namespace mirrorfeed::test
