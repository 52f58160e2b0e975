#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "base/interface/access.h"
#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/function.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/seed.h"

namespace mirrorfeed {
namespace internal {
namespace {

Function WithGenerator(
    const std::shared_ptr<Function::RandomCallable>& callable, const Seed& seed,
    const CallableOptions& options) {
  const Function::Callable drawing =
      [callable, seed = seed.value(), key = KeyField().name](
          const ElementView& in, const ElementWriter& out) {
        auto random = Access::Make<Random>(seed, *in[key].data<int64_t>());
        return (*callable)(in, out, random);
      };
  FunctionDef def = {.name = Concat(options.name, ", ", seed),
                     .state_id = Concat(options.name, ", ", seed.state_id()),
                     .is_users = true,
                     .costly = true,
                     .drawn_seed = seed.if_drawn(),
                     .seed = seed.value()};
  const Function plain =
      Function::OnElement(*callable == nullptr ? nullptr : drawing, options);
  def.bind = plain.def()->bind;
  def.check_use = plain.def()->check_use;
  def.reseeded = [=](const Seed& other) {
    return WithGenerator(callable, other, options);
  };
  return MakeFunction(std::move(def));
}

}  // namespace
}  // namespace internal

Random::result_type Random::operator()() {
  return internal::PhiloxStream{seed_, key_}.Word64(draws_++);
}

Function Function::OnElementRandomly(RandomCallable callable,
                                     std::optional<int64_t> seed,
                                     const CallableOptions& options) {
  return internal::WithGenerator(
      std::make_shared<RandomCallable>(std::move(callable)),
      internal::Seed(seed), options);
}

}  // namespace mirrorfeed
