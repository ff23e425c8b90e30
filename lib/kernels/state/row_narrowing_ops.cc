#include "tensord/lib/kernels/state/row_narrowing_ops.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/log/check.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/state/variable_access.h"
#include "tensord/lib/kernels/state/variable_floor.h"

namespace tensord {
namespace {

// Narrowing pays if a table has this many rows for each id.
constexpr int64_t kMinRowsPerId = 2;

// Gives the rows of a variable that `ids` name, and their positions among those, if no element of
// the variable is zero, negative or NaN once `epsilon` is added. Otherwise gives it all, and `ids`.
struct ReadDivisorRows {
  static constexpr std::string_view kSignature =
      "_ReadDivisorRows(resource: resource; ids: Tindices) -> (value: dtype; positions: Tindices) "
      "{dtype: type; Tindices: type; epsilon: tensor}";

  explicit ReadDivisorRows(const Attrs& attrs) : dtype(attrs.Type("dtype")) {
    const Tensor value = attrs.TensorValue("epsilon");
    if (!value.has_value() || value.dtype() != dtype || value.rank() != 0) {
      attrs.Reject(InvalidArgument("epsilon must be a scalar of type ", dtype));
      return;
    }
    epsilon = dtype == DataType::kFloat ? value.scalar<float>() : value.scalar<double>();
  }

  absl::Status operator()(Context& context, const Tensor& handle, const Tensor& ids) const {
    ASSIGN_OR_RETURN(const VariableRef variable, FindVariableToRead(context, handle, dtype));
    ASSIGN_OR_RETURN(Tensor value, TryToGather(context, *variable, ids));
    Tensor positions = ids;
    if (value.has_value()) {
      std::vector<int64_t> in_order(ids.num_elements());
      std::iota(in_order.begin(), in_order.end(), 0);
      ASSIGN_OR_RETURN(positions, MakeIntegers(ids.dtype(), ids.shape(), in_order));
    } else {
      ASSIGN_OR_RETURN(value, variable->Read(context.waiter()));
    }
    context.set_output(0, std::move(value));
    context.set_output(1, std::move(positions));
    return absl::OkStatus();
  }

  // Bad ids are left for the gather that follows to report.
  absl::StatusOr<Tensor> TryToGather(Context& context, Variable& variable,
                                     const Tensor& ids) const {
    const Shape shape = variable.shape().value_or(Shape());
    if (shape.rank() == 0 || ids.rank() != 1 || ids.dim(0) > shape[0] / kMinRowsPerId) {
      return Tensor();
    }
    ASSIGN_OR_RETURN(const std::optional<double> floor, FloorOf(context, variable));
    if (!IsSafe(floor)) return Tensor();
    absl::StatusOr<Tensor> rows = Gather(context, variable, ids, /*axis=*/0, /*batch_dims=*/0);
    if (IsVariableBusy(rows.status())) return rows;
    // Another step may have changed them since the floor was read.
    return rows.ok() && IsSafe(ElementFloor::Of(dtype, rows->data(), rows->num_elements()))
               ? *std::move(rows)
               : Tensor();
  }

  // With room for denormal terms, which count as zero.
  bool IsSafe(std::optional<double> floor) const {
    return floor && *floor + epsilon > 2.0 * std::numeric_limits<float>::min();
  }

  DataType dtype;
  double epsilon = 0;
};

// Numbers the segments that have members from zero. Negative ids stay, as do all if one is too
// large, for the UnsortedSegmentSum that follows to report.
struct RenumberSegments {
  static constexpr std::string_view kSignature =
      "_RenumberSegments(ids: Tindices; count: Tnumsegments) -> "
      "(new_ids: Tindices; new_count: Tnumsegments) {Tindices: type; Tnumsegments: type}";

  absl::Status operator()(Context& context, const Tensor& ids, const Tensor& count) const {
    context.set_output(0, ids);
    context.set_output(1, count);
    const int64_t limit = count.rank() == 0 ? Integers(count)[0] : 0;
    if (ids.num_elements() >= limit / kMinRowsPerId) return absl::OkStatus();
    const Integers old_ids(ids);
    absl::flat_hash_map<int64_t, int64_t> numbers;
    numbers.reserve(old_ids.size());
    std::vector<int64_t> new_ids(old_ids.size());
    for (int64_t i = 0; i < old_ids.size(); ++i) {
      const int64_t id = old_ids[i];
      if (id >= limit) return absl::OkStatus();
      new_ids[i] = id < 0 ? id : numbers.try_emplace(id, numbers.size()).first->second;
    }
    const auto used = std::max<int64_t>(numbers.size(), 1);
    ASSIGN_OR_RETURN(Tensor renumbered, MakeIntegers(ids.dtype(), ids.shape(), new_ids));
    ASSIGN_OR_RETURN(Tensor new_count, MakeIntegers(count.dtype(), Shape(), {used}));
    context.set_output(0, std::move(renumbered));
    context.set_output(1, std::move(new_count));
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterRowNarrowingOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(ReadDivisorRows::kSignature));
  CHECK_OK(ops.Declare(RenumberSegments::kSignature));
  ops.Add<ReadDivisorRows>("_ReadDivisorRows",
                           {{"dtype", kFullFloatTypes}, {"Tindices", kIndexTypes}})
      .Add<RenumberSegments>("_RenumberSegments",
                             {{"Tindices", kIndexTypes}, {"Tnumsegments", kIndexTypes}});
}

}  // namespace tensord
