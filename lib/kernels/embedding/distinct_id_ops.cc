#include "tensord/lib/kernels/embedding/distinct_id_ops.h"

#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/index_range.h"

namespace tensord {
namespace {

// `distinct` and `positions` are Unique's outputs for the ids. Chooses the distinct ids if that
// spares enough rows to pay for expanding them, and otherwise the ids themselves, with no picks.
// The table's rows are `num_rows`, or else what its handle says, if either knows.
struct ChooseIds {
  static constexpr std::string_view kSignature =
      "_ChooseIds(ids: T; distinct: T; positions: int32; handle: num_handles * resource) -> "
      "(chosen: T; picks: int32) "
      "{T: type in [DT_INT32, DT_INT64]; num_handles: int >= 0; num_rows: int = -1}";

  explicit ChooseIds(const Attrs& attrs) : num_rows(attrs.Int("num_rows")) {}

  absl::Status operator()(Context& context, const Tensor& ids, const Tensor& distinct,
                          const Tensor& positions) const {
    constexpr int64_t kMinSparedRows = 32;
    const int64_t count = ids.num_elements();
    const int64_t spared = count - distinct.num_elements();
    // The error for a bad id gives its position, which must be the one that the program knows.
    if (spared >= kMinSparedRows && spared >= count / 5 && positions.num_elements() == count &&
        AllInRange(distinct, Limit(context))) {
      context.set_output(0, distinct);
      context.set_output(1, positions.Reshaped(ids.shape()));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(Tensor none, context.Allocate(DataType::kInt32, {0}));
    context.set_output(0, ids);
    context.set_output(1, std::move(none));
    return absl::OkStatus();
  }

  int64_t Limit(const Context& context) const {
    if (num_rows >= 0) return num_rows;
    if (context.num_inputs() > 3 && context.input(3).num_elements() > 0) {
      const auto& values = context.input(3).scalar<ResourceHandle>().address().dtypes_and_shapes;
      const PartialShape shape = values.empty() ? PartialShape() : values.front().second;
      if (shape && shape->rank() > 0 && (*shape)[0] >= 0) return (*shape)[0];
    }
    return std::numeric_limits<int64_t>::max();
  }

  int64_t num_rows;
};

// From the rows of the chosen ids to those of all.
struct ExpandRows {
  static constexpr std::string_view kSignature =
      "_ExpandRows(rows: T; picks: int32) -> (output: T) {T: type}";

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& rows,
                                    const Tensor& picks) const {
    if (picks.num_elements() == 0) return rows;
    return Gather(context, rows, picks, /*axis=*/0, /*batch_dims=*/0);
  }
};

}  // namespace

void RegisterDistinctIdOps(OpRegistry& ops) {
  CHECK_OK(ops.Declare(ChooseIds::kSignature));
  CHECK_OK(ops.Declare(ExpandRows::kSignature));
  ops.Add<ChooseIds>("_ChooseIds").Add<ExpandRows>("_ExpandRows");
}

}  // namespace tensord
