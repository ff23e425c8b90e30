#include "tensord/platform/scratch_scope_testing.h"

#include <string>

namespace tensord {
namespace {

// Keeps the compiler from dropping the allocation.
void Use(const std::string& text) { asm volatile("" : : "r"(text.data()) : "memory"); }

[[gnu::always_inline]] inline void AllocateWhileHoldingAnother(size_t bytes) {
  const std::string held(100, 'x');
  Use(held);
  Use(std::string(bytes, 'x'));
}

[[gnu::always_inline]] inline void AllocateNoexcept(size_t bytes) noexcept {
  AllocateWhileHoldingAnother(bytes);
}

struct AllocatesAtItsEnd {
  ~AllocatesAtItsEnd() { Use(std::string(bytes, 'x')); }

  size_t bytes;
};

}  // namespace

void AllocateInDestructor(size_t bytes) { const AllocatesAtItsEnd object{bytes}; }

void AllocateInNoexceptFunction(size_t bytes) noexcept { Use(std::string(bytes, 'x')); }

void AllocateInInlinedNoexceptFunction(size_t bytes) { AllocateNoexcept(bytes); }

void AllocateInSimdLoop(size_t bytes) {
#pragma omp simd
  for (int i = 0; i < 2; ++i) AllocateWhileHoldingAnother(bytes);
}

void AllocateInOrdinaryFunction(size_t bytes) { AllocateWhileHoldingAnother(bytes); }

}  // namespace tensord
