#ifndef TENSORD_LIB_FRAMEWORK_OP_REGISTRY_H_
#define TENSORD_LIB_FRAMEWORK_OP_REGISTRY_H_

#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/kernel.h"

namespace tensord {

// The ops that a task knows: the signature of every stock op, and a kernel for some. Add all
// kernels first; the const methods are then thread-safe. Names must outlive the registry.
class OpRegistry {
 public:
  // The kernel supports only these values of a type attr.
  struct TypeConstraint {
    std::string_view attr;
    TypeSet types;
  };

  OpRegistry();
  OpRegistry(const OpRegistry&) = delete;
  OpRegistry& operator=(const OpRegistry&) = delete;
  ~OpRegistry();

  // K is a kernel struct (kernel.h). An op may have several kernels; the first that fits is used.
  template <typename K>
  OpRegistry& Add(std::string_view op, std::initializer_list<TypeConstraint> constraints = {}) {
    return AddFactory(op, constraints, [](const Attrs& attrs) -> Kernel* {
      return new BoundKernel<K>(attrs);  // Raw, to spare each kernel a unique_ptr instantiation.
    });
  }
  // Constrains the attr "T".
  template <typename K, typename... Ts>
  OpRegistry& Add(std::string_view op, Types<Ts...> types) {
    return Add<K>(op, {{"T", types}});
  }

  // Declares an op that stock lacks, in the syntax of op_signature.h.
  absl::Status Declare(std::string_view signature);

  // Null for an unknown op. The result lives as long as the registry.
  const tensorflow::OpDef* FindSignature(std::string_view op) const;

  // For a node that has passed `CheckNode`: OK, or NOT_FOUND with the op and any unsupported type.
  absl::Status HasKernel(const tensorflow::NodeDef& node) const;
  absl::StatusOr<std::unique_ptr<Kernel>> CreateKernel(const tensorflow::NodeDef& node,
                                                       const Device& device) const;

  // Sorted.
  std::vector<std::string_view> OpsWithKernels() const;

 private:
  using Factory = Kernel* (*)(const Attrs&);
  struct Tables;

  OpRegistry& AddFactory(std::string_view op, std::initializer_list<TypeConstraint> constraints,
                         Factory factory);
  absl::StatusOr<Factory> FindFactory(const tensorflow::NodeDef& node) const;

  const std::unique_ptr<Tables> tables_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_OP_REGISTRY_H_
