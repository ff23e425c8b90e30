// Moves and merges the data of a collective, whose members form a ring in the order of their ranks.
//
// The result is cut into pieces. Each starts at some member and travels from one to the next: once
// round for a gather or a broadcast; for a reduction, once round to collect the inputs and once
// more to hand out the result. So each member sends and receives about as much as any other, and
// all get the same bits.
#ifndef TENSORD_RUNTIME_COLLECTIVE_RING_H_
#define TENSORD_RUNTIME_COLLECTIVE_RING_H_

#include <cstdint>
#include <functional>

#include "tensord/lib/framework/collectives.h"

namespace tensord {

// One member's place in the ring.
struct RingPlace {
  int rank = 0;
  int source_rank = 0;  // Of a broadcast.
  // Leaves a message, numbered from zero, for the next member.
  std::function<void(int64_t message, Tensor)> put;
  // Takes one that the previous member left. The wait must end on `cancellation`.
  std::function<void(int64_t message, DoneWith<Tensor>)> take;
  // The ring cancels it with the first error.
  Cancellation cancellation;
};

// `done` gets the result once this member has put and taken all its messages.
void RunRing(ThreadPool& pool, Collective collective, RingPlace place, DoneWith<Tensor> done);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_RING_H_
