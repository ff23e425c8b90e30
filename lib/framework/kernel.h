// A kernel is written as a plain struct, which `BoundKernel` adapts to the executor:
//
//   struct Scale {
//     explicit Scale(const Attrs& attrs) : factor(attrs.Float("factor")) {}  // Optional.
//     absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x) const;
//     float factor;
//   };
//
// After the context, `operator()` takes a `const Tensor&` for each of the first inputs that it
// wants to name, and finds the rest in the context. It returns the only output, or a Status after
// setting the outputs itself. A kernel that waits has `void operator()(Context&, Done) const`
// instead: it must not block, and must end when the step is cancelled.
//
// Steps run one kernel concurrently. The kernel of a stateful op is shared by all the graphs of a
// session, and keeps its state in mutable members under its own lock.
//
// A reference that feeds an input of a plain type is read for the kernel, unless the struct has
// `static constexpr bool kKeepsRefs = true`.
#ifndef TENSORD_LIB_FRAMEWORK_KERNEL_H_
#define TENSORD_LIB_FRAMEWORK_KERNEL_H_

#include <cstddef>
#include <type_traits>
#include <utility>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/context.h"
#include "tensord/platform/status.h"

namespace tensord {

class Kernel {
 public:
  struct Traits {
    bool is_async = false;
    bool keeps_refs = false;
  };

  explicit Kernel(Traits traits) : traits_(traits) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  Traits traits() const { return traits_; }

  // For a kernel that is not asynchronous.
  virtual absl::Status Compute(Context& context) const;
  // For one that is. `context` lives until `done` is called.
  virtual void ComputeAsync(Context& context, Done done) const;

 private:
  const Traits traits_;
};

namespace kernel_internal {

template <typename K, typename = void>
inline constexpr bool kKeepsRefs = false;
template <typename K>
inline constexpr bool kKeepsRefs<K, std::void_t<decltype(K::kKeepsRefs)>> = K::kKeepsRefs;

template <typename K, typename Result, typename... Inputs>
std::index_sequence_for<Inputs...> InputIndices(Result (K::*)(Context&, Inputs...) const);

inline absl::Status Finish(Context& /*context*/, absl::Status status) { return status; }
absl::Status Finish(Context& context, absl::StatusOr<Tensor>&& output);

template <typename K>
K Construct(const Attrs& attrs) {
  if constexpr (std::is_constructible_v<K, const Attrs&>) {
    return K(attrs);
  } else {
    return K();
  }
}

}  // namespace kernel_internal

template <typename K, bool kAsync = std::is_invocable_v<const K&, Context&, Done>>
class BoundKernel final : public Kernel {
 public:
  explicit BoundKernel(const Attrs& attrs)
      : Kernel({false, kernel_internal::kKeepsRefs<K>}),
        kernel_(kernel_internal::Construct<K>(attrs)) {}

  absl::Status Compute(Context& context) const override {
    return Call(context, decltype(kernel_internal::InputIndices(&K::operator()))());
  }

 private:
  template <size_t... kIndices>
  absl::Status Call(Context& context, std::index_sequence<kIndices...> /*indices*/) const {
    return kernel_internal::Finish(context, kernel_(context, context.input(kIndices)...));
  }

  const K kernel_;
};

template <typename K>
class BoundKernel<K, true> final : public Kernel {
 public:
  explicit BoundKernel(const Attrs& attrs)
      : Kernel({true, kernel_internal::kKeepsRefs<K>}),
        kernel_(kernel_internal::Construct<K>(attrs)) {}

  void ComputeAsync(Context& context, Done done) const override {
    kernel_(context, std::move(done));
  }

 private:
  const K kernel_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_KERNEL_H_
