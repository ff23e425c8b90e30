// What each NAME_fuzzer.cc defines. fuzz_target.cc makes a LLVMFuzzerTestOneInput of it, which
// either libFuzzer (tools/fuzz.py) or a test (replay.cc) calls.
#ifndef TENSORD_TESTS_FUZZ_FUZZ_TARGET_H_
#define TENSORD_TESTS_FUZZ_FUZZ_TARGET_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/platform/status.h"

namespace tensord {

// Any error is a fine answer. A fault is a crash, a hang, a leak or a failed CHECK.
absl::Status ParseFuzzInput(std::string_view input);
// Valid inputs to start from. They are made by the project's writers, so they cannot go stale.
std::vector<std::string> FuzzSeeds();

// For targets that read files: a path in a directory of this process's own.
std::string FuzzPath(std::string_view name);
void WriteFuzzFile(const std::string& path, std::string_view bytes);
std::string ReadFuzzFile(const std::string& path);

}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

#endif  // TENSORD_TESTS_FUZZ_FUZZ_TARGET_H_
