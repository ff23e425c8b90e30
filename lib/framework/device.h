#ifndef TENSORD_LIB_FRAMEWORK_DEVICE_H_
#define TENSORD_LIB_FRAMEWORK_DEVICE_H_

#include <cstdint>
#include <memory>
#include <string>

namespace tensord {

class ResourceMgr;

// Random for each device and process, so that peers notice a restart. Never zero.
using Incarnation = uint64_t;

// A CPU device as one session sees it: the session may rename it, or give it state of its own.
struct Device {
  std::string name;  // "/job:ps/replica:0/task:0/device:CPU:0"
  Incarnation incarnation = 0;
  std::shared_ptr<ResourceMgr> resources;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_DEVICE_H_
