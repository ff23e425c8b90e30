#include "tensord/lib/kernels/nn/normalization.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/base/casts.h"

namespace tensord {
namespace {

using Kind = Normalization::Kind;

constexpr double kNanosPerElement = 0.4;

absl::StatusOr<DnnlPrimitive::Recipe> MakeRecipe(const Normalization& how, const Shape& shape) {
  ASSIGN_OR_RETURN(const DnnlLayout layout, ChannelsLastLayout(shape));
  const_dnnl_memory_desc_t x = layout.get();
  const unsigned flags =
      dnnl_use_scale | dnnl_use_shift |
      (how.moments_are_given ? dnnl_use_global_stats : dnnl_normalization_flags_none);
  const auto forward = [&](auto* out, auto engine, auto attr) {
    if (how.kind == Kind::kLayer) {
      return dnnl_layer_normalization_forward_primitive_desc_create(
          out, engine, dnnl_forward_inference, x, x, /*stat_desc=*/nullptr, how.epsilon, flags,
          attr);
    }
    if (how.kind == Kind::kInstance) {
      return dnnl_group_normalization_forward_primitive_desc_create(
          out, engine, dnnl_forward_inference, x, x, /*groups=*/shape[shape.rank() - 1],
          how.epsilon, flags, attr);
    }
    return dnnl_batch_normalization_forward_primitive_desc_create(
        out, engine, dnnl_forward_training, x, x, how.epsilon, flags, attr);
  };
  ASSIGN_OR_RETURN(DnnlPrimitive::Descriptor descriptor, DnnlPrimitive::Describe(forward));
  const auto backward = [&](auto* out, auto engine, auto attr) {
    return dnnl_batch_normalization_backward_primitive_desc_create(
        out, engine, dnnl_backward, x, x, x, how.epsilon, flags, descriptor.get(), attr);
  };
  if (how.kind == Kind::kBatchGradient) {
    ASSIGN_OR_RETURN(descriptor, DnnlPrimitive::Describe(backward));
  }
  return DnnlPrimitive::Recipe{std::move(descriptor)};
}

}  // namespace

absl::Status Normalization::Run(ThreadPool& pool, const Shape& shape,
                                std::initializer_list<DnnlPrimitive::Argument> arguments) const {
  std::vector<int64_t> key = {dnnl_batch_normalization, static_cast<int64_t>(kind),
                              absl::bit_cast<int32_t>(epsilon), moments_are_given};
  key.insert(key.end(), shape.dims().begin(), shape.dims().end());
  const DnnlThreads threads =
      DnnlThreads::For(pool, kNanosPerElement * static_cast<double>(shape.num_elements()));
  ASSIGN_OR_RETURN(const DnnlPrimitive::Shared primitive,
                   DnnlPrimitive::Get(threads, key, [&] { return MakeRecipe(*this, shape); }));
  return primitive->Run(threads, arguments);
}

}  // namespace tensord
