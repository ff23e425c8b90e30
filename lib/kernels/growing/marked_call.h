#ifndef TENSORD_LIB_KERNELS_GROWING_MARKED_CALL_H_
#define TENSORD_LIB_KERNELS_GROWING_MARKED_CALL_H_

#include <memory>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/kernels/growing/growing_table.h"
#include "tensord/lib/kernels/growing/table_mark.h"

namespace tensord {

// What the kernels that replace a marked call share. The call's first arguments are the handles of
// the four stock tables that the function's body would use. Here the first holds everything.
class MarkedCall {
 public:
  static constexpr int kNumHandles = 4;

  // For an op that lib/graph/optimizer/growing_tables.h gives such a call.
  template <typename K>
  static void Add(OpRegistry& ops, std::string_view op) {
    Declare(ops, op);
    ops.Add<K>(op);
  }

  explicit MarkedCall(const Attrs& attrs);

  const TableMark& mark() const { return mark_; }
  // Rejects the node unless the call has these types after its handles. An output that the
  // graph does not use may be missing.
  void Expect(const Attrs& attrs, std::vector<DataType> inputs,
              const std::vector<DataType>& outputs) const;

  // Calls `work` with the table, and adds its name to an error.
  absl::Status Run(
      const Context& context,
      absl::FunctionRef<absl::Status(const std::shared_ptr<GrowingTable>&)> work) const;

 private:
  static void Declare(OpRegistry& ops, std::string_view op);

  TableMark mark_;
};

// An argument that is a step of the table.
absl::StatusOr<int64_t> StepIn(const Tensor& step);

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_GROWING_MARKED_CALL_H_
