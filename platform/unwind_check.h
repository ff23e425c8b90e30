// Tells beforehand what an exception would do, for code that can choose not to throw one.
#ifndef TENSORD_PLATFORM_UNWIND_CHECK_H_
#define TENSORD_PLATFORM_UNWIND_CHECK_H_

namespace tensord {

enum class Unwinding {
  kSafe,
  // It would pass through a shared library that does not survive one: a C library, protobuf, RE2 or
  // Abseil's hash tables.
  kDamagesLibrary,
  // It might end in std::terminate, as it does in a destructor, a noexcept function or an
  // `omp simd` loop. When in doubt, this is the answer.
  kTerminates,
};

// For an exception that the caller would throw now. `local` is a local variable of a function
// further up this thread's stack, and only the calls below that function are examined. It is slow,
// and does not use `new`.
Unwinding PredictUnwinding(const void* local);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_UNWIND_CHECK_H_
