#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/src/errors.h"
#include "kernels/src/philox.h"
#include "mirrorfeed/function.h"
#include "runtime/src/functions/function_def.h"
#include "runtime/src/graph/seed.h"

namespace mirrorfeed {

Random::result_type Random::operator()() {
  return internal::PhiloxStream{seed_, key_}.Word64(draws_++);
}

Function Function::OnElementRandomly(RandomCallable callable,
                                     std::optional<int64_t> seed,
                                     CallableOptions options) {
  const internal::Seed chosen(seed);
  const bool is_null = callable == nullptr;
  const Callable with_generator =
      [callable = std::make_shared<RandomCallable>(std::move(callable)),
       seed = chosen.value(), key = internal::KeyField().name](
          const ElementView& in, const ElementWriter& out) {
        Random random(seed, *in[key].data<int64_t>());
        return (*callable)(in, out, random);
      };
  internal::FunctionDef def = {
      .name = internal::Concat(options.name, ", ", chosen),
      .is_users = true,
      .costly = true,
      .drawn_seed = chosen.if_drawn(),
      .seed = chosen.value()};
  def.bind = OnElement(is_null ? nullptr : with_generator, std::move(options))
                 .def()
                 ->bind;
  return internal::MakeFunction(std::move(def));
}

}  // namespace mirrorfeed
