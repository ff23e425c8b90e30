#include "tensord/lib/graph/functions/derivatives.h"

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tensord {
namespace {

Expr ShapeOf(Expr x) { return Op("Shape", {x}); }
Expr ShapedLike(Expr value, Expr like) { return Op("Reshape", {value, ShapeOf(like)}); }
Expr Zeros(Expr like) { return Op("ZerosLike", {like}); }
Expr Where(Expr condition, Expr x) { return Op("SelectV2", {condition, x, Number(0, x)}); }
Expr Int32(Expr x) { return CastTo(x, DataType::kInt32); }
Expr Count(Expr limit) {
  return Op("Range", {limit.builder->Int(0), limit, limit.builder->Int(1)});
}
Expr SumRows(Expr x) { return Op("Sum", {x, x.builder->Int(-1)}, {{"keep_dims", true}}); }

NamedAttr Copied(const Backward& b, std::string_view attr) { return {attr, b.node.attr(attr)}; }

Exprs OutputsOf(Expr first, size_t count) {
  Exprs all;
  for (size_t i = 0; i < count; ++i) all.push_back(first.Sibling(static_cast<int>(i)));
  return all;
}

// Sums the gradients of a binary op over the axes along which its inputs were broadcast.
Exprs Unbroadcast(const Backward& b, Expr first, Expr second) {
  const Expr axes = Op("BroadcastGradientArgs", {ShapeOf(b.x[0]), ShapeOf(b.x[1])});
  return {ShapedLike(Op("Sum", {first, axes}), b.x[0]),
          ShapedLike(Op("Sum", {second, axes.Sibling(1)}), b.x[1])};
}

// Repeats a tensor that has the shape of a reduction's output, to the shape of its input.
Expr Spread(const Backward& b, Expr reduced) {
  ExprBuilder& builder = *reduced.builder;
  const Expr rank = Op("Rank", {b.x[0]});
  const Expr axes = Op("FloorMod", {Int32(b.x[1]), rank});
  const Expr ones = Op("Fill", {ShapeOf(axes), builder.Int(1)});
  const Expr flat = builder.Constant(Tensor::Vector<int32_t>({-1}));
  const Expr kept =
      Op("DynamicStitch",
         {Count(rank), Op("Reshape", {axes, flat}), ShapeOf(b.x[0]), Op("Reshape", {ones, flat})},
         {{"N", int64_t{2}}});
  return Op("BroadcastTo", {Op("Reshape", {reduced, kept}), ShapeOf(b.x[0])});
}

Exprs None(const Backward& /*b*/) { return {}; }
Exprs Same(const Backward& b) { return b.dy; }
Exprs Reshaped(const Backward& b) { return {ShapedLike(b.dy[0], b.x[0])}; }
Exprs OfAdd(const Backward& b) { return Unbroadcast(b, b.dy[0], b.dy[0]); }

// For an op such as Tanh, whose TanhGrad takes the output.
Exprs ByOutput(const Backward& b) { return {Op(b.node.op() + "Grad", {b.y[0], b.dy[0]})}; }
// For an op such as Relu, whose ReluGrad takes the input.
Exprs ByInput(const Backward& b) { return {Op(b.node.op() + "Grad", {b.dy[0], b.x[0]})}; }
// For an op such as Elu, whose EluGrad takes the output last.
Exprs ByOutputLast(const Backward& b) { return {Op(b.node.op() + "Grad", {b.dy[0], b.y[0]})}; }

Exprs OfDivide(const Backward& b) {
  return Unbroadcast(b, b.dy[0] / b.x[1], -b.dy[0] * b.y[0] / b.x[1]);
}

Exprs OfPow(const Backward& b) {
  const Expr base = b.x[0];
  const Expr exponent = b.x[1];
  const Expr log = Where(Op("Greater", {base, Number(0, base)}), Op("Log", {base}));
  return Unbroadcast(b, b.dy[0] * exponent * Op("Pow", {base, exponent - Number(1, base)}),
                     b.dy[0] * b.y[0] * log);
}

Exprs OfExtremum(const Backward& b) {
  const Expr wins = Op(b.node.op() == "Maximum" ? "GreaterEqual" : "LessEqual", b.x);
  const Expr first = Where(wins, b.dy[0]);
  return Unbroadcast(b, first, b.dy[0] - first);
}

Exprs OfSquaredDifference(const Backward& b) {
  const Expr first = Number(2, b.dy[0]) * b.dy[0] * (b.x[0] - b.x[1]);
  return Unbroadcast(b, first, -first);
}

Exprs OfMatMul(const Backward& b) {
  const auto product = [](Expr p, bool transpose_p, Expr q, bool transpose_q) {
    return Op("MatMul", {p, q}, {{"transpose_a", transpose_p}, {"transpose_b", transpose_q}});
  };
  const bool left = b.node.attr("transpose_a").b();
  const bool right = b.node.attr("transpose_b").b();
  const Expr dy = b.dy[0];
  return {left ? product(b.x[1], right, dy, true) : product(dy, false, b.x[1], !right),
          right ? product(dy, true, b.x[0], left) : product(b.x[0], !left, dy, false)};
}

Exprs OfMean(const Backward& b) {
  const auto size = [](Expr x) { return Op("Size", {x}, {{"out_type", DataType::kInt64}}); };
  const Expr outputs = size(b.y[0]);
  const Expr count = Op("FloorDiv", {size(b.x[0]), Op("Maximum", {outputs, Number(1, outputs)})});
  return {Spread(b, b.dy[0] / CastTo(count, b.dy[0].dtype()))};
}

// Ties share the gradient.
Exprs OfReducedExtremum(const Backward& b) {
  const Expr wins = CastTo(Op("Equal", {b.x[0], Spread(b, b.y[0])}), b.dy[0].dtype());
  const Expr ties = ShapedLike(Op("Sum", {wins, b.x[1]}), b.dy[0]);
  return {wins * Spread(b, b.dy[0] / ties)};
}

Exprs OfConcat(const Backward& b) {
  const Expr axis = Int32(b.x.back());
  const Exprs parts(b.x.begin(), b.x.end() - 1);
  Exprs sizes;
  for (const Expr part : parts) {
    const Expr place = Op("FloorMod", {axis, Op("Rank", {part})});
    sizes.push_back(Op("GatherV2", {ShapeOf(part), place, axis.builder->Int(0)}));
  }
  const Expr pieces = Op("SplitV", {b.dy[0], Op("Pack", sizes), axis},
                         {{"num_split", static_cast<int64_t>(parts.size())}});
  return OutputsOf(pieces, parts.size());
}

Exprs OfSplit(const Backward& b) {
  Exprs inputs = b.dy;
  inputs.push_back(b.x[0]);
  return {b.x[0], b.dy.size() > 1 ? Op("ConcatV2", inputs) : b.dy[0]};
}

Exprs OfPack(const Backward& b) {
  const NamedAttr count("num", static_cast<int64_t>(b.x.size()));
  return OutputsOf(Op("Unpack", b.dy, {count, Copied(b, "axis")}), b.x.size());
}

Exprs OfSlice(const Backward& b) {
  const Expr before = Int32(b.x[1]);
  const Expr after = ShapeOf(b.x[0]) - ShapeOf(b.y[0]) - before;
  return {Op("Pad", {b.dy[0], Op("Pack", {before, after}, {{"axis", int64_t{1}}})})};
}

Exprs OfStridedSlice(const Backward& b) {
  const Expr shape = CastTo(ShapeOf(b.x[0]), b.x[1].dtype());
  return {Op("StridedSliceGrad", {shape, b.x[1], b.x[2], b.x[3], b.dy[0]},
             {Copied(b, "begin_mask"), Copied(b, "end_mask"), Copied(b, "ellipsis_mask"),
              Copied(b, "new_axis_mask"), Copied(b, "shrink_axis_mask")})};
}

Exprs OfSelect(const Backward& b) {
  const Expr zeros = Zeros(b.dy[0]);
  return {b.x[0], Op("Select", {b.x[0], b.dy[0], zeros}), Op("Select", {b.x[0], zeros, b.dy[0]})};
}

Exprs OfCrossEntropy(const Backward& b) {
  return {Op("ExpandDims", {b.dy[0], b.dy[0].builder->Int(-1)}) * b.y[1]};
}

Exprs OfSoftLabelCrossEntropy(const Backward& b) {
  const Expr weight = Op("ExpandDims", {b.dy[0], b.dy[0].builder->Int(-1)});
  return {weight * b.y[1], -weight * Op("LogSoftmax", {b.x[0]})};
}

using B = const Backward&;

constexpr std::pair<std::string_view, Derivative> kDerivatives[] = {
    {"Abs", [](B b) { return Exprs{b.dy[0] * Op("Sign", b.x)}; }},
    {"Add", OfAdd},
    {"AddN", [](B b) { return Exprs(b.x.size(), b.dy[0]); }},
    {"AddV2", OfAdd},
    {"BiasAdd",
     [](B b) { return Exprs{b.dy[0], Op("BiasAddGrad", b.dy, {Copied(b, "data_format")})}; }},
    {"Cast", [](B b) { return Exprs{CastTo(b.dy[0], b.x[0].dtype())}; }},
    {"Ceil", None},
    {"CheckNumerics", Same},
    {"ConcatV2", OfConcat},
    {"Cos", [](B b) { return Exprs{-b.dy[0] * Op("Sin", b.x)}; }},
    {"Div", OfDivide},
    {"Elu", ByOutputLast},
    {"EnsureShape", Same},
    {"Exp", [](B b) { return Exprs{b.dy[0] * b.y[0]}; }},
    {"ExpandDims", Reshaped},
    {"Expm1", [](B b) { return Exprs{b.dy[0] * Op("Exp", b.x)}; }},
    {"Fill", [](B b) { return Exprs{b.x[0], Op("Sum", {b.dy[0], Count(Op("Rank", b.dy))})}; }},
    {"Floor", None},
    {"Identity", Same},
    {"IdentityN", Same},
    {"L2Loss", [](B b) { return Exprs{b.dy[0] * b.x[0]}; }},
    {"Log", [](B b) { return Exprs{b.dy[0] / b.x[0]}; }},
    {"Log1p", [](B b) { return Exprs{b.dy[0] / (Number(1, b.x[0]) + b.x[0])}; }},
    {"LogSoftmax", [](B b) { return Exprs{b.dy[0] - Op("Exp", b.y) * SumRows(b.dy[0])}; }},
    {"MatMul", OfMatMul},
    {"Max", OfReducedExtremum},
    {"Maximum", OfExtremum},
    {"Mean", OfMean},
    {"Min", OfReducedExtremum},
    {"Minimum", OfExtremum},
    {"Mul", [](B b) { return Unbroadcast(b, b.dy[0] * b.x[1], b.dy[0] * b.x[0]); }},
    {"Neg", [](B b) { return Exprs{-b.dy[0]}; }},
    {"OnesLike", None},
    {"Pack", OfPack},
    {"Pow", OfPow},
    {"ReadVariableOp", Same},
    {"RealDiv", OfDivide},
    {"Reciprocal", ByOutput},
    {"Relu", ByInput},
    {"Relu6", ByInput},
    {"Reshape", Reshaped},
    {"Rsqrt", ByOutput},
    {"Select", OfSelect},
    {"Selu", ByOutputLast},
    {"Sigmoid", ByOutput},
    {"Sign", None},
    {"Sin", [](B b) { return Exprs{b.dy[0] * Op("Cos", b.x)}; }},
    {"Slice", OfSlice},
    {"Softmax", [](B b) { return Exprs{(b.dy[0] - SumRows(b.dy[0] * b.y[0])) * b.y[0]}; }},
    {"SoftmaxCrossEntropyWithLogits", OfSoftLabelCrossEntropy},
    {"Softplus", ByInput},
    {"SparseSoftmaxCrossEntropyWithLogits", OfCrossEntropy},
    {"Split", OfSplit},
    {"Sqrt", ByOutput},
    {"Square", [](B b) { return Exprs{Number(2, b.x[0]) * b.dy[0] * b.x[0]}; }},
    {"SquaredDifference", OfSquaredDifference},
    {"Squeeze", Reshaped},
    {"StopGradient", None},
    {"StridedSlice", OfStridedSlice},
    {"Sub", [](B b) { return Unbroadcast(b, b.dy[0], -b.dy[0]); }},
    {"Sum", [](B b) { return Exprs{Spread(b, b.dy[0])}; }},
    {"Tanh", ByOutput},
    {"Transpose",
     [](B b) { return Exprs{Op("Transpose", {b.dy[0], Op("InvertPermutation", {b.x[1]})})}; }},
    {"Unpack", [](B b) { return Exprs{Op("Pack", b.dy, {Copied(b, "axis")})}; }},
    {"ZerosLike", None},
};

}  // namespace

Derivative FindDerivative(std::string_view op) {
  for (const auto& [name, derivative] : kDerivatives) {
    if (name == op) return derivative;
  }
  return nullptr;
}

}  // namespace tensord
