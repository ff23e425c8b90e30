#include "tensord/lib/kernels/math/elementwise_ops.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "tensord/lib/framework/strip_kernel.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"

namespace tensord {
namespace {

// Kernels of several steps take all of them on one piece while it is in the first-level cache.
constexpr int64_t kPieceElements = 2048;

absl::Status ShapesDiffer(const Tensor& first, const Tensor& other, int other_index) {
  return InvalidArgument("Inputs must have the same size and shape.  Input 0: ", first.shape(),
                         " != input ", other_index, ": ", other.shape());
}

// The formula that the node's op names. Subclasses decide the shape of the result.
class Elementwise {
 public:
  explicit Elementwise(const Attrs& attrs)
      : formula_(*FindFormula(attrs.op())), mapping_(FindMapping(attrs.op(), ElementType(attrs))) {
    const DataType dtype = ElementType(attrs);
    result_type_ = formula_.is_predicate ? DataType::kBool : ComputeType(dtype);
    if (TypeSet(kIntegerTypes).contains(dtype)) {
      domain_ = formula_.domain;
      mapping_.parameter = static_cast<float>(8 * DataTypeSize(dtype));  // For shifts.
    }
    for (const char* name : {"alpha", "tolerance"}) {
      if (attrs.Has(name)) mapping_.parameter = attrs.Float(name);
    }
  }

  const Mapping& mapping() const { return mapping_; }

 protected:
  Formula::Form form() const { return formula_.form; }

  template <typename... Operands>
  absl::StatusOr<Tensor> Map(Context& context, const Shape& shape,
                             const Operands&... operands) const {
    absl::StatusOr<Tensor> result = sizeof...(operands) == 1
                                        ? context.ReuseOrAllocate({0}, result_type_, shape)
                                        : context.ReuseOrAllocate({0, 1}, result_type_, shape);
    if (result.ok()) MapElements(mapping_, {&operands...}, *result, context.pool());
    return result;
  }

  absl::Status CheckDomain(const Tensor& x, const Tensor& y) const {
    if (domain_ == Formula::Domain::kAny || x.num_elements() == 0) return absl::OkStatus();
    return VisitType(kIndexTypes | Types<uint64_t>(), y.dtype(), [&](auto tag) {
      for (const auto value : y.span<TypeOf<decltype(tag)>>()) {
        if (domain_ == Formula::Domain::kNonZero && value == 0) {
          return InvalidArgument("Integer division by zero");
        }
        if (domain_ == Formula::Domain::kNonNegative && value < 0) {
          return InvalidArgument("Integers to negative integer powers are not allowed");
        }
      }
      return absl::OkStatus();
    });
  }

 private:
  const Formula& formula_;
  Mapping mapping_;
  DataType result_type_;
  Formula::Domain domain_ = Formula::Domain::kAny;
};

struct Unary : Elementwise {
  using Elementwise::Elementwise;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x) const {
    return Map(context, x.shape(), x);
  }
};

struct Broadcasting : Elementwise {
  explicit Broadcasting(const Attrs& attrs)
      : Elementwise(attrs),
        tolerates_mismatch(attrs.Has("incompatible_shape_error") &&
                           !attrs.Bool("incompatible_shape_error")),
        mismatch_result(attrs.op() == "NotEqual") {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x, const Tensor& y) const {
    if (y.rank() == 0 || x.shape() == y.shape()) {
      RETURN_IF_ERROR(CheckDomain(x, y));
      return Map(context, x.shape(), x, y);
    }
    const absl::StatusOr<Shape> shape = BroadcastShapes(x.shape(), y.shape());
    if (!shape.ok()) {
      if (tolerates_mismatch) return Tensor::Scalar(mismatch_result);
      return shape.status();
    }
    RETURN_IF_ERROR(CheckDomain(x, y));
    return Map(context, *shape, x, y);
  }

  bool tolerates_mismatch;
  bool mismatch_result;
};

struct Paired : Elementwise {
  using Elementwise::Elementwise;

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x, const Tensor& y) const {
    const bool fits = form() == Formula::Form::kSameSize ? x.num_elements() == y.num_elements()
                                                         : x.shape() == y.shape();
    if (!fits) return ShapesDiffer(x, y, 1);
    return Map(context, x.shape(), x, y);
  }
};

// Each operand is a scalar or has the result's shape. A clipped tensor keeps its own.
struct Bounded : Elementwise {
  explicit Bounded(const Attrs& attrs) : Elementwise(attrs), clips(attrs.op() == "ClipByValue") {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x, const Tensor& y,
                                    const Tensor& z) const {
    const Shape& shape = (clips || x.rank() > 0 ? x : y.rank() > 0 ? y : z).shape();
    for (const Tensor* operand : {&y, &z}) {
      if (operand->rank() == 0 || operand->shape() == shape) continue;
      return InvalidArgument("An operand must be a scalar or have the shape ", shape, ", got ",
                             operand->shape());
    }
    return Map(context, shape, x, y, z);
  }

