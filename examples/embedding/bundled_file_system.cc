// A read-only file system whose one file, bundled://model.pbtxt, is part of the program.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "tensord/platform/file_system.h"

namespace {

constexpr std::string_view kModel = R"(
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "average" op: "MovingAverage" input: "x" }
)";

absl::StatusOr<std::string_view> Find(std::string_view path) {
  if (path == "bundled://model.pbtxt") return kModel;
  return absl::NotFoundError(absl::StrCat(path, " is not in the bundle"));
}

class BundledFile : public tensord::ReadableFile {
 public:
  explicit BundledFile(std::string_view bytes) : bytes_(bytes) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> buffer) const override {
    return bytes_.copy(buffer.data(), buffer.size(), std::min<uint64_t>(offset, bytes_.size()));
  }

 private:
  const std::string_view bytes_;
};

class BundledFileSystem : public tensord::FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<tensord::ReadableFile>> OpenForReading(
      std::string_view path) override {
    const absl::StatusOr<std::string_view> bytes = Find(path);
    if (!bytes.ok()) return bytes.status();
    return std::make_unique<BundledFile>(*bytes);
  }

  absl::StatusOr<tensord::FileStat> Stat(std::string_view path) override {
    const absl::StatusOr<std::string_view> bytes = Find(path);
    if (!bytes.ok()) return bytes.status();
    tensord::FileStat stat;
    stat.size = bytes->size();
    return stat;
  }
};

TENSORD_REGISTER_FILE_SYSTEM(BundledFileSystem, "bundled");

}  // namespace
