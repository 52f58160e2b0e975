// The maps of random pipelines: built-in functions beside naive versions of
// them, and callables of each form.

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

#include "kernels/interface/philox.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/runtime/random_pipeline.h"

namespace mirrorfeed::test {
namespace {

using model::Element;
using model::StagePtr;

// Where a map goes, and the fields that it is given.
struct Site {
  bool Reads(const Array& field) const {
    return !options.field || *options.field == field.spec.name;
  }

  int number;
  MapOptions options;
  ElementSpec given;
};

struct Limits {
  double lowest;
  double highest;
};

std::optional<Limits> IntegerLimits(DType dtype) {
  if (dtype == DType::kUInt8) return Limits{0, 255};
  if (dtype == DType::kInt16) return Limits{-32768, 32767};
  if (dtype == DType::kInt32) return Limits{-0x1p31, 0x1p31 - 1};
  // Values stay far below this, so they never wrap or lose a bit in a fake.
  if (dtype == DType::kInt64) return Limits{-0x1p52, 0x1p52 - 1};
  return std::nullopt;
}

// What an exact result becomes in `dtype`.
double Wrap(double value, DType dtype) {
  if (dtype == DType::kFloat32) return static_cast<float>(value);
  const std::optional<Limits> limits = IntegerLimits(dtype);
  if (!limits) return value;
  const double span = limits->highest - limits->lowest + 1;
  return value - span * std::floor((value - limits->lowest) / span);
}

void Cast(Array& field, DType dtype) {
  const std::optional<Limits> limits = IntegerLimits(dtype);
  const bool saturates = limits && !IntegerLimits(field.spec.dtype);
  for (double& value : field.values) {
    value = saturates
                ? std::clamp(std::trunc(value), limits->lowest, limits->highest)
                : Wrap(value, dtype);
  }
  field.spec.dtype = dtype;
}

void Normalize(Array& field, const std::vector<double>& mean) {
  for (size_t i = 0; i < field.values.size(); ++i) {
    const auto offset = static_cast<float>(mean[i % mean.size()]);
    field.values[i] = (static_cast<float>(field.values[i]) - offset) / 3.0F;
  }
  field.spec.dtype = DType::kFloat32;
}

void OneHot(Array& field, int depth) {
  for (const double index : std::exchange(field.values, {})) {
    for (int i = 0; i < depth; ++i) field.values.push_back(i == index ? 1 : 0);
  }
  field.spec.dtype = DType::kFloat32;
  field.spec.shape.push_back(depth);
}

void Reshape(Array& field, Shape shape) {
  const int64_t known = -std::accumulate(shape.begin(), shape.end(), int64_t{1},
                                         std::multiplies());
  std::ranges::replace(shape, -1, std::ssize(field.values) / known);
  field.spec.shape = shape;
}

void Transpose(Array& field, const std::vector<int64_t>& axes) {
  const Array old = field;
  Shape& shape = field.spec.shape;
  for (size_t k = 0; k < axes.size(); ++k) shape[k] = old.spec.shape[axes[k]];
  for (int64_t to = 0; to < std::ssize(old.values); ++to) {
    std::vector<int64_t> place(axes.size());
    for (int64_t k = std::ssize(axes) - 1, rest = to; k >= 0; --k) {
      place[axes[k]] = rest % shape[k];
      rest /= shape[k];
    }
    int64_t from = 0;
    for (size_t k = 0; k < axes.size(); ++k) {
      from = from * old.spec.shape[k] + place[k];
    }
    field.values[to] = old.values[from];
  }
}

// A function of whole elements spoils all rows if one is flawed.
void SpreadFlaws(Element& element) {
  for (model::Flaw& flaw : element.flaws) flaw.rows.clear();
}

Twin MapTwin(const Site& site, const std::function<Function()>& make,
             const std::function<void(Element&)>& change) {
  MapOptions options = site.options;
  if (site.given.size() > 1) options.field = "*";
  return {[=](const Dataset& in) { return in.Map(make(), options); },
          [=](StagePtr in) { return model::Map(std::move(in), change); }};
}

Twin PerField(const Site& site, const Function& function,
              const std::function<void(Array&)>& change) {
  return MapTwin(
      site, [=] { return function; },
      [=](Element& element) {
        for (Array& field : element.fields) {
          if (site.Reads(field)) change(field);
        }
      });
}

std::optional<Twin> RandomArithmetic(Dice& dice, const Site& site,
                                     const Pipeline& pipeline) {
  const auto has = [&](DType dtype) {
    return std::ranges::count(site.given, dtype, &FieldSpec::dtype) > 0;
  };
  if (has(DType::kString)) return std::nullopt;
  const int64_t kind = dice.Between(0, 4);
  if (kind < 2) {
    const int64_t operand = dice.Pick({-2, 3});
    return PerField(site, kind == 0 ? fn::Add(operand) : fn::Multiply(operand),
                    [=](Array& field) {
                      for (double& x : field.values) {
                        x = Wrap(kind == 0 ? x + operand : x * operand,
                                 field.spec.dtype);
                      }
                    });
  }
  if (kind == 2) {
    const DType dtype = dice.NumericDType();
    return PerField(site, fn::Cast(dtype), [=](Array& f) { Cast(f, dtype); });
  }
  if (site.given.size() > 1 || has(DType::kComplex128)) return std::nullopt;
  const FieldSpec& only = site.given[0];
  if (kind == 3 && IntegerLimits(only.dtype)) {
    return PerField(site, fn::OneHot(3), [](Array& f) { OneHot(f, 3); });
  }
  std::vector<double> mean = {1.5};
  if (!only.shape.empty() && only.shape.back() > 0 &&
      !pipeline.may_have_flaws) {
    mean.resize(only.shape.back());
    std::iota(mean.begin(), mean.end(), 0.5);
  }
  return PerField(site, fn::Normalize(mean, {3}),
                  [=](Array& f) { Normalize(f, mean); });
}

std::optional<Twin> RandomRearrangement(Dice& dice, const Site& site,
                                        Pipeline& pipeline) {
  if (dice.OneIn(5)) return PerField(site, internal::Identity(), [](Array&) {});
  // Which rows a flaw would spoil after these is not specified.
  if (site.given.size() > 1 || pipeline.may_have_flaws) return std::nullopt;
  pipeline.shared_axes = 0;
  const Shape& shape = site.given[0].shape;
  if (dice.OneIn(2)) {
    std::vector<int64_t> axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    for (int64_t k = std::ssize(axes) - 1; k > 0; --k) {
      std::swap(axes[k], axes[dice.Between(0, k)]);
    }
    return PerField(site, fn::Transpose(axes),
                    [=](Array& f) { Transpose(f, axes); });
  }
  const int64_t first = shape.empty() ? 1 : std::max<int64_t>(shape[0], 1);
  const int64_t last = shape.empty() ? 1 : std::max<int64_t>(shape.back(), 1);
  const auto target = dice.Pick<Shape>({{-1}, {first, -1}, {-1, last}});
  return PerField(site, fn::Reshape(target),
                  [=](Array& f) { Reshape(f, target); });
}

std::optional<Twin> RandomAssertion(Dice& dice, const Site& site,
                                    Pipeline& pipeline) {
  const FieldSpec& only = site.given[0];
  if (site.given.size() > 1 || only.dtype > DType::kFloat64) {
    return std::nullopt;
  }
  pipeline.may_have_flaws = true;
  const int64_t bound = dice.Between(-5, 10);
  return MapTwin(
      site, [=] { return internal::AssertGreater(bound); },
      [=](Element& element) {
        for (const Array& field : element.fields) {
          if (!site.Reads(field) || field.values.empty()) continue;
          if (std::ranges::min(field.values) > bound) continue;
          element.flaws.push_back({site.number});
        }
        SpreadFlaws(element);
      });
}

Twin StatefulRandom(const Site& site, Pipeline& pipeline) {
  pipeline.random_access = false;
  pipeline.shared_axes = 0;
  return MapTwin(
      site, [] { return internal::StatefulRandom(10, 200, 5); },
      [site, draws = uint64_t{0}](Element& element) mutable {
        model::Receive(element);
        const internal::PhiloxStream words = {.key = 5, .stream = 1};
        for (Array& field : element.fields) {
          if (!site.Reads(field)) continue;
          field = {{field.spec.name, DType::kInt64},
                   {static_cast<double>(10 + words.Word64(draws++) % 190)}};
        }
      });
}

// A user's function, which the model and the callable both apply.
struct UsersFunction {
  enum class Form : uint8_t { kOnValue, kOnElement, kOnStack };

