#include "tensord/lib/executor/oom_report.h"

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace tensord {
namespace {

constexpr int kMaxListedTensors = 100;

using NamesBySize = std::multimap<size_t, std::string_view, std::greater<>>;

std::string ReadableBytes(size_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, "B");
  double amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  while (amount >= 1024) {
    amount /= 1024;
    ++prefix;
  }
  return absl::StrFormat("%.2f%ciB", amount, *prefix);
}

std::string ListTensors(const Dataflow& run) {
  std::map<std::string_view, NamesBySize> devices;
  std::set<const void*> seen;
  run.ForEachWaitingTensor([&](const Plan::NodeInfo& maker, const Tensor& tensor) {
    if (seen.insert(tensor.data()).second) {
      devices[maker.device->name].emplace(tensor.num_bytes(), maker.name);
    }
  });
  std::string report;
  for (const auto& [device, tensors] : devices) {
    absl::StrAppend(&report, "\nCurrent usage from device: ", device);
    int count = 0;
    size_t unlisted_bytes = 0;
    for (const auto& [bytes, name] : tensors) {
      if (++count <= kMaxListedTensors) {
        absl::StrAppend(&report, "\n  ", ReadableBytes(bytes), " from ", name);
      } else {
        unlisted_bytes += bytes;
      }
    }
    if (count > kMaxListedTensors) {
      absl::StrAppend(&report, "\n  ", ReadableBytes(unlisted_bytes), " in ",
                      count - kMaxListedTensors, " smaller tensors");
    }
  }
  return report.empty() ? "\nThe step holds no other tensors." : report;
}

}  // namespace

absl::Status WithOomReport(const absl::Status& error, const Dataflow& run, bool list_tensors) {
  if (!absl::IsResourceExhausted(error) ||
      !absl::StrContains(error.message(), "OOM when allocating tensor")) {
    return error;
  }
  return WithSuffix(error, list_tensors ? ListTensors(run)
                                        : "\nHint: set report_tensor_allocations_upon_oom in "
                                          "RunOptions to list the tensors that the step holds.");
}

}  // namespace tensord
