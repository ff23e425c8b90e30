#include "tensord/runtime/eager/operands.h"

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/core/eager_peer.h"
#include "tensord/runtime/core/peer_errors.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

// The inputs that one other task holds.
class Fetch {
 public:
  void Add(int position, const eager::RemoteTensorHandle& handle) {
    wanted_.push_back({position, {handle.op_id(), handle.output_num()}});
    *handles_.Add() = handle;
  }

  // This object and `values` must last until `done` is called.
  void Run(const HandleSources& sources, const std::string& task, const Cancellation& cancellation,
           std::vector<Tensor>& values, Done done) {
    const auto worker = sources.workers.Find(task);
    EagerPeer* const peer = worker.ok() ? (*worker)->eager() : nullptr;
    if (peer == nullptr) return done(InvalidArgument("An input is on ", task, ": unknown device."));
    peer->FetchHandles(
        CallOptions(cancellation), sources.context_id, std::move(handles_),
        [this, task, &own = sources.own, &values,
         done = std::move(done)](absl::StatusOr<std::vector<Tensor>> fetched) mutable {
          done(fetched.ok() ? Take(*fetched, own, values) : BlamePeer(task, fetched.status()));
        });
  }

 private:
  struct Wanted {
    int position;
    HandleId id;
  };

  absl::Status Take(std::vector<Tensor>& fetched, HandleTable& own,
                    std::vector<Tensor>& values) const {
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (i >= fetched.size() || !fetched[i].has_value()) {
        return Internal("Another task did not return input ", wanted_[i].position);
      }
      if (fetched[i].dtype() == DataType::kResource) {
        own.Add(wanted_[i].id, {fetched[i], HandleTable::Kind::kMirror});
      }
      values[wanted_[i].position] = std::move(fetched[i]);
    }
    return absl::OkStatus();
  }

  EagerPeer::Handles handles_;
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
    const std::string& home = HomeOf(handle);
    if (home.empty() || TaskOfDevice(home) == here || TaskOfDevice(handle.device()) == here) {
      return HandleTable::Missing(id);
    }
    fetches[std::string(TaskOfDevice(home))].Add(position, handle);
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
