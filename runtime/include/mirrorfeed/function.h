// What Map and Filter apply: a C++ callable, or a built-in function of `fn`.
//
// A Function is immutable and cheap to copy, and any thread may use it. Its
// copies share the callable.

#ifndef MIRRORFEED_FUNCTION_H_
#define MIRRORFEED_FUNCTION_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/element.h"
#include "mirrorfeed/tensor.h"

namespace mirrorfeed {

namespace internal {
struct Access;
struct FunctionDef;
}  // namespace internal

struct CallableOptions {
  // Shown in plans and errors.
  std::string name = "callable";

  // The fields that the callable writes, in place of those that it is given; by
  // default the same ones. A dimension of kUnknownDim follows that of the input
  // with the same name. In a new field only the first may be unknown, and
  // follows that of the first input, as the rows of a batch do. OnValue ignores
  // this.
  std::optional<ElementSpec> output = std::nullopt;

  // For OnElement: each unknown dimension of `output` is instead the callable's
  // to choose, with ElementWriter::Resize.
  bool resizes = false;

  // A promise that the result depends on the input alone, and that calls may
  // overlap. Such a callable runs in parallel, straight into the final buffer,
  // and only for elements that are delivered; to locate a failure it may run
  // twice. Any other runs on one thread, in order, once for each element.
  bool pure = false;

  // The state of a callable that is not pure, so that a feed can go back to a
  // position. Set both or neither.
  std::function<std::string()> save = nullptr;
  std::function<absl::Status(std::string_view)> restore = nullptr;
};

// An element's own generator, for the standard distributions. Its draws follow
// from the seed, the stage, the pass and the element's position; and but for
// DATA, the worker. They never depend on threads or timing.
class Random {
 public:
  using result_type = uint64_t;

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()();

 private:
  friend struct internal::Access;

  Random(uint64_t seed, uint64_t key) : seed_(seed), key_(key) {}

  uint64_t seed_;
  uint64_t key_;
  uint64_t draws_ = 0;
};

class Function {
 public:
  // An error that is returned or thrown ends the feed at that element.
  using Callable =
      std::function<absl::Status(const ElementView& in, const ElementWriter&)>;

  // Takes one element: a row, or after Batch, a whole global batch.
  static Function OnElement(Callable callable, CallableOptions options = {});

  // The same, for a callable that is pure but for its generator. Without a
  // seed, one is drawn. `options.pure` is ignored.
  using RandomCallable = std::function<absl::Status(
      const ElementView& in, const ElementWriter&, Random&)>;
  static Function OnElementRandomly(RandomCallable callable,
                                    std::optional<int64_t> seed,
                                    const CallableOptions& options = {});

  // Takes any number of elements, stacked along a new first axis, and must
  // treat each on its own. Faster than OnElement where elements are small.
  static Function OnStack(Callable callable, CallableOptions options = {});

  // For Filter. `options.output` is ignored.
  static Function Predicate(std::function<bool(const ElementView&)> keeps,
                            CallableOptions options = {});

  // Takes each value of a field, whose dtype must be that of `In`, and returns
  // the new one: OnValue<int64_t>([](int64_t x) { return x + 1; }).
  template <Value In, typename F>
  static Function OnValue(F callable, CallableOptions options = {}) {
    using Out = std::invoke_result_t<F&, In>;
    return OnValues(
        DTypeOf<In>(), DTypeOf<Out>(), std::move(options),
        [callable = std::move(callable)](const std::byte* in, int64_t count,
                                         std::byte* out) mutable {
          for (int64_t i = 0; i < count; ++i) {
            reinterpret_cast<Out*>(out)[i] =
                callable(reinterpret_cast<const In*>(in)[i]);
          }
        });
  }

  explicit Function(std::shared_ptr<const internal::FunctionDef> def)
      : def_(std::move(def)) {}
  const std::shared_ptr<const internal::FunctionDef>& def() const {
    return def_;
  }

 private:
  using ValueLoop = std::function<void(const std::byte*, int64_t, std::byte*)>;
  static Function OnValues(DType in, DType out, CallableOptions options,
                           ValueLoop loop);

