#ifndef TENSORD_RUNTIME_RPC_TRANSPORT_EXPECTED_TASK_H_
#define TENSORD_RUNTIME_RPC_TRANSPORT_EXPECTED_TASK_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/device.h"
#include "tensord/protobuf/worker.pb.h"
#include "tensord/runtime/rpc/transport/grpc_channel.h"

namespace tensord {

// Sees to it that a channel reaches the task that is meant. Tasks that restart may come back at
// each other's IP addresses before their names follow, and a connection to the wrong one would
// last. Thread-safe.
class ExpectedTask : public std::enable_shared_from_this<ExpectedTask> {
 public:
  // `listed_name` is the task that this one's own cluster has at the address, if any.
  ExpectedTask(GrpcChannel channel, std::string listed_name)
      : channel_(std::move(channel)), listed_name_(std::move(listed_name)) {}

  // Asks again, on a new connection, if the name has moved, and for up to `patience` while another
  // task answers. Then a call with a timeout fails with UNAVAILABLE. One without gets the answer,
  // since its session may rename the task. A task that has `device` is right whatever its name.
  void GetStatus(const CallOptions& options, std::optional<Incarnation> device,
                 absl::Duration patience, DoneWith<tensorflow::GetStatusResponse> done);

  // A session uses the task that answered last, so its name is right from now on.
  void AcceptLastAnswer();

 private:
  struct Search;

  void Ask(std::unique_ptr<Search> search);
  // For an answer that is not plainly right, once the name is known not to have moved.
  void Judge(std::unique_ptr<Search> search);
  // Returns whether it is plainly right.
  bool Record(const tensorflow::GetStatusResponse& answer, std::optional<Incarnation> device);
  // OK unless another name is known to be right.
  absl::Status CheckName(std::string_view name);

  const GrpcChannel channel_;
  const std::string listed_name_;
  Mutex mu_;
  std::string last_name_ ABSL_GUARDED_BY(mu_);
  std::string accepted_name_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_TRANSPORT_EXPECTED_TASK_H_
