#include "tensord/lib/kernels/nn/lstm_ops.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "tensord/lib/kernels/array/integers.h"
#include "tensord/lib/kernels/math/compute_type.h"
#include "tensord/lib/kernels/math/reducer.h"
#include "tensord/lib/kernels/nn/cell_math.h"
#include "tensord/lib/kernels/nn/matmul.h"

namespace tensord {
namespace {

// What a step computes, in the order of the ops' outputs: the input gate, the cell's state, the
// forget gate, the output gate, the candidate, tanh of the state, and the result.
enum Value { kI, kCs, kF, kO, kCi, kCo, kH, kNumValues };
constexpr const char* kValueNames[] = {"i", "cs", "f", "o", "ci", "co", "h"};

struct LstmAttrs {
  explicit LstmAttrs(const Attrs& attrs)
      : is_sequence(absl::StartsWith(attrs.op(), "BlockLSTM")),
        forgets_second(absl::EndsWith(attrs.op(), "V2")),
        has_peepholes(attrs.Bool("use_peephole")),
        forget_bias(attrs.Has("forget_bias") ? attrs.Float("forget_bias") : 0),
        clip(attrs.Has("cell_clip") ? attrs.Float("cell_clip") : 0) {}

  bool is_sequence;
  bool forgets_second;  // The columns of the weights are for i, f, ci, o. Or else for i, ci, f, o.
  bool has_peepholes;
  float forget_bias;
  float clip;
};

// The inputs with which all the ops begin. A cell's are those of a sequence of one step.
struct Lstm {
  static absl::StatusOr<Lstm> Read(const LstmAttrs& attrs, const Context& context) {
    const absl::Span<const Tensor> in = context.inputs().subspan(attrs.is_sequence ? 1 : 0);
    const Tensor& x = in[0];
    RETURN_IF_ERROR(CheckRankOf("x", x, attrs.is_sequence ? 3 : 2));
    RETURN_IF_ERROR(CheckRankOf("cs_prev", in[1], 2));
    const int64_t time = attrs.is_sequence ? x.dim(0) : 1;
    const int64_t batch = x.dim(x.rank() - 2);
    const int64_t inputs = x.dim(x.rank() - 1);
    const int64_t cells = in[1].dim(1);
    if (std::max(inputs, cells) > kMaxCellInputs) return InvalidArgument("The cell is too wide");
    RETURN_IF_ERROR(CheckShapes({{"cs_prev", in[1], {batch, cells}},
                                 {"h_prev", in[2], {batch, cells}},
                                 {"w", in[3], {inputs + cells, 4 * cells}},
                                 {"b", in[7], {4 * cells}}}));
    for (const auto& [name, i] : {std::pair("wci", 4), std::pair("wcf", 5), std::pair("wco", 6)}) {
      RETURN_IF_ERROR(attrs.has_peepholes ? CheckShapes({{name, in[i], {cells}}})
                                          : CheckRankOf(name, in[i], 1));
    }
    int64_t steps = 1;
    if (attrs.is_sequence) {
      ASSIGN_OR_RETURN(steps, ReadScalar(context.input(0), "seq_len_max"));
      if (steps < 0 || steps > time) {
        return InvalidArgument("seq_len_max must be in [0, ", time, "], got ", steps);
      }
    }
    Shape value_shape = x.shape();
    value_shape[x.rank() - 1] = cells;
    if (batch == 0 || cells == 0) steps = 0;
    return Lstm{attrs, in, value_shape, steps, batch, inputs, cells};
  }

  const Tensor& first_cs() const { return in[1]; }
  const Tensor& first_h() const { return in[2]; }
  Tensor x_weights() const { return in[3].Rows(0, inputs); }
  Tensor h_weights() const { return in[3].Rows(inputs, inputs + cells); }
  // For the gates i, f and o.
  float peephole(int gate, int64_t cell) const { return in[4 + gate].data<float>()[cell]; }
  const float* bias() const { return in[7].data<float>(); }
  absl::Span<const Tensor> other_inputs() const { return in.subspan(8); }

