#include "tensord/lib/kernels/nn/onednn.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "oneapi/dnnl/dnnl_debug.h"
#include "oneapi/dnnl/dnnl_threadpool.h"
#include "oneapi/dnnl/dnnl_threadpool_iface.hpp"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

// oneDNN splits a job evenly in advance, so a thread that wakes late holds up the whole of it.
constexpr double kMinNanosPerThread = 60'000;

class PoolAdapter final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(DnnlThreads threads) : threads_(threads) {}

  // oneDNN takes the interface as a void*.
  threadpool_iface* handle() { return this; }

  int get_num_threads() const override { return threads_.count; }
  bool get_in_parallel() const override { return ThreadPool::InShard(); }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& shard) override {
    threads_.pool->RunShards(count, [&](int i) { shard(i, count); });
  }

 private:
  DnnlThreads threads_;
};

// Null if it could not be made, which every call that takes an engine then reports.
dnnl_engine_t Engine() {
  static dnnl_engine* const engine = [] {
    dnnl_engine_t created = nullptr;
    return dnnl_engine_create(&created, dnnl_cpu, 0) == dnnl_success ? created : nullptr;
  }();
  return engine;
}

// oneDNN keeps this number for each calling thread, and plans with it outside a stream.
absl::Status LimitConcurrency(DnnlThreads threads) {
  return FromDnnl(dnnl_threadpool_interop_set_max_concurrency(threads.count));
}

absl::StatusOr<Tensor> AllocateFor(const_dnnl_memory_desc_t layout) {
  const auto bytes = static_cast<int64_t>(dnnl_memory_desc_get_size(layout));
  return Tensor::Allocate(DataType::kUint8, {bytes});
}

// Keeps what was used in this generation or the one before.
class PrimitiveCache {
 public:
  DnnlPrimitive::Shared Find(const std::string& key) {
    MutexLock lock(mu_);
    if (const auto found = current_.find(key); found != current_.end()) return found->second;
    const auto found = previous_.find(key);
    if (found == previous_.end()) return nullptr;
    DnnlPrimitive::Shared primitive = found->second;
    Keep(key, primitive);
    return primitive;
  }

  void Insert(const std::string& key, const DnnlPrimitive::Shared& primitive) {
    MutexLock lock(mu_);
    Keep(key, primitive);
  }

 private:
  using Generation = absl::flat_hash_map<std::string, DnnlPrimitive::Shared>;
  static constexpr size_t kGenerationSize = 512;

  void Keep(const std::string& key, const DnnlPrimitive::Shared& primitive)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    if (current_.size() >= kGenerationSize) previous_ = std::exchange(current_, {});
    current_[key] = primitive;
  }

  Mutex mu_;
  Generation current_ ABSL_GUARDED_BY(mu_);
  Generation previous_ ABSL_GUARDED_BY(mu_);
};

}  // namespace

absl::Status FromDnnl(dnnl_status_t status) {
  if (status == dnnl_success) return absl::OkStatus();
  if (status == dnnl_out_of_memory) return ResourceExhausted("OOM in oneDNN");
  if (status == dnnl_unimplemented) return Unimplemented("oneDNN does not support these shapes");
  return Internal("oneDNN failed: ", dnnl_status2str(status));
}

absl::StatusOr<DnnlLayout> MakeDnnlLayout(absl::Span<const int64_t> dims,
                                          absl::Span<const int64_t> strides) {
  const int rank = static_cast<int>(dims.size());
  dnnl_memory_desc_t layout = nullptr;
  RETURN_IF_ERROR(FromDnnl(strides.empty()
                               ? dnnl_memory_desc_create_with_tag(&layout, rank, dims.data(),
                                                                  dnnl_f32, dnnl_format_tag_any)
                               : dnnl_memory_desc_create_with_strides(&layout, rank, dims.data(),
                                                                      dnnl_f32, strides.data())));
  return DnnlLayout(layout, dnnl_memory_desc_destroy);
}

