#include "tensord/platform/cgroup.h"

#include <algorithm>
#include <atomic>
#include <fstream>
#include <sstream>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

using Fields = std::vector<std::string_view>;

// Empty if there is no such file. Not through Files(), which --allowed_paths confines.
std::string Contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool Lists(std::string_view list, std::string_view item) {
  return absl::c_linear_search(Fields(absl::StrSplit(list, ',')), item);
}

// From lines like "4:cpu,cpuacct:/a/b", and ending in a slash.
std::optional<std::string> GroupOf(std::string_view memberships, std::string_view controller) {
  for (const std::string_view line : absl::StrSplit(memberships, '\n')) {
    const Fields fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && Lists(fields[1], controller)) {
      return absl::StrCat(absl::StripSuffix(fields[2], "/"), "/");
    }
  }
  return std::nullopt;
}

// The directories of the process's group and of those above it, as far as they are mounted. The
// empty controller stands for version 2, which has one tree for all.
std::vector<std::string> DirectoriesOf(const std::string& root, std::string_view controller) {
  std::vector<std::string> directories;
  const std::optional<std::string> group =
      GroupOf(Contents(root + "/proc/self/cgroup"), controller);
  if (!group) return directories;
  const std::string mounts = Contents(root + "/proc/self/mountinfo");
  for (const std::string_view line : absl::StrSplit(mounts, '\n')) {
    // "ID PARENT DEVICE SUBTREE MOUNT_POINT ... - TYPE SOURCE OPTIONS"
    const std::pair<std::string_view, std::string_view> halves = absl::StrSplit(line, " - ");
    const Fields where = absl::StrSplit(halves.first, ' ');
    const Fields what = absl::StrSplit(halves.second, ' ');
    if (where.size() < 5 || what.size() < 3) continue;
    const bool has_controller = what[0] == "cgroup" && Lists(what[2], controller);
    if (controller.empty() ? what[0] != "cgroup2" : !has_controller) continue;
    std::string_view below = *group;
    if (!absl::ConsumePrefix(&below, absl::StrCat(absl::StripSuffix(where[3], "/"), "/"))) continue;
    directories.push_back(absl::StrCat(root, where[4], "/"));
    for (const std::string_view level : absl::StrSplit(below, '/', absl::SkipEmpty())) {
      directories.push_back(absl::StrCat(directories.back(), level, "/"));
    }
  }
  return directories;
}

// "max" and "-1" mean no limit.
void Tighten(std::optional<int64_t>& limit, std::string_view amount, std::string_view unit = "1") {
  int64_t dividend = 0;
  int64_t divisor = 0;
  if (!absl::SimpleAtoi(amount, &dividend) || !absl::SimpleAtoi(unit, &divisor)) return;
  if (dividend <= 0 || divisor <= 0) return;
  const int64_t value = (dividend - 1) / divisor + 1;
  limit = std::min(limit.value_or(value), value);
}

// The limits as last read, with 0 for none. Readers may see one updated before the other.
class KnownLimits {
 public:
  static KnownLimits& Get() {
    static KnownLimits known;
    return known;
  }

  void Store(const CgroupLimits& limits) {
    memory_bytes_.store(limits.memory_bytes.value_or(0), std::memory_order_relaxed);
    cpus_.store(limits.cpus.value_or(0), std::memory_order_relaxed);
  }
  CgroupLimits Load() const { return {LimitIn(memory_bytes_), LimitIn(cpus_)}; }

 private:
  KnownLimits() { Store(CgroupLimits::Read("")); }

  static std::optional<int64_t> LimitIn(const std::atomic<int64_t>& field) {
    const int64_t value = field.load(std::memory_order_relaxed);
    return value == 0 ? std::nullopt : std::optional(value);
  }

  std::atomic<int64_t> memory_bytes_ = 0;
  std::atomic<int64_t> cpus_ = 0;
};

}  // namespace

CgroupLimits CgroupLimits::OfThisProcess() { return KnownLimits::Get().Load(); }

void CgroupLimits::Refresh(const std::string& root) {
  const CgroupLimits limits = Read(root);
  // A process that is out of descriptors reads nothing, which must not lift its limits.
  if (!Contents(root + "/proc/self/cgroup").empty()) KnownLimits::Get().Store(limits);
}

CgroupLimits CgroupLimits::Read(const std::string& root) {
  CgroupLimits limits;
  for (const std::string& group : DirectoriesOf(root, "")) {
    Tighten(limits.memory_bytes, Contents(group + "memory.max"));
    Tighten(limits.memory_bytes, Contents(group + "memory.high"));
    const std::pair<std::string, std::string> cpu =
        absl::StrSplit(Contents(group + "cpu.max"), ' ');
    Tighten(limits.cpus, cpu.first, cpu.second);
  }
  for (const std::string& group : DirectoriesOf(root, "memory")) {
    Tighten(limits.memory_bytes, Contents(group + "memory.limit_in_bytes"));
  }
  for (const std::string& group : DirectoriesOf(root, "cpu")) {
    Tighten(limits.cpus, Contents(group + "cpu.cfs_quota_us"),
            Contents(group + "cpu.cfs_period_us"));
  }
  return limits;
}

}  // namespace tensord
