#ifndef TENSORD_PLATFORM_DENORMALS_H_
#define TENSORD_PLATFORM_DENORMALS_H_

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tensord {

// While it lives, this thread's arithmetic takes denormal numbers for zero, as TensorFlow's threads
// always do. An operation on a denormal can cost a hundred cycles.
class ScopedFlushDenormals {
 public:
  ScopedFlushDenormals() : saved_(ReadControl()) {
    if (changes_mode()) WriteControl(saved_ | kFlushBits);
  }
  ScopedFlushDenormals(const ScopedFlushDenormals&) = delete;
  ScopedFlushDenormals& operator=(const ScopedFlushDenormals&) = delete;
  ~ScopedFlushDenormals() {
    if (changes_mode()) WriteControl(saved_);
  }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // MXCSR's FTZ and DAZ.
  static uint64_t ReadControl() { return _mm_getcsr(); }
  static void WriteControl(uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FPCR's FZ.
  static uint64_t ReadControl() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  static void WriteControl(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
  static constexpr uint64_t kFlushBits = 0;
  static uint64_t ReadControl() { return 0; }
  static void WriteControl(uint64_t /*bits*/) {}
#endif

  bool changes_mode() const { return (saved_ & kFlushBits) != kFlushBits; }

  const uint64_t saved_;
};

}  // namespace tensord

#endif  // TENSORD_PLATFORM_DENORMALS_H_
