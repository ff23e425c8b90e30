#ifndef TENSORD_LIB_KERNELS_STATE_TABLE_FORMULA_H_
#define TENSORD_LIB_KERNELS_STATE_TABLE_FORMULA_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/strip_kernel.h"

namespace tensord {

// What the nodes that an _UpdateTables stands for do to their variables: the new value of each as
// an expression in the old ones. The attr `ops` lists those nodes in an order in which they can
// run, and `arguments` all their inputs. An argument that is not negative is the position of an
// input of the _UpdateTables; -1 is the output of the first node, -2 that of the second, and so on.
struct TableFormula {
  struct Term {
    enum class Kind : uint8_t { kTable, kInput, kZero, kMap, kScatter };

    Kind kind;
    int source = 0;  // A position in `tables`, the node's inputs, or `scatters`.
    int x = 0;       // These two are earlier terms.
    int y = 0;
    std::string op = {};
    std::shared_ptr<const StripKernel> kernel = nullptr;
  };

  struct Table {
    int handle;  // An input.
    int result;  // A term.
  };

  // These are inputs.
  struct Scatter {
    int ids;
    int rows;
    int count = -1;  // That of the rows, where a gradient is made dense.
  };

  static absl::StatusOr<TableFormula> Parse(const Attrs& attrs);

  DataType dtype = DataType::kInvalid;
  std::vector<Term> terms;
  std::vector<Table> tables;
  std::vector<Scatter> scatters;
  std::vector<int> assigned;  // The terms that must have the tables' shape.
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_STATE_TABLE_FORMULA_H_