  int64_t f_column() const { return attrs.forgets_second ? cells : 2 * cells; }
  int64_t ci_column() const { return attrs.forgets_second ? 2 * cells : cells; }
  int64_t o_column() const { return 3 * cells; }

  // The steps [begin, end) of a tensor with a matrix for each, as one matrix.
  Tensor Steps(const Tensor& all, int64_t begin, int64_t end) const {
    const int last = all.rank() - 1;
    return all.Reshaped({all.shape().Product(0, last), all.dim(last)})
        .Rows(begin * batch, end * batch);
  }
  Tensor Step(const Tensor& all, int64_t t) const { return Steps(all, t, t + 1); }

  // Calls `visit(at, row, cell)`: `at` is in [batch, cells], and `row` starts one of [batch, 4 *
  // cells].
  template <typename Visit>
  void ForEachCell(Visit visit) const {
    for (int64_t row = 0; row < batch * cells; row += cells) {
      for (int64_t cell = 0; cell < cells; ++cell) visit(row + cell, 4 * row, cell);
    }
  }

  const LstmAttrs& attrs;
  absl::Span<const Tensor> in;
  Shape value_shape;
  int64_t steps;
  int64_t batch;
  int64_t inputs;
  int64_t cells;
};

using Values = std::array<Tensor, kNumValues>;

// `from_x` is the step's input times its weights. Writes to the views in `out`.
absl::Status StepForward(Context& context, const Lstm& lstm, const Tensor& from_x,
                         const Tensor& cs_prev, const Tensor& h_prev, Values out) {
  ASSIGN_OR_RETURN(const Tensor from_h, MultiplyMatrices(context, h_prev, lstm.h_weights(), {}));
  std::array<float*, kNumValues> v = {};
  for (int i = 0; i < kNumValues; ++i) v[i] = out[i].mutable_data<float>();
  const float* const before = cs_prev.data<float>();
  lstm.ForEachCell([&](int64_t at, int64_t row, int64_t cell) {
    const auto sum = [&](int64_t column) {
      column += cell;
      return from_x.data<float>()[row + column] + from_h.data<float>()[row + column] +
             lstm.bias()[column];
    };
    v[kI][at] = sum(0);
    v[kF][at] = sum(lstm.f_column()) + lstm.attrs.forget_bias;
    v[kCi][at] = sum(lstm.ci_column());
    v[kO][at] = sum(lstm.o_column());
    if (!lstm.attrs.has_peepholes) return;
    v[kI][at] += before[at] * lstm.peephole(0, cell);
    v[kF][at] += before[at] * lstm.peephole(1, cell);
  });
  ApplySigmoid(context, out[kI]);
  ApplySigmoid(context, out[kF]);
  ApplyTanh(context, out[kCi]);
  const float clip = lstm.attrs.clip;
  lstm.ForEachCell([&](int64_t at, int64_t /*row*/, int64_t cell) {
    const float state = v[kI][at] * v[kCi][at] + v[kF][at] * before[at];
    v[kCs][at] = v[kCo][at] = clip > 0 ? std::clamp(state, -clip, clip) : state;
    if (lstm.attrs.has_peepholes) v[kO][at] += v[kCs][at] * lstm.peephole(2, cell);
  });
  ApplyTanh(context, out[kCo]);
  ApplySigmoid(context, out[kO]);
  for (int64_t at = 0; at < cs_prev.num_elements(); ++at) v[kH][at] = v[kO][at] * v[kCo][at];
  return absl::OkStatus();
}

// The steps past `seq_len_max` are zero.
struct LstmForward {
  explicit LstmForward(const Attrs& node) : attrs(node) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const Lstm lstm, Lstm::Read(attrs, context));
    Values all;
    for (int i = 0; i < kNumValues; ++i) {
      ASSIGN_OR_RETURN(all[i], Tensor::Zeros(DataType::kFloat, lstm.value_shape));
      context.set_output(i, all[i]);
    }
    // One large product is faster than one for each step.
    ASSIGN_OR_RETURN(
        const Tensor from_x,
        MultiplyMatrices(context, lstm.Steps(lstm.in[0], 0, lstm.steps), lstm.x_weights(), {}));
    for (int64_t t = 0; t < lstm.steps; ++t) {
      Values step;
      for (int i = 0; i < kNumValues; ++i) step[i] = lstm.Step(all[i], t);
      RETURN_IF_ERROR(StepForward(context, lstm, lstm.Step(from_x, t),
                                  t == 0 ? lstm.first_cs() : lstm.Step(all[kCs], t - 1),
                                  t == 0 ? lstm.first_h() : lstm.Step(all[kH], t - 1),
                                  std::move(step)));
    }
    return absl::OkStatus();
  }