  std::shared_ptr<const internal::FunctionDef> def_;
};

// A constant that keeps all 64 bits of an integer.
using Number = std::variant<int64_t, uint64_t, double>;

// What fn::ParseExample takes from a tf.train.Example.
struct Feature {
  std::string name;
  // kInt64, kFloat32 or kString.
  DType dtype = DType::kFloat32;
  // With a first dimension of kUnknownDim it is a list of any length, which is
  // empty if it is missing.
  Shape shape = {};
  // For any other that is missing: all its values, or one that stands for all.
  std::optional<Tensor> default_value = std::nullopt;
};

// Each is pure, and acts on every field that it is given; see
// MapOptions::field. Their arguments are checked by Map or Filter.
namespace fn {

// These keep the dtype. Integers wrap, and need a whole `value`.
Function Add(Number value);
Function Multiply(Number value);

// Floats round to nearest even. Into integers they truncate and saturate, and
// NaN gives 0. Integers wrap. Complex numbers lose their imaginary part.
Function Cast(DType dtype);

struct NormalizeOptions {
  // Computed in float32, or in float64 if it is that. Complex values stay
  // complex, with parts of this dtype.
  DType dtype = DType::kFloat32;
  int64_t axis = -1;
  // Values are first divided by this. It is needed for uint8 values if the
  // means and deviations are all below 1, as torchvision's are: then it is 255.
  std::optional<double> scale = std::nullopt;
  // For complex values.
  std::vector<double> imaginary_mean = {};
};

// (x - mean) / deviation. Each list has one entry, or one for each position on
// the axis, by default the last.
Function Normalize(std::vector<double> mean, std::vector<double> deviation,
                   const NormalizeOptions& options);
Function Normalize(std::vector<double> mean, std::vector<double> deviation,
                   DType dtype = DType::kFloat32);

// One dimension may be -1, for whatever is left.
Function Reshape(Shape shape);

// Axis k of the result is axis `permutation[k]` of the input.
Function Transpose(std::vector<int64_t> permutation);

// As Python's [start:stop:step] on one axis: negative positions and axes count
// from the end, and positions past it are clamped. `step` is at least 1.
struct SliceOptions {
  int64_t axis = 0;
  int64_t start = 0;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};
Function Slice(const SliceOptions& options);

// log(1 + x) of floats.
Function Log1p();

// Brings real numbers within the bounds, of which one may be left out. It keeps
// the dtype, and NaN stays NaN. Integers need whole bounds.
Function Clip(std::optional<Number> min, std::optional<Number> max);

struct NoiseOptions {
  // Without one, a seed is drawn.
  std::optional<int64_t> seed = std::nullopt;
  int64_t axis = -1;
};

// Adds Gaussian noise to one field of floats or complex numbers. `deviation`
// has one entry, or one for each position on the axis. Each part of a complex
// number gets half of the variance. The draws follow from what a Random's do.
Function AddNoise(const std::vector<double>& deviation,
                  const NoiseOptions& options = {});

struct HashBucketOptions {
  // A value with this text, such as "" or "-1", goes to bucket 0. Any other
  // then goes to 1 + hash % (buckets - 1).
  std::optional<std::string> mask_value = std::nullopt;
};

// Strings or integers to the int64 hash % buckets. The hash is XXH3's of 64
// bits, with no seed, of a string's bytes or an integer's decimal text. It is
// the same in every release. `buckets` has one entry, or one for each position
// on the last axis.
Function HashBucket(std::vector<int64_t> buckets,
                    const HashBucketOptions& options = {});

struct StackOptions {
  // Each field is cast to this first, so they may then differ in theirs.
  std::optional<DType> dtype = std::nullopt;
  // The new axis, among those of the result.
  int64_t axis = -1;
};

// Replaces `fields`, which have one shape, by the field `into`, which has them
// along a new axis. It lies where the earliest of them did. Map takes no
// `field` with it.
Function Stack(std::vector<std::string> fields, std::string into,
               const StackOptions& options = {});

// Keeps one field, and adds the field `into` after it, with the same values.
// They are read or computed once for both.
Function Copy(std::string into);

// A predicate: whether a field's first dimension, or the bytes of a scalar
// string, are within the bounds. Those are included, and one may be left out.
Function LengthBetween(std::optional<int64_t> min, std::optional<int64_t> max);

// These give a bool for each value, and so on a scalar are predicates. Integers
// are compared exactly; for floats, `value` is rounded to their dtype first.
Function Greater(Number value);
Function Less(Number value);
Function Equal(Number value);
// For integers. The remainder has the sign of `divisor`.
Function ModEqual(int64_t divisor, int64_t remainder);

// A string's bytes as a vector of little-endian values. With a `shape` that
// every string fills, they are written straight into the batch.
Function DecodeRaw(DType dtype, std::optional<Shape> shape = std::nullopt);

// A string that holds one decimal number, perhaps within white space, to that
// number. One that `dtype` cannot hold is an error.
Function ParseNumber(DType dtype);

// The bytes of a .npy file to its array, which must have this dtype and shape.
// A dimension of kUnknownDim may have any length.
Function DecodeNpy(DType dtype, Shape shape);

// A path to the file's content. A relative one starts at `folder`.
Function ReadFile(std::filesystem::path folder = {});

// Replaces a serialised tf.train.Example by its `features`. Of several fields,
// it takes "record". The lists of a batch of records are ragged.
Function ParseExample(std::vector<Feature> features);

// Integers to float32 with a new last axis; zeros for an index out of range.
Function OneHot(int64_t depth);

}  // namespace fn
}  // namespace mirrorfeed

#endif  // MIRRORFEED_FUNCTION_H_
