#include "base/src/errors.h"
#include "kernels/src/philox.h"
#include "runtime/src/functions/function_def.h"
#include "runtime/src/graph/seed.h"

namespace mirrorfeed {
namespace internal {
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

}  // namespace
}  // namespace internal

Function fn::StatefulRandom(int64_t min, int64_t max,
                            std::optional<int64_t> seed) {
  const internal::Seed chosen(seed);
  const internal::PhiloxStream words = {
      .key = static_cast<uint64_t>(chosen.value()), .stream = 1};
  return internal::MakeFunction(
      {.name = internal::Concat("stateful_random from ", min, " to ", max, ", ",
                                chosen),
       .bind =
           [=](const ElementSpec& input) {
             return internal::BindRandom(min, max, words, input);
           },
       .pure = false,
       .drawn_seed = chosen.if_drawn()});
}

}  // namespace mirrorfeed