  LstmAttrs attrs;
};

// Carries gradients from the last step to the first. As in stock, clipping does not stop them.
class Backward {
 public:
  // The other inputs are the forward op's outputs, less h for a cell, and the gradients of cs and
  // h.
  static absl::StatusOr<Backward> Run(Context& context, const Lstm& lstm) {
    const absl::Span<const Tensor> given = lstm.other_inputs();
    for (size_t i = 0; i < given.size(); ++i) {
      const char* const name = i + 2 < given.size() ? kValueNames[i] : "cs_grad and h_grad";
      RETURN_IF_ERROR(CheckShapes({{name, given[i], lstm.value_shape}}));
    }
    Backward result;
    ASSIGN_OR_RETURN(result.gates,
                     Tensor::Zeros(DataType::kFloat, {lstm.steps * lstm.batch, 4 * lstm.cells}));
    ASSIGN_OR_RETURN(result.cs, Tensor::Zeros(DataType::kFloat, lstm.first_cs().shape()));
    ASSIGN_OR_RETURN(result.h, Tensor::Zeros(DataType::kFloat, lstm.first_h().shape()));
    for (int gate = 0; gate < 3; ++gate) {
      ASSIGN_OR_RETURN(result.peepholes[gate],
                       Tensor::Zeros(DataType::kFloat, lstm.in[4 + gate].shape()));
    }
    for (int64_t t = lstm.steps - 1; t >= 0; --t) {
      result.Step(lstm, t);
      if (!lstm.attrs.is_sequence) break;
      ASSIGN_OR_RETURN(result.h, MultiplyMatrices(context, lstm.Step(result.gates, t),
                                                  lstm.h_weights(), kTransposeB));
    }
    return result;
  }

  Tensor gates;  // Before their activations, with the rows of all steps.
  Tensor cs;     // These two are of the state before the first step.
  Tensor h;
  std::array<Tensor, 3> peepholes;

 private:
  void Step(const Lstm& lstm, int64_t t) {
    const absl::Span<const Tensor> given = lstm.other_inputs();
    const int64_t size = lstm.batch * lstm.cells;
    const auto read = [&](size_t i) { return given[i].data<float>() + t * size; };
    const float* const before = t == 0 ? lstm.first_cs().data<float>() : read(kCs) - size;
    float* const out = gates.mutable_data<float>() + 4 * t * size;
    lstm.ForEachCell([&](int64_t at, int64_t row, int64_t cell) {
      const float i = read(kI)[at];
      const float f = read(kF)[at];
      const float o = read(kO)[at];
      const float ci = read(kCi)[at];
      const float co = read(kCo)[at];
      const float dh = read(given.size() - 1)[at] + h.data<float>()[at];
      float& dcs = cs.mutable_data<float>()[at];
      const float d_o = o * (1 - o) * dh * co;
      dcs += (1 - co * co) * dh * o + read(given.size() - 2)[at];
      if (lstm.attrs.has_peepholes) dcs += d_o * lstm.peephole(2, cell);
      const float di = i * (1 - i) * dcs * ci;
      const float df = f * (1 - f) * dcs * before[at];
      out[row + cell] = di;
      out[row + lstm.f_column() + cell] = df;
      out[row + lstm.ci_column() + cell] = (1 - ci * ci) * dcs * i;
      out[row + lstm.o_column() + cell] = d_o;
      dcs *= f;
      if (!lstm.attrs.has_peepholes) return;
      dcs += di * lstm.peephole(0, cell) + df * lstm.peephole(1, cell);
      peepholes[0].mutable_data<float>()[cell] += di * before[at];
      peepholes[1].mutable_data<float>()[cell] += df * before[at];
      peepholes[2].mutable_data<float>()[cell] += d_o * read(kCs)[at];
    });
  }
};

