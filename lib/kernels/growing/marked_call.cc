#include "tensord/lib/kernels/growing/marked_call.h"

#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "tensord/lib/kernels/state/resource_access.h"

namespace tensord {

void MarkedCall::Declare(OpRegistry& ops, std::string_view op) {
  CHECK_OK(ops.Declare(absl::StrCat(op,
                                    "(args: Tin) -> (output: Tout) {Tin: list(type) >= 1; "
                                    "Tout: list(type) >= 0; mark: string} stateful")));
}

MarkedCall::MarkedCall(const Attrs& attrs) {
  absl::StatusOr<TableMark> mark = TableMark::Parse(attrs.String("mark"));
  attrs.Reject(mark.status());
  if (mark.ok()) mark_ = *std::move(mark);
}

void MarkedCall::Expect(const Attrs& attrs, std::vector<DataType> inputs,
                        const std::vector<DataType>& outputs) const {
  inputs.insert(inputs.begin(), kNumHandles, DataType::kResource);
  const std::vector<DataType> given = attrs.TypeList("Tin");
  const std::vector<DataType> taken = attrs.TypeList("Tout");
  if (given == inputs && (taken == outputs || taken.empty())) return;
  attrs.Reject(mark_.Blame(
      InvalidArgument("a function with this mark takes (", absl::StrJoin(inputs, ", "),
                      ") and gives (", absl::StrJoin(outputs, ", "), "), not (",
                      absl::StrJoin(given, ", "), ") and (", absl::StrJoin(taken, ", "), ")")));
}

absl::Status MarkedCall::Run(
    const Context& context,
    absl::FunctionRef<absl::Status(const std::shared_ptr<GrowingTable>&)> work) const {
  const auto found = FindResource<LookupTable>(context, context.input(0));
  if (!found.ok()) return mark_.Blame(found.status());
  const auto table = std::dynamic_pointer_cast<GrowingTable>(*found);
  return mark_.Blame(table ? work(table) : InvalidArgument("the handle is of an ordinary table"));
}

absl::StatusOr<int64_t> StepIn(const Tensor& step) {
  constexpr int64_t kMaxStep = int64_t{1} << 62;
  if (step.rank() == 0 && step.scalar<int64_t>() >= 1 && step.scalar<int64_t>() <= kMaxStep) {
    return step.scalar<int64_t>();
  }
  return InvalidArgument("its step must be a scalar from 1 to ", kMaxStep);
}

}  // namespace tensord
