#include "tensord/lib/kernels/sparse/tensors_map_ops.h"

#include <cstdint>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/sparse/batching.h"
#include "tensord/lib/kernels/sparse/sparse_tensor.h"
#include "tensord/lib/kernels/state/resource_access.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

class SparseTensorsMap : public Resource {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow16SparseTensorsMapE";

  // The tensors get consecutive handles, of which this returns the first.
  int64_t Put(std::vector<SparseTensor>&& tensors) ABSL_LOCKS_EXCLUDED(mu_) {
    const MutexLock lock(mu_);
    const int64_t first = next_handle_;
    for (SparseTensor& tensor : tensors) tensors_.emplace(next_handle_++, std::move(tensor));
    return first;
  }

  // A handle can be taken once.
  absl::StatusOr<std::vector<SparseTensor>> Take(absl::Span<const int64_t> handles)
      ABSL_LOCKS_EXCLUDED(mu_) {
    std::vector<SparseTensor> taken;
    const MutexLock lock(mu_);
    for (const int64_t handle : handles) {
      auto node = tensors_.extract(handle);
      if (node.empty()) return InvalidArgument("Unable to find SparseTensor: ", handle);
      taken.push_back(std::move(node.mapped()));
    }
    return taken;
  }

  ResourceState Capture() ABSL_LOCKS_EXCLUDED(mu_) {
    ResourceState state;
    const MutexLock lock(mu_);
    state.AddInt(next_handle_);
    for (const auto& [handle, tensor] : tensors_) {
      state.AddInt(handle);
      state.values.insert(state.values.end(),
                          {tensor.indices(), tensor.values(), tensor.dense_shape()});
    }
    return state;
  }

  static absl::StatusOr<std::shared_ptr<SparseTensorsMap>> Load(StateReader& state) {
    auto map = std::make_shared<SparseTensorsMap>();
    const MutexLock lock(map->mu_);
    ASSIGN_OR_RETURN(map->next_handle_, state.Int());
    while (!state.empty()) {
      ASSIGN_OR_RETURN(const int64_t handle, state.Int());
      ASSIGN_OR_RETURN(const Tensor indices, state.Next(DataType::kInt64, 2));
      ASSIGN_OR_RETURN(Tensor values, state.Next());
      ASSIGN_OR_RETURN(const Tensor shape, state.Next(DataType::kInt64, 1));
      ASSIGN_OR_RETURN(SparseTensor tensor, SparseTensor::Make(indices, std::move(values), shape));
      map->tensors_.emplace(handle, std::move(tensor));
    }
    return map;
  }

 private:
  Mutex mu_;
  int64_t next_handle_ ABSL_GUARDED_BY(mu_) = 0;
  absl::flat_hash_map<int64_t, SparseTensor> tensors_ ABSL_GUARDED_BY(mu_);
};

// The map that a node names, which its first user makes.
class SparseTensorsMapUser {
 public:
  explicit SparseTensorsMapUser(const Attrs& attrs)
      : handle_(AddressOfNode(attrs, SparseTensorsMap::kTypeName, attrs.node_name())) {}

  absl::StatusOr<std::shared_ptr<SparseTensorsMap>> Find(const Context& context) const {
    return context.device().resources->LookupOrCreate<SparseTensorsMap>(
        handle_, [] { return std::make_shared<SparseTensorsMap>(); });
  }

 private:
  ResourceHandle handle_;
};

struct AddToTensorsMap {
  explicit AddToTensorsMap(const Attrs& attrs)
      : user(attrs), splits_rows(attrs.op() == "AddManySparseToTensorsMap") {}

  absl::StatusOr<Tensor> operator()(Context& context) const {
    ASSIGN_OR_RETURN(const SparseTensor input, SparseTensor::FromInputs(context, 0));
    RETURN_IF_ERROR(input.CheckDenseSize());
    ASSIGN_OR_RETURN(const auto map, user.Find(context));
    if (!splits_rows) return Tensor::Scalar(map->Put({input}));
    ASSIGN_OR_RETURN(std::vector<SparseTensor> rows, UnstackSparse(input));
    ASSIGN_OR_RETURN(Tensor handles, context.Allocate(DataType::kInt64, {input.shape()[0]}));
    const absl::Span<int64_t> numbers = handles.mutable_span<int64_t>();
    std::iota(numbers.begin(), numbers.end(), map->Put(std::move(rows)));
    return handles;
  }

  SparseTensorsMapUser user;
  bool splits_rows;
};

struct TakeFromTensorsMap {
  explicit TakeFromTensorsMap(const Attrs& attrs) : user(attrs), dtype(attrs.Type("dtype")) {}

  absl::Status operator()(Context& context, const Tensor& handles) const {
    RETURN_IF_ERROR(CheckVector(handles, "sparse_handles"));
    if (handles.dim(0) == 0) return InvalidArgument("sparse_handles must not be empty");
    ASSIGN_OR_RETURN(const auto map, user.Find(context));
    ASSIGN_OR_RETURN(const std::vector<SparseTensor> parts, map->Take(handles.span<int64_t>()));
    for (size_t i = 1; i < parts.size(); ++i) {
      if (parts[i].rank() == parts[0].rank()) continue;
      // Unlike DeserializeSparse, stock counts the batch axis here.
      return InvalidArgument("Inconsistent rank across SparseTensors: rank prior to SparseTensor[",
                             i, "] was: ", parts[0].rank() + 1, " but rank of SparseTensor[", i,
                             "] is: ", parts[i].rank() + 1);
    }
    ASSIGN_OR_RETURN(const SparseTensor result, StackSparse(parts, handles.shape(), dtype));
    result.SetOutputs(context);
    return absl::OkStatus();
  }

  SparseTensorsMapUser user;
  DataType dtype;
};

}  // namespace

void RegisterSparseTensorsMapOps(OpRegistry& ops) {
  RegisterResourceCodec<SparseTensorsMap>(
      "sparse tensors map", [](const auto& map) { return map->Capture(); }, SparseTensorsMap::Load);
  ops.Add<AddToTensorsMap>("AddSparseToTensorsMap", kEntryTypes)
      .Add<AddToTensorsMap>("AddManySparseToTensorsMap", kEntryTypes)
      .Add<TakeFromTensorsMap>("TakeManySparseFromTensorsMap", {{"dtype", kEntryTypes}});
}

}  // namespace tensord
