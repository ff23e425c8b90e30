#include "tensord/lib/kernels/input/sql_dataset.h"

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <system_error>
#include <utility>

#include "tensord/lib/kernels/data/dataset_op.h"
#include "tensord/lib/kernels/math/cast.h"
#include "tensord/platform/allowed_paths.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

// How many of SQLite's instructions run between two looks at the cancellation.
constexpr int kStepsPerCheck = 10'000;
// How long a query waits for a writer's lock.
constexpr int kBusyMilliseconds = 10'000;

// SQLite opens the file itself. So it gets a path without links that Files() allows, and is told
// to follow none.
absl::StatusOr<std::string> ResolveDatabase(const std::string& name) {
  if (name == ":memory:") return name;
  if (!IsLocalPath(name)) return Unimplemented("A database must be a local file, not ", name);
  RETURN_IF_ERROR(Files().Stat(name).status());
  std::error_code error;
  std::string path = std::filesystem::canonical(WithoutLocalScheme(name), error);
  if (error) return NotFound(name, ": ", error.message());
  RETURN_IF_ERROR(Files().Stat(path).status());
  return path;
}

// A query may only read its own database. ATTACH would open other files, and a PRAGMA may change
// the whole process.
int Authorize(void* /*unused*/, int action, const char* /*first*/, const char* /*second*/,
              const char* /*database*/, const char* /*trigger*/) {
  return action == SQLITE_ATTACH || action == SQLITE_PRAGMA ? SQLITE_DENY : SQLITE_OK;
}

struct SqlDataset final : Dataset {
  explicit SqlDataset(DatasetArgs& args)
      : Dataset(args.definition()),
        database(args.String("data_source_name")),
        query(args.String("query")) {
    const std::string driver = args.String("driver_name");
    args.Require(
        driver == "sqlite", "The database type, ", driver,
        ", is not supported by SqlDataset. The set of supported databases is: {'sqlite'}.");
    for (size_t i = 0; i < types().size(); ++i) {
      args.Require(TypeSet(kRealTypes | Types<bool, std::string>()).contains(types()[i]),
                   "Each element of `output_types` must be a real number, bool or string");
      args.Require(shapes()[i] == Shape(), "Each element of `output_shapes` must be a scalar.");
    }
  }

  std::unique_ptr<Iterator> MakeIterator(IteratorContext& context) const override;

  std::string database;
  std::string query;
};

// It ends after an error.
class RowIterator final : public Iterator {
 public:
  explicit RowIterator(const SqlDataset& dataset) : dataset_(dataset) {}

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override {
    if (has_failed_) return false;
    cancellation_ = context.cancellation;
    absl::StatusOr<bool> found = Advance();
    if (!found.ok()) {
      statement_ = nullptr;  // After a cancellation, the query starts over and skips to its place.
      has_failed_ = !cancellation_.cancelled();
      RETURN_IF_ERROR(cancellation_.status());
    }
    if (!found.value_or(false)) return found;
    for (const DataType type : dataset_.types()) {
      ASSIGN_OR_RETURN(const Tensor wide, Column(static_cast<int>(element.size()), type));
      ASSIGN_OR_RETURN(element.emplace_back(), CastTensor(wide, type, context.pipeline.pool()));
    }
    return true;
  }

  void Checkpoint(IteratorContext& /*context*/, IteratorState& state) override {
    state.Fields(num_rows_, has_failed_);
    state.Expect(num_rows_ >= 0);
  }

 private:
  absl::StatusOr<bool> Advance() {
    int64_t num_steps = 1;
    if (statement_ == nullptr) {
      RETURN_IF_ERROR(Prepare());
      num_steps = ScaledIndex(num_rows_, 1, 1);
    }
    for (; num_steps > 0; --num_steps) {
      const int code = sqlite3_step(statement_.get());
      if (code == SQLITE_DONE) return false;
      if (code != SQLITE_ROW) return Error(code);
    }
    num_rows_ = ScaledIndex(num_rows_, 1, 1);
    return true;
  }

  absl::Status Prepare() {
    ASSIGN_OR_RETURN(const std::string path, ResolveDatabase(dataset_.database));
    sqlite3_hard_heap_limit64(static_cast<int64_t>(MemoryLimitBytes() / 4));
    sqlite3* opened = nullptr;
    int code = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOFOLLOW,
                               nullptr);
    connection_.reset(opened);
    if (code != SQLITE_OK) return Error(code);
    sqlite3_set_authorizer(opened, Authorize, nullptr);
    sqlite3_busy_timeout(opened, kBusyMilliseconds);
    const auto is_cancelled = [](void* cancellation) -> int {
      return static_cast<const Cancellation*>(cancellation)->cancelled();
    };
    sqlite3_progress_handler(opened, kStepsPerCheck, is_cancelled, &cancellation_);
    sqlite3_stmt* prepared = nullptr;
    code = sqlite3_prepare_v2(opened, dataset_.query.c_str(), -1, &prepared, nullptr);
    statement_.reset(prepared);
    if (code != SQLITE_OK) return Error(code);
    const size_t num_columns = sqlite3_column_count(prepared);
    if (num_columns == dataset_.types().size()) return absl::OkStatus();
    return InvalidArgument("The number of columns in query (", num_columns,
                           ") must match the number of elements in output_types (",
                           dataset_.types().size(), ").");
  }

  // In the widest type of its kind. NULL is zero or empty.
  absl::StatusOr<Tensor> Column(int column, DataType type) const {
    sqlite3_stmt* const row = statement_.get();
    if (TypeSet(kFloatTypes).contains(type))
      return Tensor::Scalar(sqlite3_column_double(row, column));
    if (type != DataType::kString)
      return Tensor::Scalar<int64_t>(sqlite3_column_int64(row, column));
    const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(row, column));
    if (sqlite3_errcode(connection_.get()) == SQLITE_NOMEM) return Error(SQLITE_NOMEM);
    return Tensor::Scalar(std::string(bytes, bytes + sqlite3_column_bytes(row, column)));
  }

  // TensorFlow too gives UNKNOWN for a bad query.
  absl::Status Error(int code) const {
    const std::string text =
        absl::StrCat(dataset_.database, ": ", sqlite3_errmsg(connection_.get()));
    switch (code) {
      case SQLITE_NOMEM:
      case SQLITE_TOOBIG:
      case SQLITE_FULL:
        return ResourceExhausted(text);
      case SQLITE_AUTH:
      case SQLITE_PERM:
        return PermissionDenied(text);
      case SQLITE_READONLY:
      case SQLITE_CANTOPEN:
        return FailedPrecondition(text);
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        return DataLoss(text);
      case SQLITE_BUSY:
        return DeadlineExceeded(text);  // A client would take UNAVAILABLE for a lost task.
      default:
        return absl::UnknownError(text);
    }
  }

  const SqlDataset& dataset_;
  Cancellation cancellation_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
  int64_t num_rows_ = 0;
  bool has_failed_ = false;
};

std::unique_ptr<Iterator> SqlDataset::MakeIterator(IteratorContext& /*context*/) const {
  return std::make_unique<RowIterator>(*this);
}

}  // namespace

void RegisterSqlDataset(OpRegistry& ops) { ops.Add<DatasetOp<SqlDataset>>("SqlDataset"); }

}  // namespace tensord
