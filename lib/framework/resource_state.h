#ifndef TENSORD_LIB_FRAMEWORK_RESOURCE_STATE_H_
#define TENSORD_LIB_FRAMEWORK_RESOURCE_STATE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <typeindex>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/tensor.h"

namespace tensord {

// How each kind of resource outlives its process (--state_dir). A resource whose class has no codec
// is reported as lost, and the sessions that name it are not resumed. One in a container whose name
// begins with a space is only an index of others, and is passed over.

// A resource as a list of tensors. No one may write to them afterwards.
//
// A snapshot stores only the blocks of 1 KiB that differ from those of the tensor in the same
// position of the last one. So keep the order of the tensors, and of their rows, stable.
struct ResourceState {
  using Sink = absl::FunctionRef<absl::Status(const Tensor&)>;

  // These three are read back by the methods of StateReader of the same names.
  void AddInt(int64_t value) { values.push_back(Tensor::Scalar(value)); }
  void AddType(DataType dtype) { AddInt(static_cast<int64_t>(dtype)); }
  void AddShape(const PartialShape& shape);

  // A tensor may be without a value.
  std::vector<Tensor> values;
  // If not null, it gives the tensors that follow, one at a time, so that a large resource is never
  // copied whole. It is called once, later, on a thread that may block. The sink writes to a file,
  // so hold no lock that steps need while you call it.
  absl::AnyInvocable<absl::Status(Sink)> more;
};

// The tensors of a ResourceState, in order. Each is handed over, and may be kept and written to.
// Anything but what is asked for gives DATA_LOSS.
class StateReader {
 public:
  StateReader(std::string name, ResourceMgr& resources, std::vector<Tensor> values)
      : name_(std::move(name)), resources_(resources), values_(std::move(values)) {}

  // The resource's name, and the manager that is about to get it.
  const std::string& name() const { return name_; }
  ResourceMgr& resources() const { return resources_; }

  bool empty() const { return next_ == values_.size(); }
  absl::StatusOr<Tensor> Next();
  absl::StatusOr<Tensor> Next(DataType dtype, int rank);
  absl::StatusOr<int64_t> Int();
  absl::StatusOr<DataType> Type();
  absl::StatusOr<PartialShape> ShapeValue();

 private:
  const std::string name_;
  ResourceMgr& resources_;
  std::vector<Tensor> values_;
  size_t next_ = 0;
};

struct ResourceCodec {
  // Stored with the state. Later releases must load it, so a new layout needs a new kind.
  std::string kind;
  // Steps may be using the resource. It may block, as in VariableWaiter::Block, but should be
  // quick: all resources are captured before any is written. Null for a kind that is only loaded.
  std::function<absl::StatusOr<ResourceState>(const std::shared_ptr<Resource>&)> capture;
  std::function<absl::StatusOr<std::shared_ptr<Resource>>(StateReader&)> load;
};

// For the resources whose class is exactly `type`. Call it where their ops are registered. A kind
// that is known keeps its codec. These are thread-safe.
void RegisterResourceCodec(std::type_index type, ResourceCodec codec);

// Likewise. `capture` takes a shared_ptr<T>, and `load` gives a StatusOr of one.
template <typename T, typename Capture, typename Load>
void RegisterResourceCodec(std::string_view kind, Capture capture, Load load) {
  RegisterResourceCodec(typeid(T), {std::string(kind),
                                    [capture](const std::shared_ptr<Resource>& resource) {
                                      return capture(std::static_pointer_cast<T>(resource));
                                    },
                                    load});
}

// Null if there is none. A codec lasts as long as the process.
const ResourceCodec* FindResourceCodec(const Resource& resource);
const ResourceCodec* FindResourceCodec(std::string_view kind);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_RESOURCE_STATE_H_
