#include "tensord/tests/fuzz/fuzz_target.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "absl/log/check.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/task_limits.h"

namespace tensord {
namespace {

struct ScratchDirectory {
  ScratchDirectory() { CHECK(mkdtemp(path.data())); }
  ~ScratchDirectory() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "fuzz-XXXXXX";
};

}  // namespace

std::string FuzzPath(std::string_view name) {
  static const ScratchDirectory directory;
  return absl::StrCat(directory.path, "/", name);
}

void WriteFuzzFile(const std::string& path, std::string_view bytes) {
  std::filesystem::remove(path);  // ext4 flushes a file that is emptied and rewritten.
  CHECK(std::ofstream(path, std::ios::binary) << bytes);
}

std::string ReadFuzzFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace tensord

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // A few bytes may rightly ask for a huge tensor, and filling it would only waste time.
  constexpr int64_t kMibPerInput = 32;
  tensord::task_limits.max_memory_mb =
      static_cast<int64_t>(tensord::UsedMemoryBytes() >> 20) + kMibPerInput;
  tensord::ParseFuzzInput({reinterpret_cast<const char*>(data), size}).IgnoreError();
  return 0;
}
