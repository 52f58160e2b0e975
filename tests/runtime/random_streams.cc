// The stages of random pipelines that stream_model.h follows.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/files.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/runtime/stream_model.h"
#include "tests/support/scratch_folder.h"

namespace mirrorfeed::test {
namespace {

using model::Element;
using model::StagePtr;
using MaybeTwin = std::optional<Twin>;

// A small number that follows from all of an element's values.
int64_t Digest(const Arrays& fields) {
  double sum = 0;
  for (const Array& field : fields)
    sum = std::accumulate(field.values.begin(), field.values.end(), sum);
  return static_cast<int64_t>(std::fmod(std::abs(sum), 12));
}

Arrays FieldsOf(const ElementSpec& spec, const ElementView& element) {
  Arrays fields;
  for (const FieldSpec& field : spec)
    fields.push_back(ToArray(field.name, element[field.name]));
  return fields;
}

std::optional<size_t> IntegerScalar(const ElementSpec& spec) {
  const auto found = std::ranges::find_if(spec, [](const FieldSpec& field) {
    return field.dtype == DType::kInt64 && field.shape.empty();
  });
  return found != spec.end() ? std::optional(found - spec.begin())
                             : std::nullopt;
}

Twin RandomFilter(Dice& dice, Pipeline& pipeline) {
  pipeline.random_access = false;
  const ElementSpec spec = pipeline.spec;
  if (const auto key = IntegerScalar(spec);
      key && !pipeline.may_have_flaws && dice.OneIn(2)) {
    return {[=](const Dataset& in) {
              return in.Filter(fn::ModEqual(2, 0), {spec[*key].name});
            },
            [=](StagePtr in) {
              return model::Filter(std::move(in), [=](const Element& element) {
                return std::fmod(element.fields[*key].values[0], 2) == 0;
              });
            }};
  }
  const bool pure = !dice.OneIn(3);
  const int64_t bound = dice.Pick({2, 6, 10});
  const auto keeps = [=](const Arrays& fields, int64_t& calls) {
    return (Digest(fields) + (pure ? 0 : ++calls)) % 12 < bound;
  };
  return {[=](const Dataset& in) {
            const auto calls = std::make_shared<int64_t>(0);
            return in.Filter(Function::Predicate(
                [=](const ElementView& element) {
                  return keeps(FieldsOf(spec, element), *calls);
                },
                {.name = pure ? "pure" : "stateful",
                 .pure = pure,
                 .save = [calls] { return std::to_string(*calls); },
                 .restore =
                     [calls](std::string_view state) {
                       *calls = std::stoll(std::string(state));
                       return absl::OkStatus();
                     }}));
          },
          [=](StagePtr in) {
            return model::Filter(
                std::move(in),
                [=, calls = int64_t{0}](const Element& element) mutable {
                  model::Receive(element);
                  return keeps(element.fields, calls);
                });
          }};
}

// Makes the shapes depend on the data.
Twin RandomResize(Dice& dice, Pipeline& pipeline) {
  const ElementSpec given = pipeline.spec;
  const ElementSpec output = {
      {"list", dice.OneIn(4) ? DType::kString : dice.NumericDType(),
       dice.Pick<Shape>({{-1}, {-1}, {-1, 2}, {2, -1}, {-1, -1}})},
      {"digest", DType::kInt64}};
  const auto results = [output](const Arrays& fields) {
    const int64_t digest = Digest(fields);
    Arrays made = {{output[0]}, {output[1], {static_cast<double>(digest)}}};
    std::ranges::replace(made[0].spec.shape, -1, digest % 4);
    made[0].values.resize(made[0].spec.shape.value_count());
    std::iota(made[0].values.begin(), made[0].values.end(), digest);
    return made;
  };
  const Function function = Function::OnElement(
      [=](const ElementView& in, const ElementWriter& out) {
        for (const Array& result : results(FieldsOf(given, in))) {
          out.Resize(result.spec.name, result.spec.shape);
          WriteArray(result, out);
        }
        return absl::OkStatus();
      },
      {.name = "resize", .output = output, .resizes = true, .pure = true});
  pipeline.shared_axes = 0;
  return {[=](const Dataset& in) { return in.Map(function); },
          [=](StagePtr in) {
            return model::Map(std::move(in), [=](Element& element) {
              element.fields = results(element.fields);
            });
          }};
}

Twin RandomInterleave(Dice& dice, Pipeline& pipeline) {
  const ElementSpec spec = pipeline.spec;
  const int64_t cycle = dice.Pick({1, 2, 3, 7});
  const int64_t block = dice.Pick({1, 1, 2, 40});
  const bool shuffles = dice.OneIn(3);
  const bool varies = dice.OneIn(3);
  const auto inner = [=](int64_t digest) {
    Dataset data = Range(digest, digest + digest % 5);
    if (shuffles) data = data.Shuffle(3, {digest, true});
    return varies ? data.Map(internal::Arange()) : data;
  };
  const auto modelled = [=](const Element& outer) {
    const int64_t digest = Digest(outer.fields);
    std::vector<Element> elements;
    for (int64_t value = digest; value < digest + digest % 5; ++value) {
      Array field = {{"value", DType::kInt64, varies ? Shape{value} : Shape{}}};
      field.values.resize(field.spec.shape.value_count());
      std::iota(field.values.begin(), field.values.end(), varies ? 0 : value);
      elements.push_back({{field}});
    }
    StagePtr source = model::Source(elements);
    return shuffles ? model::Shuffle(std::move(source), 3, {.seed = digest})
                    : std::move(source);
  };
  pipeline.random_access = false;
  pipeline.shared_axes = 0;
  return {[=](const Dataset& in) {
            return in.Interleave(
                [=](const ElementView& outer) {
                  return inner(Digest(FieldsOf(spec, outer)));
                },
                {cycle, block, inner(0)});
          },
          [=](StagePtr in) {
            return model::Interleave(std::move(in), modelled, cycle, block);
          }};
}

MaybeTwin RandomPadding(Dice& dice, Pipeline& pipeline) {
  const ElementSpec spec = pipeline.spec;
  PaddedBatchOptions options = {.drop_remainder = dice.OneIn(4),
                                .padding_value = dice.Between(0, 9),
                                .pad_to_multiple = dice.Pick({1, 1, 3})};
  if (!spec[0].shape.empty() &&
      !FindField(spec, spec[0].name + "_length").ok() && dice.OneIn(2))
    options.lengths = {spec[0].name};
  const std::vector<int64_t> sizes = {dice.Between(1, 5), dice.Between(1, 9),
                                      dice.Between(1, 3)};
  const size_t key = dice.OneIn(2) ? IntegerScalar(spec).value_or(0) : 0;
  const bool is_scalar = spec[key].shape.empty();
  pipeline.random_access = false;
  pipeline.shared_axes = 1;
  if (dice.OneIn(2) || (is_scalar && spec[key].dtype != DType::kInt64)) {
    pipeline.batch_size = sizes[0];
    return Twin{
        [=](const Dataset& in) { return in.PaddedBatch(sizes[0], options); },
        [=](StagePtr in) {
          return model::Buckets(
              std::move(in), spec, [](const Element&) { return 0; }, {sizes[0]},
              options);
        }};
  }
  const auto bucket_of = [=](const Element& element) {
    const Array& field = element.fields[key];
    const double length = is_scalar ? field.values[0] : field.spec.shape[0];
    return length < 2 ? 0 : length < 7 ? 1 : 2;
  };
  return Twin{
      [=](const Dataset& in) {
        return in.BucketByLength(spec[key].name, {2, 7}, sizes, options);
      },
      [=](StagePtr in) {
        return model::Buckets(std::move(in), spec, bucket_of, sizes, options);
      }};
}

// Into ragged batches, through a function, and out again.
MaybeTwin RandomRaggedTrip(Dice& dice, Pipeline& pipeline) {
  const auto fits = [](const FieldSpec& field) {
    return field.shape.empty() || field.shape.Row().is_known();
  };
  if (!std::ranges::all_of(pipeline.spec, fits)) return std::nullopt;
  const int64_t size = dice.Between(1, 5);
  const Function same = pipeline.spec[0].dtype == DType::kString
                            ? internal::Identity()
                            : fn::Multiply(1);
  const MapOptions on_first = {.field = pipeline.spec[0].name};
  const auto as_it_is = [](StagePtr in) { return in; };
  pipeline.random_access = false;
  pipeline.Append(
      {[=](const Dataset& in) { return in.RaggedBatch(size); }, as_it_is});
  pipeline.Append(
      {[=](const Dataset& in) { return in.Map(same, on_first); }, as_it_is});
  // All that shows is that the input is read a batch at a time.
  return Twin{&Dataset::Unbatch, [size](StagePtr in) {
                return model::Simple(
                    std::move(in),
                    [size, batch = std::deque<Element>()](
                        model::Stage& from) mutable -> model::MaybeElement {
                      for (int64_t left = batch.empty() ? size : 0; left > 0;
                           --left) {
                        if (const model::MaybeElement element = from.Next())
                          batch.push_back(*element);
                      }
                      if (batch.empty()) return std::nullopt;
                      Element first = batch.front();
                      batch.pop_front();
                      return first;
                    });
              }};
}

Twin Renaming(const ElementSpec& spec, const std::string& suffix) {
  std::map<std::string, std::string> names;
  for (const FieldSpec& field : spec) names[field.name] = field.name + suffix;
  return {[=](const Dataset& in) { return in.Rename(names); },
          [=](StagePtr in) {
            return model::Map(std::move(in), [=](Element& element) {
              for (Array& field : element.fields) field.spec.name += suffix;
            });
          }};
}

// Leaves out one field, and reverses the rest.
Twin RandomSelect(Dice& dice, const ElementSpec& spec) {
  const int64_t left_out = dice.Between(0, std::ssize(spec) - 1);
  const auto select = [left_out](auto& fields) {
    fields.erase(fields.begin() + left_out);
    std::ranges::reverse(fields);
  };
  std::vector<std::string> names;
  for (const FieldSpec& field : spec) names.push_back(field.name);
  select(names);
  return {[=](const Dataset& in) { return in.Select(names); },
          [=](StagePtr in) {
            return model::Map(std::move(in), [=](Element& element) {
              select(element.fields);
            });
          }};
}

MaybeTwin RandomZip(Dice& dice, Pipeline& pipeline) {
  Pipeline other = RandomPipeline(dice, 3);
  if (other.spec.empty()) return std::nullopt;
  other.Append(
      Renaming(other.spec, "." + std::to_string(dice.Between(0, 1 << 30))));
  const Pipeline first = pipeline;
  pipeline.stages.clear();
  pipeline.shared_axes = 0;
  pipeline.random_access &= other.random_access;
  pipeline.may_have_flaws |= other.may_have_flaws;
  pipeline.may_end_early |= other.may_end_early;
  pipeline.may_be_endless &= other.may_be_endless;
  return Twin{
      [=](const Dataset&) { return Zip({first.Build(), other.Build()}); },
      [=](StagePtr) {
        return model::Zip(first.BuildModel(), other.BuildModel());
      }};
}

// Joins the pipeline with a shuffled copy of itself.
Twin RandomJoin(Dice& dice, Pipeline& pipeline) {
  const Pipeline first = pipeline;
  const auto second = [=] {
    return first.Build().Shuffle(3, {1, true}).Skip(1);
  };
  const auto second_model = [=] {
    return model::Skip(model::Shuffle(first.BuildModel(), 3, {.seed = 1}), 1);
  };
  pipeline.random_access = false;
  if (dice.OneIn(2)) {
    return {[=](const Dataset& in) { return in.Concatenate(second()); },
            [=](StagePtr in) {
              return model::Concatenate(std::move(in), second_model());
            }};
  }
  const SampleOptions options = {{1, dice.Pick({0.2, 1.0, 3.0})},
                                 dice.Between(0, 9),
                                 !dice.OneIn(3),
                                 !first.may_be_endless && dice.OneIn(3)};
  pipeline.stages.clear();
  return {[=](const Dataset&) {
            return SampleFromDatasets({first.Build(), second()}, options);
          },
          [=](StagePtr) {
            return model::Sample(first.BuildModel(), second_model(), options);
          }};
}

MaybeTwin RandomSelection(Dice& dice, Pipeline& pipeline) {
  if (pipeline.may_be_endless) return std::nullopt;
  if (pipeline.may_have_flaws && dice.OneIn(2)) {
    pipeline.may_have_flaws = pipeline.random_access = false;
    return Twin{&Dataset::IgnoreErrors, model::IgnoreErrors};
  }
  return dice.OneIn(2) ? RandomFilter(dice, pipeline)
                       : RandomInterleave(dice, pipeline);
}

}  // namespace

std::optional<Twin> RandomStreamStage(Dice& dice, Pipeline& pipeline) {
  if (pipeline.spec.size() > 1 && !pipeline.may_have_flaws && dice.OneIn(4))
    return RandomSelect(dice, pipeline.spec);
  const int64_t kind = dice.Between(0, 13);
  if (kind < 4) return RandomSelection(dice, pipeline);
  if (kind == 4) return RandomZip(dice, pipeline);
  if (kind == 5) return RandomJoin(dice, pipeline);
  if (kind == 6) return Twin{&Dataset::Cache, model::Cache};
  if (kind == 7 && FindField(pipeline.spec, "index").ok())
    return Renaming(pipeline.spec, "'");
  if (kind == 7) {
    pipeline.shared_axes = 0;
    return Twin{[](const Dataset& in) { return in.Enumerate(5); },
                [](StagePtr in) { return model::Enumerate(std::move(in), 5); }};
  }
  // The shape of an element that fails is not specified.
  if (pipeline.may_have_flaws) return std::nullopt;
  if (kind < 11) return RandomResize(dice, pipeline);
  return kind < 13 ? RandomPadding(dice, pipeline)
                   : RandomRaggedTrip(dice, pipeline);
}

Twin RandomTextFiles(Dice& dice, int64_t count, Pipeline& pipeline) {
  const auto folder = std::make_shared<ScratchFolder>();
  std::vector<std::string> texts(dice.Between(1, 3));
  std::vector<Element> elements;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(dice.Between(0, 255));
    texts[i * texts.size() / count] +=
        TextOf(value) + (dice.OneIn(2) ? "\n" : "\r\n");
    elements.push_back({{{{"line", DType::kString}, {value}}}});
  }
  Files files;
  for (const std::string& text : texts)
    files.patterns.push_back(
        folder->Write(std::to_string(files.patterns.size()), text));
  if (dice.OneIn(4)) {
    // The model tells errors by their stage.
    files.patterns.insert(files.patterns.begin(), "stage 1, which is missing");
    elements.insert(elements.begin(), {.flaws = {{.stage = 1}}});
    pipeline.may_have_flaws = true;
    pipeline.random_access = false;
  }
  return {[folder, files](const Dataset&) { return TextLines(files); },
          [=](StagePtr) {
            return model::Map(model::Source(elements), model::Receive);
          }};
}

}  // namespace mirrorfeed::test
