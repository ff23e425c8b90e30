#include "tensord/lib/kernels/input/input_ops.h"

#include "tensord/lib/kernels/input/decode_ops.h"
#include "tensord/lib/kernels/input/example_dataset_ops.h"
#include "tensord/lib/kernels/input/example_ops.h"
#include "tensord/lib/kernels/input/file_dataset_ops.h"
#include "tensord/lib/kernels/input/proto_ops.h"
#include "tensord/lib/kernels/input/reader_ops.h"
#include "tensord/lib/kernels/input/sql_dataset.h"

namespace tensord {

void RegisterInputOps(OpRegistry& ops) {
  RegisterDecodeOps(ops);
  RegisterExampleDatasetOps(ops);
  RegisterExampleOps(ops);
  RegisterFileDatasetOps(ops);
  RegisterProtoOps(ops);
  RegisterReaderOps(ops);
  RegisterSqlDataset(ops);
}

}  // namespace tensord
