#include "tensord/lib/kernels/embedding/distinct_id_ops.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>
#include <utility>

#include "absl/log/check.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/kernels/array/gather.h"
#include "tensord/lib/kernels/array/id_numbering.h"
#include "tensord/lib/kernels/array/index_range.h"

namespace tensord {
namespace {

// Chooses the distinct ids if that spares enough rows to pay for expanding them, and otherwise the
// ids themselves, with no picks. The table has `num_rows`, or what its handle says, if either
// knows.
struct ChooseIds {
  static constexpr std::string_view kSignature =
      "_ChooseIds(ids: T; handle: num_handles * resource) -> (chosen: T; picks: int32) "
      "{T: type in [DT_INT32, DT_INT64]; num_handles: int >= 0; num_rows: int = -1}";
  static constexpr int64_t kMinSpared = 32;
  static constexpr int64_t kMaxIdsPerSpared = 5;

  explicit ChooseIds(const Attrs& attrs) : num_rows(attrs.Int("num_rows")) {}

  absl::Status operator()(Context& context, const Tensor& ids) const {
    const int64_t count = ids.num_elements();
    const Tensor list = ids.Reshaped({count});
    ASSIGN_OR_RETURN(const bool may_repeat, MayRepeat(list));
    if (may_repeat) {
      ASSIGN_OR_RETURN(Numbering numbering, NumberIds(list));
      const int64_t spared = count - numbering.distinct.dim(0);
      // The error for a bad id gives its position, which must be the one that the program knows.
      if (spared >= std::max(kMinSpared, count / kMaxIdsPerSpared) &&
          AllInRange(numbering.distinct, Limit(context))) {
        context.set_output(0, std::move(numbering.distinct));
        context.set_output(1, numbering.numbers.Reshaped(ids.shape()));
        return absl::OkStatus();
      }
    }
    ASSIGN_OR_RETURN(Tensor none, context.Allocate(DataType::kInt32, {0}));
    context.set_output(0, ids);
    context.set_output(1, std::move(none));
    return absl::OkStatus();
  }

  // Judges by a sample, since the lookup is waiting. An eighth of the ids has about a 64th of the
  // repeats, and half of that is taken for enough.
  static absl::StatusOr<bool> MayRepeat(const Tensor& ids) {
    constexpr int64_t kIdsPerSampled = 8;
    constexpr int64_t kMinSample = 64;
    const int64_t count = ids.dim(0);
    if (count <= kMinSpared) return false;
    const int64_t size = count / kIdsPerSampled;
    if (size < kMinSample) return true;
    ASSIGN_OR_RETURN(const Numbering sample, NumberIds(ids.Rows(0, size)));
    return 2 * (size - sample.distinct.dim(0)) * kIdsPerSampled * kMaxIdsPerSpared >= size;
  }

  int64_t Limit(const Context& context) const {
    if (num_rows >= 0) return num_rows;
    if (context.num_inputs() > 1 && context.input(1).num_elements() > 0) {
      const auto& values = context.input(1).scalar<ResourceHandle>().address().dtypes_and_shapes;
      const PartialShape shape = values.empty() ? PartialShape() : values.front().second;
      if (shape && shape->rank() > 0 && (*shape)[0] >= 0) return (*shape)[0];
    }
    return std::numeric_limits<int64_t>::max();
  }

  int64_t num_rows;
};

// Unique, of ids for which _ChooseIds may have done that already.
struct UniqueOfChosen {
  static constexpr std::string_view kSignature =
      "_UniqueOfChosen(ids: T; chosen: T; picks: int32) -> (distinct: T; positions: int32) "
      "{T: type in [DT_INT32, DT_INT64]}";

  absl::Status operator()(Context& context, const Tensor& ids, const Tensor& chosen,
                          const Tensor& picks) const {
    if (ids.rank() != 1) return InvalidArgument("unique expects a 1D vector, got ", ids.shape());
    Numbering numbering = {chosen, picks.Reshaped({picks.num_elements()})};
    if (picks.num_elements() == 0) {
      ASSIGN_OR_RETURN(numbering, NumberIds(ids));
    }
    context.set_output(0, std::move(numbering.distinct));
    context.set_output(1, std::move(numbering.numbers));
    return absl::OkStatus();
  }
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
  CHECK_OK(ops.Declare(UniqueOfChosen::kSignature));
  ops.Add<UniqueOfChosen>("_UniqueOfChosen");
  ops.Add<ChooseIds>("_ChooseIds").Add<ExpandRows>("_ExpandRows");
}

}  // namespace tensord
