// NCCL. Nothing passes between the ranks here; plan counts NCCL's buffers with the context.
#include "carried/simulated_card/cards.hpp"

namespace plan::simulated {

namespace {

struct Communicator {
  int ranks;
  int rank;
};

// A process makes only a few, so they are never freed.
int new_communicator(Handle* handle, Communicator communicator) {
  *handle = new Communicator(communicator);
  return kSuccess;
}

const Communicator& communicator_at(Handle handle) { return *static_cast<const Communicator*>(handle); }

}  // namespace

int ncclCommInitRank(Handle* handle, int ranks, NcclId /*id*/, int rank) {
  return new_communicator(handle, {ranks, rank});
}

int ncclCommInitRankConfig(Handle* handle, int ranks, NcclId /*id*/, int rank, Handle /*options*/) {
  return new_communicator(handle, {ranks, rank});
}

int ncclCommInitRankScalable(Handle* handle, int ranks, int rank, int /*id_count*/, Handle /*ids*/,
                             Handle /*options*/) {
  return new_communicator(handle, {ranks, rank});
}

int ncclCommInitAll(Handle* handles, int ranks, const int* /*devices*/) {
  for (int rank = 0; rank < ranks; ++rank) new_communicator(&handles[rank], {ranks, rank});
  return kSuccess;
}

// PyTorch gives a rank's place in the part as its key. Ranks that are alike all join the part.
int ncclCommSplit(Handle whole, int /*colour*/, int key, Handle* part, Handle /*options*/) {
  return new_communicator(part, {communicator_at(whole).ranks, key});
}

int ncclCommCount(Handle handle, int* ranks) {
  *ranks = communicator_at(handle).ranks;
  return kSuccess;
}

int ncclCommUserRank(Handle handle, int* rank) {
  *rank = communicator_at(handle).rank;
  return kSuccess;
}

int ncclCommGetAsyncError(Handle /*communicator*/, int* error) {
  *error = kSuccess;
  return kSuccess;
}

}  // namespace plan::simulated
