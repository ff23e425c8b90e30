#include "tensord/lib/kernels/python/python_ops.h"

#include <sys/stat.h>

#include <utility>

#include "tensord/lib/kernels/python/python_caller.h"

namespace tensord {
namespace {

const PythonCaller* python = nullptr;  // It lasts as long as the process.

struct PyFunc {
  using Tensors = PythonCaller::Tensors;

  // Python would be free to fold a PyFuncStateless into a constant.
  explicit PyFunc(const Attrs& attrs)
      : function{attrs.op() == "EagerPyFunc" ? "EagerPyFunc" : "PyFunc", attrs.String("token"),
                 attrs.TypeList("Tout")} {}

  void operator()(Context& context, Done done) const {
    if (python == nullptr) {
      return done(NotFound(
          function.op, " calls Python, and ", context.device().name,
          " has none. Start that task from the program that built the graph, with `python -m "
          "tensord.run PROGRAM` or tensord.Server, or place the op on a task that was"));
    }
    Tensors args(context.num_inputs());
    for (int i = 0; i < context.num_inputs(); ++i) args[i] = context.TakeInput(i);
    python->Call(function, std::move(args), context.step().cancellation, context.pool(),
                 [&context, done = std::move(done)](absl::StatusOr<Tensors> results) mutable {
                   for (int i = 0; results.ok() && i < context.num_outputs(); ++i) {
                     context.set_output(i, std::move((*results)[i]));
                   }
                   done(results.status());
                 });
  }

  PythonCaller::Function function;
};

}  // namespace

absl::Status ConnectToPython(int descriptor) {
  struct stat file = {};
  if (fstat(descriptor, &file) != 0 || !S_ISSOCK(file.st_mode)) {
    return InvalidArgument("want the descriptor of an open socket, got ", descriptor);
  }
  python = new PythonCaller(descriptor);
  return absl::OkStatus();
}

void RegisterPythonOps(OpRegistry& ops) {
  ops.Add<PyFunc>("PyFunc").Add<PyFunc>("PyFuncStateless").Add<PyFunc>("EagerPyFunc");
}

}  // namespace tensord