  bool clips;
};

// Calls `piece(byte offset, element count)` for consecutive pieces of `tensor`.
template <typename Piece>
void ForEachPiece(const Tensor& tensor, double nanos_per_element, ThreadPool& pool, Piece piece) {
  if (tensor.num_elements() <= kPieceElements) return piece(0, tensor.num_elements());
  const int64_t element_size = DataTypeSize(tensor.dtype());
  pool.ParallelFor(tensor.num_elements(), nanos_per_element, [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kPieceElements) {
      piece(begin * element_size, std::min(kPieceElements, end - begin));
    }
  });
}

struct AddN {
  explicit AddN(const Attrs& attrs) : add(FindMapping("AddV2", ElementType(attrs))) {}

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& first) const {
    const absl::Span<const Tensor> terms = context.inputs();
    if (terms.size() == 1) return first;
    for (int i = 1; i < context.num_inputs(); ++i) {
      if (terms[i].shape() != first.shape()) return ShapesDiffer(first, terms[i], i);
    }
    ASSIGN_OR_RETURN(Tensor sum, context.ReuseOrAllocate({0, 1}, first.dtype(), first.shape()));
    const double nanos = add.nanos_per_element * context.num_inputs();
    ForEachPiece(sum, nanos, context.pool(), [&](int64_t offset, int64_t count) {
      char* const out = sum.mutable_data() + offset;
      const char* so_far = first.data() + offset;
      for (const Tensor& term : terms.subspan(1)) {
        add.row({{so_far, term.data() + offset}, out, count});
        so_far = out;
      }
    });
    return sum;
  }

  Mapping add;
};

struct UnaryOpsComposition {
  explicit UnaryOpsComposition(const Attrs& attrs) {
    const DataType dtype = ElementType(attrs);
    for (const std::string& op : attrs.Strings("op_names")) {
      const Formula* const formula = FindFormula(op);
      if (formula == nullptr || formula->form != Formula::Form::kUnary || formula->is_predicate ||
          !formula->types.contains(dtype) || op == "LeakyRelu") {
        attrs.Reject(InvalidArgument("Cannot compose the op ", op, " for ", dtype));
        return;
      }
      steps.push_back(FindMapping(op, dtype));
      nanos_per_element += steps.back().nanos_per_element;
    }
    if (steps.empty()) attrs.Reject(InvalidArgument("A composition must have at least one op"));
  }

  absl::StatusOr<Tensor> operator()(Context& context, const Tensor& x) const {
    ASSIGN_OR_RETURN(Tensor y, context.ReuseOrAllocate({0}, x.dtype(), x.shape()));
    ForEachPiece(y, nanos_per_element, context.pool(), [&](int64_t offset, int64_t count) {
      char* const out = y.mutable_data() + offset;
      const char* in = x.data() + offset;
      for (const Mapping& step : steps) {
        step.row({{in}, out, count});
        in = out;
      }
    });
    return y;
  }

  std::vector<Mapping> steps;
  double nanos_per_element = 0;
};

template <typename K>
class Chainable : public StripKernel {
 public:
  explicit Chainable(const Attrs& attrs) : whole_(attrs), mapping_(Elementwise(attrs).mapping()) {}

  absl::Status Compute(Context& context) const override { return whole_(context); }
  void MapStrip(const void* x, const void* y, void* out, int64_t size) const override {
    mapping_.row({{x, y}, out, size, mapping_.parameter});
  }

 private:
  const Widened<K> whole_;
  const Mapping mapping_;
};

template <typename K>
void AddFormula(OpRegistry& ops, const Formula& formula) {
  if (formula.types.contains(DataType::kFloat) || formula.types.contains(DataType::kInt32)) {
    ops.Add<K>(formula.op, {{"T", formula.types}});
  } else {
    ops.Add<K>(formula.op);  // A logical op has no type attr.
  }
}

}  // namespace

void RegisterElementwiseOps(OpRegistry& ops) {
  for (const Formula* formula : AllFormulas()) {
    switch (formula->form) {
      case Formula::Form::kUnary:
        AddFormula<AsIs<Chainable<Unary>>>(ops, *formula);
        break;
      case Formula::Form::kBroadcast:
        AddFormula<AsIs<Chainable<Broadcasting>>>(ops, *formula);
        break;
      case Formula::Form::kSameShape:
      case Formula::Form::kSameSize:
        AddFormula<Widened<Paired>>(ops, *formula);
        break;
      case Formula::Form::kBounds:
        AddFormula<Widened<Bounded>>(ops, *formula);
        break;
    }
  }
  ops.Add<Widened<AddN>>("AddN", kNumberTypes)
      .Add<Widened<AddN>>("AccumulateNV2", kNumberTypes)
      .Add<Widened<UnaryOpsComposition>>("_UnaryOpsComposition", kFloatTypes);
}

}  // namespace tensord
