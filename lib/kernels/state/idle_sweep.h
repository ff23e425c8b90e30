#ifndef TENSORD_LIB_KERNELS_STATE_IDLE_SWEEP_H_
#define TENSORD_LIB_KERNELS_STATE_IDLE_SWEEP_H_

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "tensord/lib/framework/context.h"
#include "tensord/lib/framework/strip_program.h"
#include "tensord/lib/kernels/state/table_formula.h"

namespace tensord {

// A TableFormula of floats for the rows that have no gradient, which are nearly all. It keeps a
// running value in eight vector registers, where a StripProgram calls a kernel and stores a strip
// for each step. That halves the time of Adam. The values are the same.
class IdleSweep {
 public:
  static constexpr int64_t kBlock = 128;

  enum class Op : uint8_t {
    kLoad,
    kStore,
    kPrefetch,
    kAdd,
    kSubtract,
    kSubtractFrom,
    kMultiply,
    kDivide,
    kDivideInto,
    kMaximum,
    kSquare,
    kSqrt,
    kNegate,
    kAbs,
  };

  // Where an operand is: in a tensor, in a block that holds one number, or in a scratch block.
  struct Place {
    const float* start = nullptr;
    bool moves = false;
    int scratch = -1;
  };

  struct Instruction {
    Op op;
    Place place = {};
  };

  static constexpr int kMaxScratch = 16;

  // `tables` and the context's inputs must fit the formula, and outlive this.
  IdleSweep(const Context& context, const TableFormula& formula,
            absl::Span<const StripProgram::Table> tables);

  // False if the formula has other ops than these.
  bool is_valid() const { return is_valid_; }

  // Updates the whole blocks from element `begin` on. Thread-safe.
  void Run(int64_t begin, int64_t num_blocks) const;

 private:
  struct Value {
    std::optional<Place> place = {};
    std::optional<float> constant = {};
    int uses_left = 0;
  };

  void AddValue(const Context& context, absl::Span<const StripProgram::Table> tables);
  void CountUses(int term);
  // These take terms that are no scatters.
  void Compute(int term);
  void ComputeStep(int term);
  void Apply(Op op, int operand);
  void Spill(int term);

  const TableFormula& formula_;
  std::vector<int> aliases_;  // By term: itself, or for a scatter what it is scattered into.
  std::vector<Value> values_;
  int in_registers_ = -1;
  int num_scratch_ = 0;
  bool is_valid_ = true;
  std::deque<std::array<float, kBlock>> constants_;
  std::vector<const float*> prefetched_;
  std::vector<Instruction> code_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_IDLE_SWEEP_H_
