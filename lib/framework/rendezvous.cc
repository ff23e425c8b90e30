#include "tensord/lib/framework/rendezvous.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tensord/platform/hash.h"

namespace tensord {

Edge::Edge(std::string send_device, Incarnation send_incarnation, std::string recv_device,
           std::string tensor_name)
    : send_device_(std::move(send_device)),
      send_incarnation_(send_incarnation),
      recv_device_(std::move(recv_device)),
      tensor_name_(std::move(tensor_name)),
      id_(Hash64(tensor_name_, Hash64(recv_device_, Hash64(send_device_)))),
      send_task_(HashOfTask(send_device_)),
      recv_task_(HashOfTask(recv_device_)) {}

std::string Edge::Key(Context::Position position) const {
  return absl::StrCat(send_device_, ";", absl::Hex(send_incarnation_, absl::kZeroPad16), ";",
                      recv_device_, ";", tensor_name_, ";", position.frame, ":",
                      position.iteration);
}

std::string_view TaskOfDevice(std::string_view device) {
  const size_t task = device.find("/task:");
  return task == std::string_view::npos ? device : device.substr(0, device.find('/', task + 1));
}

uint64_t HashOfTask(std::string_view device) { return Hash64(TaskOfDevice(device)); }

absl::StatusOr<std::pair<Edge, Context::Position>> ParseRendezvousKey(std::string_view key) {
  const std::vector<std::string_view> parts = absl::StrSplit(key, absl::MaxSplits(';', 4));
  if (parts.size() == 5 && !parts[0].empty() && !parts[2].empty() && !parts[3].empty()) {
    const std::pair<std::string_view, std::string_view> numbers =
        absl::StrSplit(parts[4], absl::MaxSplits(':', 1));
    Incarnation incarnation = 0;
    Context::Position position;
    if (absl::SimpleHexAtoi(parts[1], &incarnation) &&
        absl::SimpleAtoi(numbers.first, &position.frame) &&
        absl::SimpleAtoi(numbers.second, &position.iteration)) {
      return std::pair(
          Edge(std::string(parts[0]), incarnation, std::string(parts[2]), std::string(parts[3])),
          position);
    }
  }
  return InvalidArgument("Invalid  rendezvous key: ", key);  // Stock's text has two spaces.
}

}  // namespace tensord
