// The custom ops that this program links. TENSORD_REGISTER_OP (custom_op.h) fills the list.
#ifndef TENSORD_LIB_FRAMEWORK_CUSTOM_OP_LIST_H_
#define TENSORD_LIB_FRAMEWORK_CUSTOM_OP_LIST_H_

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/own_state.h"

namespace tensord {

// One registration, unchecked: before main there is no one to report an error to.
struct CustomOp {
  template <typename K>
  static CustomOp Of(const char* file, int line, std::string_view signature,
                     std::optional<TypeSet> types = std::nullopt) {
    // To change what no KeptTensor holds takes a lock or an atomic, and those cannot be copied.
    using Guarded = std::conditional_t<std::is_copy_constructible_v<K>, K, WithOwnState<K>>;
    CustomOp op{file, line, std::string(signature), types, &AddKernel<Guarded>};
    op.Describe(&K::operator());
    return op;
  }

  std::string_view name() const;
  // `error`, saying which registration is at fault.
  absl::Status Blame(const absl::Status& error) const;

  // Checks the op, and adds its signature and its kernel. This object must outlive `ops`.
  absl::Status AddTo(OpRegistry& ops) const;

  const char* file;
  int line;
  std::string signature;  // Or the name of a stock op.
  std::optional<TypeSet> types;
  void (*add_kernel)(const CustomOp& op, OpRegistry& ops);
  // What the kernel's operator() takes for granted.
  int num_named_inputs = 0;
  bool returns_output = false;

 private:
  template <typename K>
  static void AddKernel(const CustomOp& op, OpRegistry& ops) {
    op.types ? ops.Add<K>(op.name(), {{"T", *op.types}}) : ops.Add<K>(op.name());
  }

  template <typename K, typename Result, typename... Inputs>
  void Describe(Result (K::* /*call*/)(Context&, Inputs...) const) {
    num_named_inputs = std::is_void_v<Result> ? 0 : sizeof...(Inputs);
    returns_output = !std::is_void_v<Result> && !std::is_same_v<Result, absl::Status>;
  }
};

// Only before main. Returns true, so that it can initialize a variable.
bool LinkCustomOp(CustomOp op);

const std::vector<CustomOp>& LinkedCustomOps();

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_CUSTOM_OP_LIST_H_