  // `calls` is the state of one that is not pure.
  double OfValue(double value, int64_t& calls) const {
    if (fails && std::fmod(value, 29) == 11) throw std::runtime_error("eleven");
    return std::floor(value / 2) + (pure ? 1 : ++calls % 50);
  }

  Arrays OfElement(Arrays fields, int64_t& calls) const {
    for (Array& field : fields) {
      // The order of the values shows whether it was given a whole element.
      if (form != Form::kOnValue) std::ranges::reverse(field.values);
      for (double& value : field.values) {
        value = Wrap(OfValue(value, calls), field.spec.dtype);
      }
    }
    if (!output) return fields;
    Arrays results;
    for (FieldSpec spec : *output) {
      if (!spec.shape.empty()) spec.shape = {fields[0].spec.shape[0]};
      std::vector<double> values = fields[0].values;
      values.resize(spec.shape.value_count(), 1);
      results.push_back({spec, values});
    }
    return results;
  }

  Function MakeCallable(const ElementSpec& given) const;
  void ApplyToModel(const Site& site, Element& element, int64_t& calls) const;

  Form form;
  bool pure;
  bool fails;
  std::optional<ElementSpec> output;
};

Function UsersFunction::MakeCallable(const ElementSpec& given) const {
  const auto calls = std::make_shared<int64_t>(0);
  CallableOptions options = {.name = std::string(pure ? "pure" : "stateful") +
                                     (fails ? " failing" : "") + " of form " +
                                     std::to_string(static_cast<int>(form)),
                             .output = output,
                             .pure = pure};
  if (!pure) {
    options.save = [calls] { return std::to_string(*calls); };
    options.restore = [calls](std::string_view state) {
      *calls = std::stoll(std::string(state));
      return absl::OkStatus();
    };
  }
  if (form == Form::kOnValue) {
    return Function::OnValue<int64_t>(
        [*this, calls](int64_t value) {
          return static_cast<int64_t>(OfValue(value, *calls));
        },
        options);
  }
  const bool stacked = form == Form::kOnStack;
  const auto callable = [=, *this](const ElementView& in,
                                   const ElementWriter& out) {
    Arrays fields;
    for (const FieldSpec& field : given) {
      fields.push_back(ToArray(field.name, in[field.name]));
    }
    for (int64_t i = 0; i < (stacked ? fields[0].spec.shape[0] : 1); ++i) {
      for (const Array& result :
           OfElement(stacked ? model::RowOf(fields, i) : fields, *calls)) {
        WriteArray(result, out, i);
      }
    }
    return absl::OkStatus();
  };
  return stacked ? Function::OnStack(callable, options)
                 : Function::OnElement(callable, options);
}

void UsersFunction::ApplyToModel(const Site& site, Element& element,
                                 int64_t& calls) const {
  if (!pure) model::Receive(element);
  Arrays& fields = element.fields;
  const auto first = std::ranges::find_if(
      fields, [&](const Array& field) { return site.Reads(field); });
  const auto end = first + std::ssize(site.given);
  Arrays results;
  try {
    results = OfElement({first, end}, calls);
  } catch (const std::runtime_error&) {
    if (!pure) throw model::Failure{{site.number}};
    element.flaws.push_back({site.number});
    // Later stages still need the shapes.
    results =
        UsersFunction{form, pure, false, output}.OfElement({first, end}, calls);
  }
  if (form != Form::kOnValue) SpreadFlaws(element);
  fields.insert(fields.erase(first, end), results.begin(), results.end());
}

Twin RandomCallable(Dice& dice, Site site, Pipeline& pipeline) {
  using Form = UsersFunction::Form;
  const FieldSpec first = site.given[0];
  UsersFunction function = {dice.Pick({Form::kOnElement, Form::kOnStack}),
                            !dice.OneIn(3), dice.OneIn(5)};
  // A new list could then follow either of two fields.
  const auto is_list = [](const FieldSpec& field) {
    return !field.shape.empty() && field.shape[0] < 0;
  };
  const bool is_ambiguous = !first.shape.empty() && !is_list(first) &&
                            std::ranges::any_of(site.given, is_list);
  if (site.given.size() == 1 && first.dtype == DType::kInt64 && dice.OneIn(2)) {
    function.form = Form::kOnValue;
    // After a batch it fails by rows, which the model does not follow.
    function.fails &= first.shape.empty() || !function.pure;
  } else if (dice.OneIn(3) && !is_ambiguous) {
    const Shape shape = first.shape.empty() ? Shape{} : Shape{kUnknownDim};
    function.output = {{first.name, DType::kFloat64, shape},
                       {"text" + std::to_string(dice.Between(0, 1 << 30)),
                        DType::kString, shape}};
    pipeline.shared_axes = std::min(pipeline.shared_axes, 1);
  }
  if (!function.pure) site.options.num_parallel_calls.reset();
  pipeline.random_access &= function.pure;
  pipeline.may_have_flaws |= function.fails;
  return MapTwin(
      site, [=] { return function.MakeCallable(site.given); },
      [=, calls = int64_t{0}](Element& element) mutable {
        function.ApplyToModel(site, element, calls);
      });
}

}  // namespace

std::optional<Twin> RandomMap(Dice& dice, Pipeline& pipeline) {
  if (dice.OneIn(3)) return RandomFieldFunction(dice, pipeline);
  Site site = {.number = static_cast<int>(pipeline.stages.size()) + 1,
               .given = pipeline.spec};
  if (!dice.OneIn(3)) {
    site.given = {pipeline.spec[dice.Between(0, std::ssize(site.given) - 1)]};
    site.options.field = site.given[0].name;
  }
  if (dice.OneIn(3)) {
    site.options.num_parallel_calls = dice.Pick<int64_t>({kAuto, 1, 2});
  }
  const int64_t kind = dice.Between(0, 11);
  if (kind < 4) return RandomArithmetic(dice, site, pipeline);
  if (kind < 6) return RandomRearrangement(dice, site, pipeline);
  if (kind == 6) return RandomAssertion(dice, site, pipeline);
  if (kind == 7) return StatefulRandom(site, pipeline);
  return RandomCallable(dice, site, pipeline);
}

}  // namespace mirrorfeed::test
