#include "tensord/lib/kernels/nn/gru_ops.h"

#include <cstdint>
#include <utility>

#include "tensord/lib/kernels/nn/cell_math.h"
#include "tensord/lib/kernels/nn/matmul.h"

namespace tensord {
namespace {

// The first six inputs of both ops. The rows of each matrix of weights are for x, then for h.
struct Gru {
  static absl::StatusOr<Gru> Read(const Context& context) {
    const absl::Span<const Tensor> in = context.inputs();
    RETURN_IF_ERROR(CheckRankOf("x", in[0], 2));
    RETURN_IF_ERROR(CheckRankOf("h_prev", in[1], 2));
    RETURN_IF_ERROR(CheckRankOf("b_c", in[5], 1));
    const int64_t batch = in[0].dim(0);
    const int64_t inputs = in[0].dim(1);
    const int64_t cells = in[5].dim(0);
    if (inputs > kMaxCellInputs) return InvalidArgument("x is too wide: ", in[0].shape());
    RETURN_IF_ERROR(CheckShapes({{"h_prev", in[1], {batch, cells}},
                                 {"w_ru", in[2], {inputs + cells, 2 * cells}},
                                 {"w_c", in[3], {inputs + cells, cells}},
                                 {"b_ru", in[4], {2 * cells}}}));
    return Gru{batch, inputs, cells};
  }

  Tensor ForX(const Tensor& weights) const { return weights.Rows(0, inputs); }
  Tensor ForH(const Tensor& weights) const { return weights.Rows(inputs, inputs + cells); }

  // [x, h] * weights + bias
  absl::StatusOr<Tensor> Affine(Context& context, const Tensor& x, const Tensor& h,
                                const Tensor& weights, const Tensor& bias) const {
    ASSIGN_OR_RETURN(Tensor sum, MultiplyMatrices(context, x, ForX(weights), {}));
    ASSIGN_OR_RETURN(const Tensor from_h, MultiplyMatrices(context, h, ForH(weights), {}));
    for (int64_t at = 0; at < sum.num_elements();) {
      for (const float b : bias.span<float>()) {
        sum.mutable_data<float>()[at] += from_h.data<float>()[at] + b;
        ++at;
      }
    }
    return sum;
  }

  // Calls `visit(at, reset)` with an element's place in [batch, cells], and that of its reset gate
  // in [batch, 2 * cells]. Its update gate is `cells` further on.
  template <typename Visit>
  void ForEachCell(Visit visit) const {
    for (int64_t row = 0; row < batch * cells; row += cells) {
      for (int64_t at = row; at < row + cells; ++at) visit(at, row + at);
    }
  }

  int64_t batch;
  int64_t inputs;
  int64_t cells;
};

struct GruCell {
  absl::Status operator()(Context& context, const Tensor& x, const Tensor& h_prev,
                          const Tensor& w_ru, const Tensor& w_c, const Tensor& b_ru,
                          const Tensor& b_c) const {
    ASSIGN_OR_RETURN(const Gru gru, Gru::Read(context));
    ASSIGN_OR_RETURN(const Tensor gates, gru.Affine(context, x, h_prev, w_ru, b_ru));
    ApplySigmoid(context, gates);
    ASSIGN_OR_RETURN(Tensor r, context.Allocate(DataType::kFloat, h_prev.shape()));
    ASSIGN_OR_RETURN(Tensor u, context.Allocate(DataType::kFloat, h_prev.shape()));
    ASSIGN_OR_RETURN(Tensor h, context.Allocate(DataType::kFloat, h_prev.shape()));
    const float* const before = h_prev.data<float>();
    gru.ForEachCell([&](int64_t at, int64_t reset) {
      r.mutable_data<float>()[at] = gates.data<float>()[reset];
      u.mutable_data<float>()[at] = gates.data<float>()[reset + gru.cells];
      h.mutable_data<float>()[at] = before[at] * gates.data<float>()[reset];
    });
    ASSIGN_OR_RETURN(Tensor c, gru.Affine(context, x, h, w_c, b_c));
    ApplyTanh(context, c);
    for (int64_t at = 0; at < h.num_elements(); ++at) {
      const float candidate = c.data<float>()[at];
      h.mutable_data<float>()[at] = u.data<float>()[at] * (before[at] - candidate) + candidate;
    }
    int next = 0;
    for (Tensor* output : {&r, &u, &c, &h}) context.set_output(next++, std::move(*output));
    return absl::OkStatus();
  }
};

// The last two outputs are the gradients before the activations, from which the client finds those
// of the weights.
struct GruCellGrad {
  absl::Status operator()(Context& context, const Tensor& /*x*/, const Tensor& h_prev,
                          const Tensor& w_ru, const Tensor& w_c) const {
    ASSIGN_OR_RETURN(const Gru gru, Gru::Read(context));
    const absl::Span<const Tensor> in = context.inputs().subspan(6);
    const Shape& shape = h_prev.shape();
    RETURN_IF_ERROR(CheckShapes(
        {{"r", in[0], shape}, {"u", in[1], shape}, {"c", in[2], shape}, {"d_h", in[3], shape}}));
    const float* const before = h_prev.data<float>();
    const float* const r = in[0].data<float>();
    const float* const u = in[1].data<float>();
    const float* const c = in[2].data<float>();
    const float* const dh = in[3].data<float>();
    const auto back_through = [&](const Tensor& gradient, const Tensor& weights) {
      return MultiplyMatrices(context, gradient, weights, kTransposeB);
    };

    ASSIGN_OR_RETURN(Tensor dc, context.Allocate(DataType::kFloat, shape));
    for (int64_t at = 0; at < dc.num_elements(); ++at) {
      dc.mutable_data<float>()[at] = dh[at] * (1 - u[at]) * (1 - c[at] * c[at]);
    }
    ASSIGN_OR_RETURN(const Tensor d_reset_h, back_through(dc, gru.ForH(w_c)));
    const float* const drh = d_reset_h.data<float>();
    ASSIGN_OR_RETURN(Tensor dgates, context.Allocate(DataType::kFloat, {gru.batch, 2 * gru.cells}));
    gru.ForEachCell([&](int64_t at, int64_t reset) {
      float* const gate = dgates.mutable_data<float>() + reset;
      gate[0] = drh[at] * before[at] * r[at] * (1 - r[at]);
      gate[gru.cells] = dh[at] * (before[at] - c[at]) * u[at] * (1 - u[at]);
    });
    ASSIGN_OR_RETURN(Tensor dh_prev, back_through(dgates, gru.ForH(w_ru)));
    for (int64_t at = 0; at < dh_prev.num_elements(); ++at) {
      dh_prev.mutable_data<float>()[at] += drh[at] * r[at] + dh[at] * u[at];
    }
    ASSIGN_OR_RETURN(Tensor dx, back_through(dgates, gru.ForX(w_ru)));
    ASSIGN_OR_RETURN(const Tensor dx_of_c, back_through(dc, gru.ForX(w_c)));
    for (int64_t at = 0; at < dx.num_elements(); ++at) {
      dx.mutable_data<float>()[at] += dx_of_c.data<float>()[at];
    }
    int next = 0;
    for (Tensor* output : {&dx, &dh_prev, &dc, &dgates}) {
      context.set_output(next++, std::move(*output));
    }
    return absl::OkStatus();
  }
};

}  // namespace

void RegisterGruOps(OpRegistry& ops) {
  ops.Add<GruCell>("GRUBlockCell").Add<GruCellGrad>("GRUBlockCellGrad");
}

}  // namespace tensord
