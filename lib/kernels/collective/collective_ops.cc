#include "tensord/lib/kernels/collective/collective_ops.h"

#include <cstdint>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "tensord/lib/framework/collectives.h"
#include "tensord/lib/kernels/array/integers.h"

namespace tensord {
namespace {

struct Key {
  const char* name;
  int32_t Collective::* field;
};

// Attrs of a V1 op, and inputs of a V2 op in this order.
constexpr Key kKeys[] = {{"group_size", &Collective::group_size},
                         {"group_key", &Collective::group_key},
                         {"instance_key", &Collective::instance_key}};

Collective::Merge MergeOf(const std::string& name) {
  if (name == "Add") return Collective::Merge::kAdd;
  if (name == "Mul") return Collective::Merge::kMul;
  return name == "Min" ? Collective::Merge::kMin : Collective::Merge::kMax;
}

// The attrs that choose an algorithm or an order have no effect: there is one algorithm, and since
// a waiting collective holds no thread, any order of them completes.
class CollectiveOp {
 public:
  explicit CollectiveOp(const Attrs& attrs)
      : keys_are_inputs_(absl::EndsWith(attrs.op(), "V2")),
        has_data_(!absl::StrContains(attrs.op(), "Recv")) {
    fixed_.node_name = attrs.node_name();
    fixed_.dtype = attrs.Type("T");
    if (const float seconds = attrs.Float("timeout_seconds"); seconds > 0) {
      fixed_.timeout = absl::Seconds(seconds);
    }
    if (absl::StrContains(attrs.op(), "Reduce")) {
      fixed_.merge = MergeOf(attrs.String("merge_op"));
      fixed_.divides = attrs.String("final_op") == "Div";
    } else {
      fixed_.kind = absl::StrContains(attrs.op(), "Gather") ? Collective::Kind::kGather
                                                            : Collective::Kind::kBroadcast;
    }
    if (keys_are_inputs_) return;
    for (const Key& key : kKeys) {
      const int64_t value = attrs.Int(key.name);
      fixed_.*key.field = static_cast<int32_t>(value);
      if (fixed_.*key.field != value)
        attrs.Reject(InvalidArgument(key.name, " does not fit in int32"));
    }
    if (fixed_.kind == Collective::Kind::kBroadcast) declared_shape_ = attrs.ShapeValue("shape");
  }

  void operator()(Context& context, Done done) const {
    absl::StatusOr<Collective> collective = Describe(context);
    if (!collective.ok()) return done(collective.status());
    if (context.step().collectives == nullptr) {
      return done(FailedPrecondition("A collective op can run only in a step of a session"));
    }
    context.step().collectives->Run(
        context, *std::move(collective),
        [&context, done = std::move(done)](absl::StatusOr<Tensor> result) mutable {
          if (!result.ok()) return done(result.status());
          context.set_output(0, *std::move(result));
          done(absl::OkStatus());
        });
  }

 private:
  absl::StatusOr<Collective> Describe(Context& context) const {
    Collective collective = fixed_;
    int next = 0;
    if (has_data_) collective.input = context.TakeInput(next++);
    if (keys_are_inputs_) {
      for (const Key& key : kKeys) {
        ASSIGN_OR_RETURN(const int64_t value, ReadScalar(context.input(next++), key.name));
        collective.*key.field = static_cast<int32_t>(value);
      }
    }
    if (collective.group_size <= 0) {
      return InvalidArgument("group_size must be positive integer but got ", collective.group_size);
    }
    if (has_data_) {
      collective.shape = collective.input.shape();
    } else if (keys_are_inputs_) {
      ASSIGN_OR_RETURN(collective.shape, ReadDims(context.input(next), "shape"));
    } else {
      collective.shape = declared_shape_.value_or(Shape());
    }
    RETURN_IF_ERROR(CheckShape(collective.shape));
    return collective;
  }

  absl::Status CheckShape(const Shape& shape) const {
    if (shape.num_elements() < 0) return InvalidArgument("The shape ", shape, " is not valid");
    if (fixed_.kind == Collective::Kind::kGather && shape.rank() == 0) {
      return InvalidArgument("input should have rank > 0");
    }
    if (!AreCompatible(declared_shape_, shape)) {
      return Internal("Declared shape ", ToString(declared_shape_),
                      " does not match shape of input ", shape);
    }
    return absl::OkStatus();
  }

  bool keys_are_inputs_;
  bool has_data_;
  Collective fixed_;
  PartialShape declared_shape_;
};

}  // namespace

void RegisterCollectiveOps(OpRegistry& ops) {
  for (const char* op : {"CollectiveReduce", "CollectiveReduceV2", "CollectiveGather",
                         "CollectiveGatherV2", "CollectiveBcastSend", "CollectiveBcastSendV2",
                         "CollectiveBcastRecv", "CollectiveBcastRecvV2"}) {
    ops.Add<CollectiveOp>(op);
  }
}

}  // namespace tensord
