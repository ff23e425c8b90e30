#include "tensord/runtime/collective/ring.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/kernels/math/cast.h"
#include "tensord/lib/kernels/state/combine.h"
#include "tensord/platform/completion.h"

namespace tensord {
namespace {

// Pieces no larger than this keep all the links of the ring busy at once.
constexpr int64_t kMaxPieceBytes = int64_t{4} << 20;
// A smaller piece costs more in calls than it saves in waiting.
constexpr int64_t kMinPieceBytes = int64_t{64} << 10;

// The elements [begin, end) of the result.
struct Piece {
  int64_t begin;
  int64_t end;
  int origin;
};

int64_t DivideRoundingUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

std::vector<Piece> PlanPieces(const Collective& collective, int source_rank) {
  const int members = collective.group_size;
  const int64_t elements = collective.shape.num_elements();
  const int64_t bytes = elements * DataTypeSize(collective.dtype);
  int64_t count = DivideRoundingUp(bytes, kMaxPieceBytes);
  if (collective.kind == Collective::Kind::kReduce && bytes >= members * kMinPieceBytes) {
    count = DivideRoundingUp(count, members) * members;
  }
  std::vector<Piece> pieces;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t size = DivideRoundingUp(elements, count);
    const int64_t begin = std::min(elements, i * size);
    const int64_t end = std::min(elements, begin + size);
    if (collective.kind == Collective::Kind::kGather) {
      for (int rank = 0; rank < members; ++rank) {
        pieces.push_back({rank * elements + begin, rank * elements + end, rank});
      }
    } else {
      const bool reduces = collective.kind == Collective::Kind::kReduce;
      pieces.push_back({begin, end, reduces ? static_cast<int>(i % members) : source_rank});
    }
  }
  return pieces;
}

Combiner CombinerOf(Collective::Merge merge) {
  switch (merge) {
    case Collective::Merge::kMul:
      return Combiner::kMul;
    case Collective::Merge::kMin:
      return Combiner::kMin;
    case Collective::Merge::kMax:
      return Combiner::kMax;
    default:
      return Combiner::kAdd;
  }
}

class Ring : public std::enable_shared_from_this<Ring> {
 public:
  Ring(ThreadPool& pool, Collective collective, RingPlace place, Tensor result)
      : pool_(pool),
        collective_(std::move(collective)),
        place_(std::move(place)),
        members_(collective_.group_size),
        finished_at_(collective_.kind == Collective::Kind::kReduce ? members_ - 1 : 0),
        last_hop_(finished_at_ + members_ - 1),
        pieces_(PlanPieces(collective_, place_.source_rank)),
        result_(std::move(result)) {}

  void Start(DoneWith<Tensor> done) {
    std::vector<Visit> visits;
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const int64_t first = (place_.rank - pieces_[i].origin + members_) % members_;
      for (int64_t hop = first; hop <= last_hop_; hop += members_) visits.push_back({i, hop});
    }
    ForEachAsync(
        visits.size(), [&](size_t i, Done visited) { Await(visits[i], std::move(visited)); },
        [self = shared_from_this(), done = std::move(done)](const absl::Status& status) mutable {
          if (!status.ok()) return done(self->place_.cancellation.status());
          done(std::move(self->result_));
        });
  }

 private:
  // A piece is at this member, `hop` steps from its origin.
  struct Visit {
    size_t piece;
    int64_t hop;
  };

  int64_t MessageOf(size_t piece, int64_t hop) const {
    return static_cast<int64_t>(piece) * (last_hop_ + 1) + hop;
  }

