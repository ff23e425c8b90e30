// A compiler has two ways to stop an exception at a noexcept boundary:
//   1. It leaves the call out of the function's table of call sites, and the unwinder terminates.
//   2. It gives the call a landing pad, which runs some destructors and then terminates. GCC does
//      this where it has inlined code with destructors, and Clang always. In the table such a pad
//      looks like any other, so the function's machine code is searched for that call.
#include "tensord/platform/unwind_check.h"

#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <exception>
#include <string_view>

#include "absl/strings/match.h"

namespace tensord {
namespace {

using Address = const uint8_t*;

// The program's own code survives an exception, and so do the libraries of strings and containers.
bool IsInExceptionSafeObject(uintptr_t address) {
  constexpr int kSafe = 1;
  constexpr int kUnsafe = 2;
  const auto judge = [](dl_phdr_info* object, size_t /*size*/, void* wanted) {
    const uintptr_t offset = *static_cast<uintptr_t*>(wanted) - object->dlpi_addr;
    const auto holds_it = [&](const auto& segment) {
      return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
    };
    if (std::none_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, holds_it)) return 0;
    const std::string_view path = object->dlpi_name;
    const bool is_safe = path.empty() || absl::StrContains(path, "/libstdc++.") ||
                         absl::StrContains(path, "/libc++") ||
                         absl::StrContains(path, "/libabsl_strings.");
    return is_safe ? kSafe : kUnsafe;
  };
  return dl_iterate_phdr(judge, &address) == kSafe;
}

uint64_t ReadUleb128(Address& next) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    value |= uint64_t{*next & 0x7FU} << shift;
    if ((*next++ & 0x80) == 0) return value;
  }
}

enum class CallSite { kUnlisted, kPassesThrough, kHasLandingPad };

// `table` is a function's language-specific data area, and `offset` that of a call within the
// function. A table in an encoding that GCC and Clang do not use here lists nothing.
CallSite FindCallSite(Address table, uint64_t offset) {
  constexpr uint8_t kOmitted = 0xFF;                     // DW_EH_PE_omit
  constexpr uint8_t kUleb128 = 0x01;                     // DW_EH_PE_uleb128
  if (*table++ != kOmitted) return CallSite::kUnlisted;  // The base of the landing pads.
  if (*table++ != kOmitted) ReadUleb128(table);          // Where the caught types are listed.
  if (*table++ != kUleb128) return CallSite::kUnlisted;
  const uint64_t table_bytes = ReadUleb128(table);
  for (const Address end = table + table_bytes; table < end;) {
    const uint64_t start = ReadUleb128(table);
    const uint64_t length = ReadUleb128(table);
    const uint64_t landing_pad = ReadUleb128(table);
    ReadUleb128(table);  // What the pad catches.
    if (offset - start < length) {
      return landing_pad == 0 ? CallSite::kPassesThrough : CallSite::kHasLandingPad;
    }
  }
  return CallSite::kUnlisted;
}

#ifdef __x86_64__

// Null if `code` is in no function.
Address StartOfFunction(Address code) {
  // libgcc takes its argument for a return address, and looks up the byte before it.
  return static_cast<Address>(_Unwind_FindEnclosingFunction(const_cast<uint8_t*>(code + 1)));
}

std::string_view CodeOfFunction(Address start) {
  size_t size = 1;
  for (size_t step = size_t{1} << 24; step > 0; step /= 2) {
    if (StartOfFunction(start + size + step - 1) == start) size += step;
  }
  return {reinterpret_cast<const char*>(start), size};
}

// Whether `test` holds for the target of any instruction that consists of `opcode` and a 32-bit
// displacement. Instructions are not decoded, so other bytes may pass for one, but none is missed.
template <typename Test>
bool AnyTarget(std::string_view code, std::string_view opcode, Test test) {
  for (size_t at = code.find(opcode); at != code.npos; at = code.find(opcode, at + 1)) {
    int32_t displacement = 0;
    const size_t end = at + opcode.size() + sizeof displacement;
    if (end > code.size()) break;
    std::memcpy(&displacement, code.data() + at + opcode.size(), sizeof displacement);
    if (test(reinterpret_cast<Address>(code.data()) + end + displacement)) return true;
  }
  return false;
}

