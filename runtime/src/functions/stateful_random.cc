#include <string>
#include <utility>

#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/seed.h"

namespace mirrorfeed::internal {
namespace {

// The generator's whole state is the number of elements so far.
absl::StatusOr<Binding> BindRandom(int64_t min, int64_t max, PhiloxStream words,
                                   ElementSpec fields) {
  if (min >= max) return InvalidArgument("minval must be less than maxval");
  for (FieldSpec& field : fields) field = {field.name, DType::kInt64};
  const uint64_t span = static_cast<uint64_t>(max) - min;
  return Binding{.output = fields, .run = [=](const Call& call) {
                   uint64_t draw = call.position * call.out.size();
                   for (int64_t i = 0; i < call.count; ++i) {
                     for (std::byte* const out : call.out) {
                       reinterpret_cast<uint64_t*>(out)[i] =
                           min + words.Word64(draw++) % span;
                     }
                   }
                   return absl::OkStatus();
                 }};
}

Function RandomFrom(int64_t min, int64_t max, const Seed& seed) {
  const PhiloxStream words = {.key = static_cast<uint64_t>(seed.value()),
                              .stream = 1};
  const std::string name =
      Concat("stateful_random from ", min, " to ", max, ", ");
  FunctionDef def = {.name = Concat(name, seed),
                     .state_id = name + seed.state_id(),
                     .pure = false,
                     .drawn_seed = seed.if_drawn()};
  def.bind = [=](const ElementSpec& input) {
    return BindRandom(min, max, words, input);
  };
  def.reseeded = [=](const Seed& other) { return RandomFrom(min, max, other); };
  return MakeFunction(std::move(def));
}

}  // namespace

Function StatefulRandom(int64_t min, int64_t max, std::optional<int64_t> seed) {
  return RandomFrom(min, max, Seed(seed));
}

}  // namespace mirrorfeed::internal
