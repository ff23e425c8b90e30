#ifndef TENSORD_LIB_FRAMEWORK_RENDEZVOUS_H_
#define TENSORD_LIB_FRAMEWORK_RENDEZVOUS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/context.h"

namespace tensord {

using EdgeId = uint64_t;

// What a _Send and its _Recv share. Made once for each plan, so that a step builds no key.
class Edge {
 public:
  Edge(std::string send_device, Incarnation send_incarnation, std::string recv_device,
       std::string tensor_name);

  const std::string& send_device() const { return send_device_; }
  Incarnation send_incarnation() const { return send_incarnation_; }
  const std::string& recv_device() const { return recv_device_; }
  const std::string& tensor_name() const { return tensor_name_; }

  // A hash of the two devices and the name, equal in every task.
  EdgeId id() const { return id_; }
  // Hashes of the names of the tasks at the two ends; see HashOfTask.
  uint64_t send_task() const { return send_task_; }
  uint64_t recv_task() const { return recv_task_; }

  // The rendezvous key of the wire protocol.
  std::string Key(Context::Position position = {}) const;

 private:
  std::string send_device_;
  Incarnation send_incarnation_;
  std::string recv_device_;
  std::string tensor_name_;
  EdgeId id_;
  uint64_t send_task_;
  uint64_t recv_task_;
};

// "/job:ps/replica:0/task:0" for any full name of one of its devices, or for that name itself.
std::string_view TaskOfDevice(std::string_view device);
uint64_t HashOfTask(std::string_view device);

absl::StatusOr<std::pair<Edge, Context::Position>> ParseRendezvousKey(std::string_view key);

// Where one step's tensors cross between devices, and enter from and leave for the client. Either
// side may come first. A tensor without a value is a dead one. Thread-safe.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;

  // Never blocks. `edge` need not outlive the call.
  virtual absl::Status Send(const Edge& edge, Context::Position position, Tensor value) = 0;
  // `edge` must outlive `done`. The wait ends with an error when the step is cancelled. The
  // tensor's type is unchecked.
  virtual void Recv(const Edge& edge, Context::Position position, DoneWith<Tensor> done) = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_RENDEZVOUS_H_
