// Runs oneDNN on our thread pool and with our memory. Nothing is set up before the first use.
#ifndef TENSORD_LIB_KERNELS_NN_ONEDNN_H_
#define TENSORD_LIB_KERNELS_NN_ONEDNN_H_

#include <cstdint>
#include <initializer_list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "oneapi/dnnl/dnnl.h"
#include "tensord/lib/framework/shape.h"
#include "tensord/lib/kernels/nn/gemm_shape.h"
#include "tensord/platform/status.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// UNIMPLEMENTED means that oneDNN has no code for a valid problem.
absl::Status FromDnnl(dnnl_status_t status);

template <typename T>
using DnnlOwned = std::unique_ptr<T, dnnl_status_t (*)(T*)>;

// How an array of floats lies in memory. With no strides, the choice is left to oneDNN.
using DnnlLayout = DnnlOwned<dnnl_memory_desc>;
absl::StatusOr<DnnlLayout> MakeDnnlLayout(absl::Span<const int64_t> dims,
                                          absl::Span<const int64_t> strides = {});

// For a dense tensor of shape [batch, spatial..., channels].
absl::StatusOr<DnnlLayout> ChannelsLastLayout(const Shape& shape);

// The part of the pool that one call may use.
struct DnnlThreads {
  // As many threads as pay for a job that would take one thread this long.
  static DnnlThreads For(ThreadPool& pool, double nanos);

  ThreadPool* pool;
  int count;
};

// False with AVX-512, for which oneDNN has other code.
bool DnnlUsesAvx2();

// A product of parts of matrices. A stride is the distance between rows as they are stored.
struct StridedGemm {
  GemmShape shape;
  const float* a;
  int64_t a_stride;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
};

// As fast as oneDNN's matmul primitive, and compiles nothing for a new shape.
absl::Status DnnlGemm(DnnlThreads threads, const StridedGemm& gemm, bool adds_to_c = false);

// One operation, compiled for one shape and number of threads. Thread-safe.
class DnnlPrimitive {
 public:
  using Descriptor = DnnlOwned<dnnl_primitive_desc>;
  using Shared = std::shared_ptr<const DnnlPrimitive>;

  struct Argument {
    int id;  // A DNNL_ARG_ constant.
    const void* data;
  };

  // What to compile. One argument may be staged: the caller keeps it in `layout`, and each run
  // copies it to or from the layout that oneDNN chose.
  struct Recipe {
    Descriptor descriptor;
    int staged_id = 0;
    bool staged_is_output = false;
    DnnlLayout staged_layout = {nullptr, nullptr};
  };

  // Wraps a call of one of oneDNN's `*_primitive_desc_create` functions.
  static absl::StatusOr<Descriptor> Describe(
      absl::FunctionRef<dnnl_status_t(dnnl_primitive_desc_t*, dnnl_engine_t,
                                      const_dnnl_primitive_attr_t)>
          create);

  // Finds a primitive in a bounded cache of the process, or compiles it. `key` starts with the
  // dnnl_primitive_kind_t and holds all else that the recipe depends on.
  static absl::StatusOr<Shared> Get(DnnlThreads threads, absl::Span<const int64_t> key,
                                    absl::FunctionRef<absl::StatusOr<Recipe>()> recipe);

  // Whether oneDNN had only its reference code, which is hundreds of times slower than the rest.
  bool IsReference() const;

  // `threads` is what Get was given. Arguments that the operation does not use are ignored.
  absl::Status Run(DnnlThreads threads, std::initializer_list<Argument> arguments) const;

 private:
  explicit DnnlPrimitive(Recipe recipe);

  static absl::StatusOr<Shared> Compile(Recipe recipe);
  const_dnnl_memory_desc_t LayoutOf(int id) const;
  absl::Status Execute(dnnl_stream_t stream, absl::Span<const Argument> arguments) const;

  const Recipe recipe_;
  DnnlOwned<dnnl_primitive> primitive_ = {nullptr, dnnl_primitive_destroy};
  Shared stager_;  // Null if the two layouts are the same.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_NN_ONEDNN_H_
