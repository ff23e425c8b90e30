// Work that allocates where an exception cannot leave. It is a library because tests are not
// optimized, and inlining changes how the compiler stops an exception.
#ifndef TENSORD_PLATFORM_SCRATCH_SCOPE_TESTING_H_
#define TENSORD_PLATFORM_SCRATCH_SCOPE_TESTING_H_

#include <cstddef>

namespace tensord {

void AllocateInDestructor(size_t bytes);
void AllocateInNoexceptFunction(size_t bytes) noexcept;
// The noexcept part is inlined, and has objects of its own to destroy.
void AllocateInInlinedNoexceptFunction(size_t bytes);
void AllocateInSimdLoop(size_t bytes);
// The same objects as the inlined one, but an exception may leave.
void AllocateInOrdinaryFunction(size_t bytes);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_SCRATCH_SCOPE_TESTING_H_