  void Await(Visit visit, Done visited) {
    // The work goes to the pool: off the network's threads, and off the previous member's stack.
    DoneWith<Tensor> arrived = [self = shared_from_this(), visit, visited = std::move(visited)](
                                   absl::StatusOr<Tensor> value) mutable {
      ThreadPool& pool = self->pool_;
      pool.Schedule([self = std::move(self), visit, visited = std::move(visited),
                     value = std::move(value)]() mutable {
        const absl::Status status =
            value.ok() ? self->Pass(visit, *std::move(value)) : value.status();
        if (!status.ok()) self->place_.cancellation.Cancel(status);
        visited(status);
      });
    };
    if (visit.hop == 0) return arrived(OwnPart(pieces_[visit.piece]));
    place_.take(MessageOf(visit.piece, visit.hop), std::move(arrived));
  }

  Tensor OwnPart(const Piece& piece) const {
    const int64_t elements = collective_.input.num_elements();
    const int64_t offset =
        collective_.kind == Collective::Kind::kGather ? place_.rank * elements : 0;
    return collective_.input.Reshaped({elements}).Rows(piece.begin - offset, piece.end - offset);
  }

  absl::Status Pass(Visit visit, Tensor value) {
    const Piece& piece = pieces_[visit.piece];
    if (value.dtype() != collective_.dtype || value.num_elements() != piece.end - piece.begin) {
      return Internal("Want ", piece.end - piece.begin, " ", collective_.dtype,
                      " elements from the previous member, got ", value.dtype(), value.shape());
    }
    if (visit.hop > 0 && visit.hop <= finished_at_) {
      RETURN_IF_ERROR(Update(value, CombinerOf(collective_.merge), OwnPart(piece)));
    }
    if (visit.hop == finished_at_ && collective_.divides) {
      ASSIGN_OR_RETURN(const Tensor divisor, GroupSizes(value.shape()));
      RETURN_IF_ERROR(Update(value, Combiner::kDiv, divisor));
    }
    if (visit.hop < last_hop_) place_.put(MessageOf(visit.piece, visit.hop + 1), value);
    if (visit.hop >= finished_at_) {
      std::memcpy(result_.mutable_data() + piece.begin * DataTypeSize(collective_.dtype),
                  value.data(), value.num_bytes());
    }
    return absl::OkStatus();
  }

  // A piece from a member in the same task is still shared with it.
  absl::Status Update(Tensor& value, Combiner combiner, const Tensor& operand) {
    ASSIGN_OR_RETURN(Tensor updated,
                     value.IsSoleOwner() ? value : Tensor::Allocate(value.dtype(), value.shape()));
    RETURN_IF_ERROR(Combine(pool_, combiner, value.data(), operand, updated.mutable_data(),
                            AllElements(value.num_elements())));
    value = std::move(updated);
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> GroupSizes(const Shape& shape) {
    ASSIGN_OR_RETURN(Tensor sizes, Tensor::Allocate(DataType::kInt32, shape));
    std::fill_n(sizes.mutable_data<int32_t>(), sizes.num_elements(), collective_.group_size);
    return CastTensor(sizes, collective_.dtype, pool_);
  }

  ThreadPool& pool_;
  const Collective collective_;
  const RingPlace place_;
  const int64_t members_;
  const int64_t finished_at_;  // The hop from which a piece holds its final value.
  const int64_t last_hop_;
  const std::vector<Piece> pieces_;
  Tensor result_;  // Each piece is written by one visit.
};

}  // namespace

void RunRing(ThreadPool& pool, Collective collective, RingPlace place, DoneWith<Tensor> done) {
  Shape shape = collective.shape;
  if (collective.kind == Collective::Kind::kGather &&
      __builtin_mul_overflow(shape[0], collective.group_size, &shape[0])) {
    shape[0] = -1;  // Which Allocate refuses.
  }
  absl::StatusOr<Tensor> result = Tensor::Allocate(collective.dtype, std::move(shape));
  if (!result.ok()) {
    place.cancellation.Cancel(result.status());
    return done(result.status());
  }
  std::make_shared<Ring>(pool, std::move(collective), std::move(place), *std::move(result))
      ->Start(std::move(done));
}

}  // namespace tensord
