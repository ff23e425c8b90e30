#ifndef TENSORD_LIB_GRAPH_IR_DEVICE_NAME_H_
#define TENSORD_LIB_GRAPH_IR_DEVICE_NAME_H_

#include <optional>
#include <string>
#include <string_view>

#include "tensord/platform/status.h"

namespace tensord {

// A device's name, any part of which may be left open: "/job:ps/task:1", "/cpu:0", "".
struct DeviceName {
  static absl::StatusOr<DeviceName> Parse(std::string_view text);

  // Whether no part that both name differs.
  bool IsCompatibleWith(const DeviceName& other) const;
  // This name, with the parts that it leaves open taken from `other`.
  DeviceName CompletedBy(const DeviceName& other) const;
  // Any device of the same tasks.
  DeviceName WithoutDevice() const { return {job, replica, task, std::nullopt, std::nullopt}; }
  std::string ToString() const;

  std::optional<std::string> job;
  std::optional<int> replica;
  std::optional<int> task;
  std::optional<std::string> type;
  std::optional<int> id;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_DEVICE_NAME_H_
