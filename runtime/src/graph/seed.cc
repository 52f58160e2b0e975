#include "runtime/interface/graph/seed.h"

#include <cstdint>
#include <random>
#include <utility>

namespace mirrorfeed::internal {
namespace {

thread_local SeedScope* innermost_scope = nullptr;

}  // namespace

SeedScope::SeedScope(const PhiloxStream& words)
    : words_(words), outer_(std::exchange(innermost_scope, this)) {}

SeedScope::~SeedScope() { innermost_scope = outer_; }

bool SeedScope::is_active() { return innermost_scope != nullptr; }

// 31 bits, which is what a shuffle makes of any seed.
int64_t SeedScope::Draw() {
  SeedScope* const scope = innermost_scope;
  if (scope == nullptr) return std::random_device()() >> 1;
  return static_cast<int64_t>(scope->words_.Word64(scope->draws_++) >> 33);
}

}  // namespace mirrorfeed::internal