// The operand that a call of a function has in this program: its PLT stub, or with -fno-plt its GOT
// slot. C++ can only name the function itself.
#define TENSORD_CALL_OPERAND(symbol, table)                                        \
  [] {                                                                             \
    Address operand = nullptr;                                                     \
    asm(".weak " symbol "\n lea " symbol "@" table "(%%rip), %0" : "=r"(operand)); \
    return operand;                                                                \
  }()

bool CallsTerminate(std::string_view code) {
  const auto is_terminate = [](Address target) {
    return target == TENSORD_CALL_OPERAND("_ZSt9terminatev", "PLT") ||
           target == TENSORD_CALL_OPERAND("_ZSt9terminatev", "GOTPCREL") ||
           target == TENSORD_CALL_OPERAND("__cxa_call_terminate", "PLT") ||
           target == TENSORD_CALL_OPERAND("__cxa_call_terminate", "GOTPCREL") ||
           target == TENSORD_CALL_OPERAND("__clang_call_terminate", "PLT");
  };
  constexpr std::string_view kCall = "\xE8";
  constexpr std::string_view kIndirectCall = "\xFF\x15";
  return AnyTarget(code, kCall, is_terminate) || AnyTarget(code, kIndirectCall, is_terminate);
}

// GCC moves most of a landing pad to a separate "cold" part of the function, and jumps there.
bool LandingPadsMayTerminate(Address function) {
  const std::string_view code = CodeOfFunction(function);
  Address searched = function;
  const auto leads_to_terminate = [&](Address target) {
    const Address part = StartOfFunction(target);
    if (part == nullptr || part == function || part == searched) return false;
    searched = part;
    return CallsTerminate(CodeOfFunction(part));
  };
  constexpr std::string_view kJump = "\xE9";
  if (CallsTerminate(code) || AnyTarget(code, kJump, leads_to_terminate)) return true;
  for (int condition = 0; condition < 16; ++condition) {
    const char conditional_jump[] = {0x0F, static_cast<char>(0x80 + condition)};
    if (AnyTarget(code, {conditional_jump, sizeof conditional_jump}, leads_to_terminate))
      return true;
  }
  return false;
}

#else

bool LandingPadsMayTerminate(Address /*function*/) { return true; }

#endif

Unwinding PredictFrame(_Unwind_Context* frame) {
  const uintptr_t call = _Unwind_GetIP(frame) - 1;
  if (!IsInExceptionSafeObject(call)) return Unwinding::kDamagesLibrary;
  const auto table = static_cast<Address>(_Unwind_GetLanguageSpecificData(frame));
  if (table == nullptr) return Unwinding::kSafe;
  const uintptr_t start = _Unwind_GetRegionStart(frame);
  const CallSite site = FindCallSite(table, call - start);
  const auto function = reinterpret_cast<Address>(start);  // NOLINT(performance-no-int-to-ptr)
  const bool terminates = site == CallSite::kUnlisted ||
                          (site == CallSite::kHasLandingPad && LandingPadsMayTerminate(function));
  return terminates ? Unwinding::kTerminates : Unwinding::kSafe;
}

}  // namespace

Unwinding PredictUnwinding(const void* local) {
  // A destructor that runs because of an exception must not throw another.
  if (std::uncaught_exceptions() > 0) return Unwinding::kTerminates;
  struct Walk {
    uintptr_t local;
    // A frame is known to be that of `local`, and so not to count, only once the next is seen.
    Unwinding previous_frame = Unwinding::kSafe;
    Unwinding result = Unwinding::kTerminates;  // If the walk breaks off.
  } walk = {reinterpret_cast<uintptr_t>(local)};
  const auto visit = [](_Unwind_Context* frame, void* state) {
    Walk& walk = *static_cast<Walk*>(state);
    const bool is_past_local = _Unwind_GetCFA(frame) > walk.local;
    if (is_past_local || walk.previous_frame != Unwinding::kSafe) {
      walk.result = is_past_local ? Unwinding::kSafe : walk.previous_frame;
      return _URC_NORMAL_STOP;
    }
    walk.previous_frame = PredictFrame(frame);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &walk);
  return walk.result;
}

}  // namespace tensord
