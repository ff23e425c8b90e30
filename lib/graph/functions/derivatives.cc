#include "tensord/lib/graph/functions/derivatives.h"

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tensord {
namespace {

Term ShapeOf(Term x) { return Op("Shape", {x}); }
Term ShapedLike(Term value, Term like) { return Op("Reshape", {value, ShapeOf(like)}); }
Term Zeros(Term like) { return Op("ZerosLike", {like}); }
Term Where(Term condition, Term x) { return Op("SelectV2", {condition, x, Number(0, x)}); }
Term Int32(Term x) { return CastTo(x, DataType::kInt32); }
Term Count(Term limit) { return Op("Range", {limit.writer->Int(0), limit, limit.writer->Int(1)}); }
Term SumRows(Term x) { return Op("Sum", {x, x.writer->Int(-1)}, {{"keep_dims", true}}); }

NamedAttr Copied(const Backward& b, std::string_view attr) { return {attr, b.node.attr(attr)}; }

Terms OutputsOf(Term first, size_t count) {
  Terms all;
  for (size_t i = 0; i < count; ++i) all.push_back(first.Sibling(static_cast<int>(i)));
  return all;
}

// Sums the gradients of a binary op over the axes along which its inputs were broadcast.
Terms Unbroadcast(const Backward& b, Term first, Term second) {
  const Term axes = Op("BroadcastGradientArgs", {ShapeOf(b.x[0]), ShapeOf(b.x[1])});
  return {ShapedLike(Op("Sum", {first, axes}), b.x[0]),
          ShapedLike(Op("Sum", {second, axes.Sibling(1)}), b.x[1])};
}

// Repeats a tensor that has the shape of a reduction's output, to the shape of its input.
Term Spread(const Backward& b, Term reduced) {
  TermWriter& writer = *reduced.writer;
  const Term rank = Op("Rank", {b.x[0]});
  const Term axes = Op("FloorMod", {Int32(b.x[1]), rank});
  const Term ones = Op("Fill", {ShapeOf(axes), writer.Int(1)});
  const Term flat = writer.Constant(Tensor::Vector<int32_t>({-1}));
  const Term kept =
      Op("DynamicStitch",
         {Count(rank), Op("Reshape", {axes, flat}), ShapeOf(b.x[0]), Op("Reshape", {ones, flat})},
         {{"N", int64_t{2}}});
  return Op("BroadcastTo", {Op("Reshape", {reduced, kept}), ShapeOf(b.x[0])});
}

Terms None(const Backward& /*b*/) { return {}; }
Terms Same(const Backward& b) { return b.dy; }
Terms Reshaped(const Backward& b) { return {ShapedLike(b.dy[0], b.x[0])}; }
Terms OfAdd(const Backward& b) { return Unbroadcast(b, b.dy[0], b.dy[0]); }

// For an op such as Tanh, whose TanhGrad takes the output.
Terms ByOutput(const Backward& b) { return {Op(b.node.op() + "Grad", {b.y[0], b.dy[0]})}; }
// For an op such as Relu, whose ReluGrad takes the input.
Terms ByInput(const Backward& b) { return {Op(b.node.op() + "Grad", {b.dy[0], b.x[0]})}; }
// For an op such as Elu, whose EluGrad takes the output last.
Terms ByOutputLast(const Backward& b) { return {Op(b.node.op() + "Grad", {b.dy[0], b.y[0]})}; }

Terms OfDivide(const Backward& b) {
  return Unbroadcast(b, b.dy[0] / b.x[1], -b.dy[0] * b.y[0] / b.x[1]);
}

Terms OfPow(const Backward& b) {
  const Term base = b.x[0];
  const Term exponent = b.x[1];
  const Term log = Where(Op("Greater", {base, Number(0, base)}), Op("Log", {base}));
  return Unbroadcast(b, b.dy[0] * exponent * Op("Pow", {base, exponent - Number(1, base)}),
                     b.dy[0] * b.y[0] * log);
}

Terms OfExtremum(const Backward& b) {
  const Term wins = Op(b.node.op() == "Maximum" ? "GreaterEqual" : "LessEqual", b.x);
  const Term first = Where(wins, b.dy[0]);
  return Unbroadcast(b, first, b.dy[0] - first);
}

Terms OfSquaredDifference(const Backward& b) {
  const Term first = Number(2, b.dy[0]) * b.dy[0] * (b.x[0] - b.x[1]);
  return Unbroadcast(b, first, -first);
}

Terms OfMatMul(const Backward& b) {
  const auto product = [](Term p, bool transpose_p, Term q, bool transpose_q) {
    return Op("MatMul", {p, q}, {{"transpose_a", transpose_p}, {"transpose_b", transpose_q}});
  };
  const bool left = b.node.attr("transpose_a").b();
  const bool right = b.node.attr("transpose_b").b();
  const Term dy = b.dy[0];
  return {left ? product(b.x[1], right, dy, true) : product(dy, false, b.x[1], !right),
          right ? product(dy, true, b.x[0], left) : product(b.x[0], !left, dy, false)};
}

Terms OfMean(const Backward& b) {
  const auto size = [](Term x) { return Op("Size", {x}, {{"out_type", DataType::kInt64}}); };
  const Term outputs = size(b.y[0]);
  const Term count = Op("FloorDiv", {size(b.x[0]), Op("Maximum", {outputs, Number(1, outputs)})});
  return {Spread(b, b.dy[0] / CastTo(count, b.dy[0].dtype()))};
}

// Ties share the gradient.
Terms OfReducedExtremum(const Backward& b) {
  const Term wins = CastTo(Op("Equal", {b.x[0], Spread(b, b.y[0])}), b.dy[0].dtype());
  const Term ties = ShapedLike(Op("Sum", {wins, b.x[1]}), b.dy[0]);
  return {wins * Spread(b, b.dy[0] / ties)};
}

Terms OfConcat(const Backward& b) {
  const Term axis = Int32(b.x.back());
  const Terms parts(b.x.begin(), b.x.end() - 1);
  Terms sizes;
  for (const Term part : parts) {
    const Term place = Op("FloorMod", {axis, Op("Rank", {part})});
    sizes.push_back(Op("GatherV2", {ShapeOf(part), place, axis.writer->Int(0)}));
  }
  const Term pieces = Op("SplitV", {b.dy[0], Op("Pack", sizes), axis},
                         {{"num_split", static_cast<int64_t>(parts.size())}});
  return OutputsOf(pieces, parts.size());
}

Terms OfSplit(const Backward& b) {
  Terms inputs = b.dy;
  inputs.push_back(b.x[0]);
  return {b.x[0], b.dy.size() > 1 ? Op("ConcatV2", inputs) : b.dy[0]};
}

Terms OfPack(const Backward& b) {
  const NamedAttr count("num", static_cast<int64_t>(b.x.size()));
  return OutputsOf(Op("Unpack", b.dy, {count, Copied(b, "axis")}), b.x.size());
}

Terms OfSlice(const Backward& b) {
  const Term before = Int32(b.x[1]);
  const Term after = ShapeOf(b.x[0]) - ShapeOf(b.y[0]) - before;
  return {Op("Pad", {b.dy[0], Op("Pack", {before, after}, {{"axis", int64_t{1}}})})};
}

Terms OfStridedSlice(const Backward& b) {
  const Term shape = CastTo(ShapeOf(b.x[0]), b.x[1].dtype());
  return {Op("StridedSliceGrad", {shape, b.x[1], b.x[2], b.x[3], b.dy[0]},
             {Copied(b, "begin_mask"), Copied(b, "end_mask"), Copied(b, "ellipsis_mask"),
              Copied(b, "new_axis_mask"), Copied(b, "shrink_axis_mask")})};
}

Terms OfSelect(const Backward& b) {
  const Term zeros = Zeros(b.dy[0]);
  return {b.x[0], Op("Select", {b.x[0], b.dy[0], zeros}), Op("Select", {b.x[0], zeros, b.dy[0]})};
}

Terms OfCrossEntropy(const Backward& b) {
  return {Op("ExpandDims", {b.dy[0], b.dy[0].writer->Int(-1)}) * b.y[1]};
}

Terms OfSoftLabelCrossEntropy(const Backward& b) {
  const Term weight = Op("ExpandDims", {b.dy[0], b.dy[0].writer->Int(-1)});
  return {weight * b.y[1], -weight * Op("LogSoftmax", {b.x[0]})};
}

using B = const Backward&;

constexpr std::pair<std::string_view, Derivative> kDerivatives[] = {
    {"Abs", [](B b) { return Terms{b.dy[0] * Op("Sign", b.x)}; }},
    {"Add", OfAdd},
    {"AddN", [](B b) { return Terms(b.x.size(), b.dy[0]); }},
    {"AddV2", OfAdd},
    {"BiasAdd",
     [](B b) { return Terms{b.dy[0], Op("BiasAddGrad", b.dy, {Copied(b, "data_format")})}; }},
    {"Cast", [](B b) { return Terms{CastTo(b.dy[0], b.x[0].dtype())}; }},
    {"Ceil", None},
    {"CheckNumerics", Same},
    {"ConcatV2", OfConcat},
    {"Cos", [](B b) { return Terms{-b.dy[0] * Op("Sin", b.x)}; }},
    {"Div", OfDivide},
    {"Elu", ByOutputLast},
    {"EnsureShape", Same},
    {"Exp", [](B b) { return Terms{b.dy[0] * b.y[0]}; }},
    {"ExpandDims", Reshaped},
    {"Expm1", [](B b) { return Terms{b.dy[0] * Op("Exp", b.x)}; }},
    {"Fill", [](B b) { return Terms{b.x[0], Op("Sum", {b.dy[0], Count(Op("Rank", b.dy))})}; }},
    {"Floor", None},
    {"Identity", Same},
    {"IdentityN", Same},
    {"L2Loss", [](B b) { return Terms{b.dy[0] * b.x[0]}; }},
    {"Log", [](B b) { return Terms{b.dy[0] / b.x[0]}; }},
    {"Log1p", [](B b) { return Terms{b.dy[0] / (Number(1, b.x[0]) + b.x[0])}; }},
    {"LogSoftmax", [](B b) { return Terms{b.dy[0] - Op("Exp", b.y) * SumRows(b.dy[0])}; }},
    {"MatMul", OfMatMul},
    {"Max", OfReducedExtremum},
    {"Maximum", OfExtremum},
    {"Mean", OfMean},
    {"Min", OfReducedExtremum},
    {"Minimum", OfExtremum},
    {"Mul", [](B b) { return Unbroadcast(b, b.dy[0] * b.x[1], b.dy[0] * b.x[0]); }},
    {"Neg", [](B b) { return Terms{-b.dy[0]}; }},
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
    {"Sin", [](B b) { return Terms{b.dy[0] * Op("Cos", b.x)}; }},
    {"Slice", OfSlice},
    {"Softmax", [](B b) { return Terms{(b.dy[0] - SumRows(b.dy[0] * b.y[0])) * b.y[0]}; }},
    {"SoftmaxCrossEntropyWithLogits", OfSoftLabelCrossEntropy},
    {"Softplus", ByInput},
    {"SparseSoftmaxCrossEntropyWithLogits", OfCrossEntropy},
    {"Split", OfSplit},
    {"Sqrt", ByOutput},
    {"Square", [](B b) { return Terms{Number(2, b.x[0]) * b.dy[0] * b.x[0]}; }},
    {"SquaredDifference", OfSquaredDifference},
    {"Squeeze", Reshaped},
    {"StopGradient", None},
    {"StridedSlice", OfStridedSlice},
    {"Sub", [](B b) { return Unbroadcast(b, b.dy[0], -b.dy[0]); }},
    {"Sum", [](B b) { return Terms{Spread(b, b.dy[0])}; }},
    {"Tanh", ByOutput},
    {"Transpose",
     [](B b) { return Terms{Op("Transpose", {b.dy[0], Op("InvertPermutation", {b.x[1]})})}; }},
    {"Unpack", [](B b) { return Terms{Op("Pack", b.dy, {Copied(b, "axis")})}; }},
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
