#include "tensord/runtime/eager/operands.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/eager/eager_peer.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

// The inputs that one other task holds, each asked for as the output of an Identity.
class Fetch {
 public:
  void Add(int position, const eager::RemoteTensorHandle& handle, const std::string& device) {
    wanted_.push_back({position, {handle.op_id(), handle.output_num()}});
    eager::Operation& identity = *request_.add_queue()->mutable_operation();
    identity.set_id(kNoOperationId);
    identity.set_name("Identity");
    identity.set_device(device);
    (*identity.mutable_attrs())["T"].set_type(handle.dtype());
    *identity.add_op_inputs()->mutable_remote_handle() = handle;
  }

  // This object and `values` must last until `done` is called.
  void Run(const HandleSources& sources, const std::string& task, const Cancellation& cancellation,
           std::vector<Tensor>& values, Done done) {
    const auto worker = sources.workers.Find(task);
    auto* const peer = worker.ok() ? dynamic_cast<EagerPeer*>(worker->get()) : nullptr;
    if (peer == nullptr) return done(InvalidArgument("An input is on ", task, ": unknown device."));
    request_.set_context_id(sources.context_id);
    peer->Enqueue(
        CallOptions(cancellation), request_,
        [this, task, &own = sources.own, &values,
         done = std::move(done)](const auto& response) mutable {
          done(response.ok() ? Take(*response, own, values) : BlamePeer(task, response.status()));
        });
  }

 private:
  struct Wanted {
    int position;
    HandleId id;
  };

  absl::Status Take(const eager::EnqueueResponse& response, HandleTable& own,
                    std::vector<Tensor>& values) const {
    for (int i = 0; i < static_cast<int>(wanted_.size()); ++i) {
      if (i >= response.queue_response_size() || response.queue_response(i).tensor_size() != 1) {
        return Internal("Another task did not return input ", wanted_[i].position);
      }
      Tensor& value = values[wanted_[i].position];
      ASSIGN_OR_RETURN(value, DecodeTensor(response.queue_response(i).tensor(0)));
      if (value.dtype() == DataType::kResource) {
        own.Add(wanted_[i].id, {value, HandleTable::Kind::kMirror});
      }
    }
    return absl::OkStatus();
  }

  eager::EnqueueRequest request_;
  std::vector<Wanted> wanted_;
};

struct Gathering {
  absl::Status Add(const HandleSources& sources, const eager::Operation::Input& input) {
    const int position = static_cast<int>(operands.values.size());
    Tensor& value = operands.values.emplace_back();
    if (!input.has_remote_handle()) {
      ASSIGN_OR_RETURN(value, DecodeTensor(input.tensor()));
      return absl::OkStatus();
    }
    const eager::RemoteTensorHandle& handle = input.remote_handle();
    const HandleId id{handle.op_id(), handle.output_num()};
    if (std::optional<HandleTable::Entry> entry = sources.own.Find(id)) {
      value = std::move(entry->value);
      if (entry->kind == HandleTable::Kind::kPacked) operands.packed.push_back(position);
      return absl::OkStatus();
    }
    const std::string& here = sources.workers.local_task();
    const std::string& home = handle.op_device().empty() ? handle.device() : handle.op_device();
    if (home.empty() || TaskOfDevice(home) == here || TaskOfDevice(handle.device()) == here) {
      return HandleTable::Missing(id);
    }
    fetches[std::string(TaskOfDevice(home))].Add(position, handle, home);
    return absl::OkStatus();
  }

  Operands operands;
  std::map<std::string, Fetch> fetches;  // By task.
};

}  // namespace

void GatherOperands(const HandleSources& sources,
                    const google::protobuf::RepeatedPtrField<eager::Operation::Input>& inputs,
                    const Cancellation& cancellation, DoneWith<Operands> done) {
  const auto gathering = std::make_shared<Gathering>();
  gathering->operands.values.reserve(inputs.size());
  for (int i = 0; i < inputs.size(); ++i) {
    if (const absl::Status added = gathering->Add(sources, inputs[i]); !added.ok()) {
      return done(added);
    }
  }
  auto next = gathering->fetches.begin();
  ForEachAsync(
      gathering->fetches.size(),
      [&](size_t /*index*/, Done fetched) {
        auto& [task, fetch] = *next++;
        fetch.Run(sources, task, cancellation, gathering->operands.values, std::move(fetched));
      },
      [gathering, done = std::move(done)](const absl::Status& status) mutable {
        if (!status.ok()) return done(status);
        done(std::move(gathering->operands));
      });
}

}  // namespace tensord