absl::StatusOr<DnnlLayout> ChannelsLastLayout(const Shape& shape) {
  // oneDNN lists the axes as batch, channels, spatial, wherever they are in memory.
  const int rank = shape.rank();
  Shape dims = {shape[0], shape[rank - 1]};
  Shape strides = {shape.Product(1, rank), 1};
  for (int axis = 1; axis + 1 < rank; ++axis) {
    dims.Append(shape[axis]);
    strides.Append(shape.Product(axis + 1, rank));
  }
  return MakeDnnlLayout(dims.dims(), strides.dims());
}

DnnlThreads DnnlThreads::For(ThreadPool& pool, double nanos) {
  if (nanos < 2 * kMinNanosPerThread || ThreadPool::InShard()) return {&pool, 1};
  return {&pool,
          static_cast<int>(std::min<double>(nanos / kMinNanosPerThread, pool.num_threads()))};
}

bool DnnlUsesAvx2() {
  const auto has = [](dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; };
  static const bool uses_avx2 = has(dnnl_cpu_isa_avx2) && !has(dnnl_cpu_isa_avx512_core);
  return uses_avx2;
}

absl::Status DnnlGemm(DnnlThreads threads, const StridedGemm& gemm, bool adds_to_c) {
  PoolAdapter pool(threads);
  const GemmShape& shape = gemm.shape;
  return FromDnnl(dnnl_threadpool_interop_sgemm(
      shape.transpose_a ? 'T' : 'N', shape.transpose_b ? 'T' : 'N', shape.m, shape.n, shape.k,
      /*alpha=*/1, gemm.a, gemm.a_stride, gemm.b, gemm.b_stride, /*beta=*/adds_to_c ? 1 : 0, gemm.c,
      gemm.c_stride, pool.handle()));
}

DnnlPrimitive::DnnlPrimitive(Recipe recipe) : recipe_(std::move(recipe)) {}

absl::StatusOr<DnnlPrimitive::Descriptor> DnnlPrimitive::Describe(
    absl::FunctionRef<dnnl_status_t(dnnl_primitive_desc_t*, dnnl_engine_t,
                                    const_dnnl_primitive_attr_t)>
        create) {
  dnnl_primitive_attr_t attr = nullptr;
  RETURN_IF_ERROR(FromDnnl(dnnl_primitive_attr_create(&attr)));
  const DnnlOwned<dnnl_primitive_attr> owner(attr, dnnl_primitive_attr_destroy);
  // A scratchpad for each run is also what lets steps share a primitive.
  RETURN_IF_ERROR(
      FromDnnl(dnnl_primitive_attr_set_scratchpad_mode(attr, dnnl_scratchpad_mode_user)));
  dnnl_primitive_desc_t descriptor = nullptr;
  RETURN_IF_ERROR(FromDnnl(create(&descriptor, Engine(), attr)));
  return Descriptor(descriptor, dnnl_primitive_desc_destroy);
}

absl::StatusOr<DnnlPrimitive::Shared> DnnlPrimitive::Get(
    DnnlThreads threads, absl::Span<const int64_t> key,
    absl::FunctionRef<absl::StatusOr<Recipe>()> recipe) {
  static absl::NoDestructor<PrimitiveCache> cache;
  std::string bytes(reinterpret_cast<const char*>(key.data()), key.size() * sizeof(int64_t));
  bytes.append(reinterpret_cast<const char*>(&threads.count), sizeof threads.count);
  if (Shared known = cache->Find(bytes)) return known;

  RETURN_IF_ERROR(LimitConcurrency(threads));
  ASSIGN_OR_RETURN(Recipe made, recipe());
  ASSIGN_OR_RETURN(Shared primitive, Compile(std::move(made)));
  cache->Insert(bytes, primitive);
  return primitive;
}