// The client finds the gradients of x, h and the weights from those of the gates.
struct LstmCellGrad {
  explicit LstmCellGrad(const Attrs& node) : attrs(node) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const Lstm lstm, Lstm::Read(attrs, context));
    ASSIGN_OR_RETURN(Backward d, Backward::Run(context, lstm));
    context.set_output(0, std::move(d.cs));
    context.set_output(1, d.gates.Reshaped({lstm.batch, 4 * lstm.cells}));
    for (int gate = 0; gate < 3; ++gate) context.set_output(2 + gate, std::move(d.peepholes[gate]));
    return absl::OkStatus();
  }

  LstmAttrs attrs;
};

struct LstmSequenceGrad {
  explicit LstmSequenceGrad(const Attrs& node) : attrs(node) {}

  absl::Status operator()(Context& context) const {
    ASSIGN_OR_RETURN(const Lstm lstm, Lstm::Read(attrs, context));
    ASSIGN_OR_RETURN(Backward d, Backward::Run(context, lstm));
    ASSIGN_OR_RETURN(Tensor dx, Tensor::Zeros(DataType::kFloat, lstm.in[0].shape()));
    ASSIGN_OR_RETURN(Tensor dw, Tensor::Zeros(DataType::kFloat, lstm.in[3].shape()));
    const auto add_product = [&](const Tensor& a, const Tensor& b, MatMulOptions options,
                                 float* sum) -> absl::Status {
      ASSIGN_OR_RETURN(const Tensor product, MultiplyMatrices(context, a, b, options));
      for (const float term : product.span<float>()) *sum++ += term;
      return absl::OkStatus();
    };
    if (lstm.steps > 0) {
      float* const dw_of_h = dw.mutable_data<float>() + lstm.inputs * dw.dim(1);
      RETURN_IF_ERROR(
          add_product(d.gates, lstm.x_weights(), kTransposeB, dx.mutable_data<float>()));
      RETURN_IF_ERROR(add_product(lstm.Steps(lstm.in[0], 0, lstm.steps), d.gates, kTransposeA,
                                  dw.mutable_data<float>()));
      RETURN_IF_ERROR(add_product(lstm.first_h(), lstm.Step(d.gates, 0), kTransposeA, dw_of_h));
      RETURN_IF_ERROR(add_product(lstm.Steps(lstm.other_inputs()[kH], 0, lstm.steps - 1),
                                  lstm.Steps(d.gates, 1, lstm.steps), kTransposeA, dw_of_h));
    }
    ASSIGN_OR_RETURN(Tensor db,
                     Reducer(Reduction::kSum, DataType::kFloat)
                         .Reduce(d.gates, AxisSet().set(0), {dw.dim(1)}, context.pool()));
    int next = 0;
    for (Tensor* output :
         {&dx, &d.cs, &d.h, &dw, &d.peepholes[0], &d.peepholes[1], &d.peepholes[2], &db}) {
      context.set_output(next++, std::move(*output));
    }
    return absl::OkStatus();
  }

  LstmAttrs attrs;
};

}  // namespace

void RegisterLstmOps(OpRegistry& ops) {
  for (const char* op : {"LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"}) {
    ops.Add<Widened<LstmForward, kNumValues>>(op);
  }
  ops.Add<Widened<LstmCellGrad, 5>>("LSTMBlockCellGrad")
      .Add<Widened<LstmSequenceGrad, 8>>("BlockLSTMGrad")
      .Add<Widened<LstmSequenceGrad, 8>>("BlockLSTMGradV2");
}

}  // namespace tensord
