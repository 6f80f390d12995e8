#include "engines/cudnn_process.hpp"

#include <unistd.h>

#include "engines/wire.hpp"

namespace plan {
namespace {

std::string request_line(const CudnnQuery& query) {
  return one_line({query.device_description, operation_to_json(query.operation), query.depth});
}

void serve_queries(Channel& channel, const std::string& path, Cudnn::Blas blas) {
  std::optional<Cudnn> cudnn;
  CudnnTarget target;
  reply_with(channel, [&]() -> Json {
    cudnn.emplace(path, blas);
    return {cudnn->version(), cudnn->cuda_version()};
  });
  while (const auto line = channel.receive()) {
    reply_with(channel, [&]() -> Json {
      const Json request = Json::parse(*line);
      if (target.device == nullptr) target = absent_device(cudnn.value(), request[0]);
      return encode(
          ConvolutionGraph(cudnn.value(), target, operation_from_json(request[1]), request[2]).engines());
    });
  }
  ::_exit(0);  // Nothing here holds device memory, and unloading cuDNN is slow.
}

}  // namespace

void CudnnProcess::launch() {
  child_ = std::make_unique<Child>([&](Channel& channel) { serve_queries(channel, path_, blas_); });
  versions_.reset();
  unanswered_.clear();
}

std::pair<int, int> CudnnProcess::versions() {
  if (!is_running()) launch();
  if (!versions_) {
    const Json reply = await_reply(*child_, device_patience());
    versions_ = {reply[0], reply[1]};
  }
  return *versions_;
}

void CudnnProcess::ask_ahead(const CudnnQuery& query) {
  // These fit in the socket's buffer. With more, each process could end up waiting for the other to read.
  constexpr size_t kMostUnanswered = 96;
  if (!is_running()) launch();
  const std::string request = request_line(query);
  if (unanswered_.size() < kMostUnanswered && !replies_.contains(request) &&
      std::ranges::count(unanswered_, request) == 0)
    child_->send(unanswered_.emplace_back(request));
}

void CudnnProcess::collect_replies(const std::string& wanted) {
  try {
    for (; !unanswered_.empty() && !replies_.contains(wanted); unanswered_.pop_front()) {
      const std::string reply = child_->receive(device_patience());
      replies_[unanswered_.front()] = reply;
    }
  } catch (const ChildLost&) {
    // Only a question that is really asked may count against the build.
    launch();
    versions();
  }
}

Engines CudnnProcess::query(const CudnnQuery& query) {
  const std::string request = request_line(query);
  try {
    versions();
    collect_replies(request);
    const auto early = replies_.extract(request);
    if (!early) child_->send(request);
    const Json reply = read_reply(early ? early.mapped() : child_->receive(device_patience()));
    return decode_engines(reply.get<std::string>()).value_or(Engines());
  } catch (const ChildLost& error) {
    child_.reset();
    // Asking again with the real cuBLASLt would succeed, but with other answers: it drops the matrix engines.
    throw ChildLost(strf("it {}; PLAN_DEBUG=1 shows what it printed", error.what()));
  }
}

}  // namespace plan