absl::StatusOr<DnnlPrimitive::Shared> DnnlPrimitive::Compile(Recipe recipe) {
  std::shared_ptr<DnnlPrimitive> result(new DnnlPrimitive(std::move(recipe)));
  dnnl_primitive_t primitive = nullptr;
  RETURN_IF_ERROR(FromDnnl(dnnl_primitive_create(&primitive, result->recipe_.descriptor.get())));
  result->primitive_.reset(primitive);

  const_dnnl_memory_desc_t from = result->recipe_.staged_layout.get();
  if (from == nullptr) return result;
  const_dnnl_memory_desc_t to = result->LayoutOf(result->recipe_.staged_id);
  if (dnnl_memory_desc_equal(from, to) != 0) return result;
  if (result->recipe_.staged_is_output) std::swap(from, to);
  ASSIGN_OR_RETURN(Descriptor reorder, Describe([&](auto* out, auto engine, auto attr) {
                     return dnnl_reorder_primitive_desc_create(out, from, engine, to, engine, attr);
                   }));
  ASSIGN_OR_RETURN(result->stager_, Compile({std::move(reorder)}));
  return result;
}

bool DnnlPrimitive::IsReference() const {
  const char* name = "";
  dnnl_primitive_desc_query(recipe_.descriptor.get(), dnnl_query_impl_info_str, 0,
                            static_cast<void*>(&name));
  return absl::StrContains(name, "ref:");
}

const_dnnl_memory_desc_t DnnlPrimitive::LayoutOf(int id) const {
  return dnnl_primitive_desc_query_md(recipe_.descriptor.get(), dnnl_query_exec_arg_md, id);
}

absl::Status DnnlPrimitive::Run(DnnlThreads threads,
                                std::initializer_list<Argument> arguments) const {
  RETURN_IF_ERROR(LimitConcurrency(threads));
  PoolAdapter pool(threads);
  dnnl_stream_t stream = nullptr;
  RETURN_IF_ERROR(
      FromDnnl(dnnl_threadpool_interop_stream_create(&stream, Engine(), pool.handle())));
  const DnnlOwned<dnnl_stream> owner(stream, dnnl_stream_destroy);
  if (stager_ == nullptr) return Execute(stream, arguments);

  ASSIGN_OR_RETURN(const Tensor staged, AllocateFor(LayoutOf(recipe_.staged_id)));
  std::vector<Argument> redirected(arguments);
  const void* original = nullptr;
  for (Argument& argument : redirected) {
    if (argument.id == recipe_.staged_id) original = std::exchange(argument.data, staged.data());
  }
  if (recipe_.staged_is_output) {
    RETURN_IF_ERROR(Execute(stream, redirected));
    return stager_->Execute(stream, {{DNNL_ARG_FROM, staged.data()}, {DNNL_ARG_TO, original}});
  }
  RETURN_IF_ERROR(
      stager_->Execute(stream, {{DNNL_ARG_FROM, original}, {DNNL_ARG_TO, staged.data()}}));
  return Execute(stream, redirected);
}

absl::Status DnnlPrimitive::Execute(dnnl_stream_t stream,
                                    absl::Span<const Argument> arguments) const {
  ASSIGN_OR_RETURN(const Tensor scratchpad, AllocateFor(LayoutOf(DNNL_ARG_SCRATCHPAD)));
  std::vector<DnnlOwned<dnnl_memory>> owners;
  std::vector<dnnl_exec_arg_t> bound;
  owners.reserve(arguments.size() + 1);
  bound.reserve(arguments.size() + 1);
  const auto bind = [&](const Argument& argument) {
    const_dnnl_memory_desc_t layout = LayoutOf(argument.id);
    if (dnnl_memory_desc_get_size(layout) == 0) return absl::OkStatus();
    dnnl_memory_t memory = nullptr;
    RETURN_IF_ERROR(
        FromDnnl(dnnl_memory_create(&memory, layout, Engine(), const_cast<void*>(argument.data))));
    owners.emplace_back(memory, dnnl_memory_destroy);
    bound.push_back({argument.id, memory});
    return absl::OkStatus();
  };
  for (const Argument& argument : arguments) RETURN_IF_ERROR(bind(argument));
  RETURN_IF_ERROR(bind({DNNL_ARG_SCRATCHPAD, scratchpad.data()}));
  return FromDnnl(dnnl_primitive_execute(primitive_.get(), stream, static_cast<int>(bound.size()),
                                         bound.data()));
}

}  // namespace tensord
