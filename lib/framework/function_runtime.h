#ifndef TENSORD_LIB_FRAMEWORK_FUNCTION_RUNTIME_H_
#define TENSORD_LIB_FRAMEWORK_FUNCTION_RUNTIME_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/context.h"

namespace tensorflow {
class NameAttrList;
}  // namespace tensorflow

namespace tensord {

class FunctionLibrary;
class OpRegistry;

// A function's name with values for its attrs, in the form in which a kernel keeps it.
class Callee {
 public:
  explicit Callee(const tensorflow::NameAttrList& function);

  const tensorflow::NameAttrList& function() const { return *function_; }
  const std::string& name() const;
  // Equal for equal names and attrs.
  const std::string& key() const { return key_; }

 private:
  std::shared_ptr<const tensorflow::NameAttrList> function_;
  std::string key_;
};

// Runs the functions of one graph's library. Each is compiled at its first call. Thread-safe.
class FunctionRuntime {
 public:
  // The most calls that may enclose a call.
  static constexpr int kMaxCallDepth = 4096;

  virtual ~FunctionRuntime() = default;

  // `device` is a full name, of this task or another. It runs the ops that ask for no other. The
  // call shares the caller's step resources and ends when the caller is cancelled, but its failure
  // cancels nothing. The arguments are checked, and no result is dead. The stack does not grow with
  // the depth of the calls, but `done` may run before this returns. This object and what `caller`
  // points to must last until then.
  virtual void Call(const Callee& callee, std::string_view device, const StepContext& caller,
                    std::vector<Tensor> args, DoneWith<std::vector<Tensor>> done) = 0;

  virtual const OpRegistry& ops() const = 0;
  virtual const FunctionLibrary& library() const = 0;

  // A runtime for `library` on the same devices, with nothing compiled yet. It holds on to neither
  // the session's kernels nor its resources, so a resource may keep it after its step has ended.
  virtual std::shared_ptr<FunctionRuntime> Fork(FunctionLibrary library) const = 0;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_FUNCTION_RUNTIME_H_
