#include "tensord/runtime/eager/tensor_copies.h"

#include <string>
#include <utility>

#include "tensord/lib/framework/node_def.h"
#include "tensord/lib/graph/ir/transfer_nodes.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/core/request_id.h"

namespace tensord {
namespace {

using Tensors = std::vector<Tensor>;

void Receive(const Edge& edge, DataType dtype, StepId step, WorkerCache& workers,
             const Cancellation& cancellation, DoneWith<Tensors> done) {
  std::string task(TaskOfDevice(edge.send_device()));
  const auto sender = workers.Find(task);
  if (!sender.ok()) return done(InvalidArgument(edge.send_device(), " unknown device."));
  tensorflow::RecvTensorRequest request;
  request.set_step_id(step);
  request.set_rendezvous_key(edge.Key());
  request.set_request_id(NewRequestId());
  (*sender)->RecvTensor(CallOptions(cancellation), std::move(request),
                        [dtype, task = std::move(task),
                         done = std::move(done)](absl::StatusOr<ReceivedTensor> received) mutable {
                          if (!received.ok()) return done(BlamePeer(task, received.status()));
                          if (!received->value.has_value() || received->value.dtype() != dtype) {
                            return done(InvalidArgument("_Recv wants a ", dtype, " tensor, but ",
                                                        task, " sent something else"));
                          }
                          done(Tensors{std::move(received->value)});
                        });
}

}  // namespace

bool IsCopyOp(std::string_view op) {
  return op == "_Send" || op == "_Recv" || op == "_HostSend" || op == "_HostRecv";
}

void RunCopyOp(const tensorflow::eager::Operation& operation, Tensors inputs, const OpRegistry& ops,
               RemoteRendezvous& step, WorkerCache& workers, const Cancellation& cancellation,
               DoneWith<Tensors> done) {
  tensorflow::NodeDef node;
  node.set_op(operation.name());
  *node.mutable_attr() = operation.attrs();
  const absl::StatusOr<NodeTypes> types = CheckNode(node, *ops.FindSignature(node.op()));
  if (!types.ok()) return done(AtNode(types.status(), node.op()));
  if (inputs.size() != types->inputs.size()) {
    return done(InvalidArgument(node.op(), " takes ", types->inputs.size(),
                                " inputs, but was given ", inputs.size()));
  }
  const Edge edge = EdgeOf(node);
  if (IsRecv(node)) {
    return Receive(edge, types->outputs[0].dtype, step.step(), workers, cancellation,
                   std::move(done));
  }
  const absl::Status sent = step.Send(edge, {}, std::move(inputs[0]));
  sent.ok() ? done(Tensors()) : done(sent);
}

}  // namespace tensord
