// NCCL. Nothing passes between the ranks here; plan counts NCCL's buffers with the context.
#include "gpu/simulated/cards.hpp"

namespace plan::simulated {

int ncclCommInitAll(Handle* communicators, int count, const int* /*devices*/) {
  for (int i = 0; i < count; ++i) new_handle(&communicators[i]);
  return kSuccess;
}

int ncclCommSplit(Handle /*whole*/, int /*colour*/, int /*key*/, Handle* part, Handle /*options*/) {
  return new_handle(part);
}

int ncclCommGetAsyncError(Handle /*communicator*/, int* error) {
  *error = kSuccess;
  return kSuccess;
}

}  // namespace plan::simulated
