#include "tensord/lib/kernels/math/elementwise_ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tensord/lib/framework/coded_types.h"
#include "tensord/lib/framework/strip_kernel.h"
#include "tensord/lib/kernels/math/broadcast.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/formulas.h"
#include "tensord/lib/kernels/math/row_caster.h"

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
  explicit Elementwise(const Attrs& attrs) : formula_(*FindFormula(attrs.op())) {
    const DataType dtype = Unquantized(ElementType(attrs));
    mapping_ = FindMapping(attrs.op(), dtype);
    if (ComputeType(dtype) != dtype) map_ = MapWidened;
    result_type_ = formula_.is_predicate ? DataType::kBool : dtype;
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
    if (result.ok()) map_(mapping_, {&operands...}, *result, context.pool());
    return result;
  }

  absl::Status CheckDomain(const Tensor& x, const Tensor& y) const {
    if (domain_ == Formula::Domain::kAny || x.num_elements() == 0) return absl::OkStatus();
    return VisitType(kIntegerTypes, y.dtype(), [&](auto tag) {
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
  decltype(&MapElements) map_ = MapElements;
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
      return InvalidArgument(
          "Shapes of the operands are inconsistent: each must be a scalar or have the shape ",
          shape, ", got ", operand->shape());
    }
    return Map(context, shape, x, y, z);
  }

  bool clips;
};

// Sets `result` by calls of `compute(read, count, out)` on consecutive pieces, in the compute type.
// `read(operand)` gives the same piece of an operand, which lasts until the next call but one.
template <typename Compute>
void MapPieces(Tensor& result, double nanos_per_element, ThreadPool& pool, Compute compute) {
  const DataType dtype = result.dtype();
  const int64_t element_size = DataTypeSize(dtype);
  const auto map_wide = [&](int64_t begin, int64_t end) {
    for (; begin < end; begin += kPieceElements) {
      const int64_t offset = begin * element_size;
      const auto read = [&](const Tensor& operand) { return operand.data() + offset; };
      compute(read, std::min(kPieceElements, end - begin), result.mutable_data() + offset);
    }
  };
  const auto map_narrow = [&](int64_t begin, int64_t end) {
    const RowCaster widen(dtype, ComputeType(dtype));
    const RowCaster store(ComputeType(dtype), dtype);
    std::array<CastBuffer, 2> in;
    CastBuffer out;
    for (int reads = 0; begin < end; begin += CastBuffer::kElements, reads = 0) {
      const int64_t offset = begin * element_size;
      const int64_t count = std::min(CastBuffer::kElements, end - begin);
      const auto read = [&](const Tensor& operand) {
        return widen.Read(operand.data() + offset, count, in[reads++ % 2]);
      };
      compute(read, count, out.bytes);
      store(out.bytes, count, result.mutable_data() + offset);
    }
  };
  const int64_t size = result.num_elements();
  if (ComputeType(dtype) != dtype) return pool.ParallelFor(size, nanos_per_element, map_narrow);
  if (size <= kPieceElements) return map_wide(0, size);
  pool.ParallelFor(size, nanos_per_element, map_wide);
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
    MapPieces(sum, nanos, context.pool(), [&](const auto& read, int64_t count, void* out) {
      const void* so_far = read(first);
      for (const Tensor& term : terms.subspan(1)) {
        add.row({{so_far, read(term)}, out, count});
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
    MapPieces(y, nanos_per_element, context.pool(),
              [&](const auto& read, int64_t count, void* out) {
                const void* in = read(x);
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

  absl::Status Compute(Context& context) const override { return whole_.Compute(context); }
  void MapStrip(const void* x, const void* y, void* out, int64_t size) const override {
    mapping_.row({{x, y}, out, size, mapping_.parameter});
  }

 private:
  const BoundKernel<K> whole_;
  const Mapping mapping_;
};

template <typename K>
void AddFormula(OpRegistry& ops, const Formula& formula) {
  if (formula.types.contains(DataType::kFloat) || !formula.types.contains(DataType::kBool)) {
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
        AddFormula<Paired>(ops, *formula);
        break;
      case Formula::Form::kBounds:
        AddFormula<Bounded>(ops, *formula);
        break;
    }
  }
  for (const char* op : {"Equal", "NotEqual"}) {
    ops.Add<AsIs<Chainable<Broadcasting>>>(op, kQuantizedTypes);
  }
  ops.Add<AddN>("AddN", kNumberTypes)
      .Add<AddN>("AccumulateNV2", kNumberTypes)
      .Add<UnaryOpsComposition>("_UnaryOpsComposition", kFloatTypes);
}

}  // namespace tensord
