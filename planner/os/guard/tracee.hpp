#pragma once

#include "os/view/caller.hpp"

namespace plan {

// A traced thread that is stopped at the start or the end of a system call. Only this file knows the
// processor's registers. Throws std::system_error, as when the thread has been killed.
class Tracee : public view::Caller {
 public:
  static constexpr size_t kRoomBytes = 16384;  // For two paths, and to spare.
  struct NeedsRoom {};                         // Thrown by `place`.

  static bool is_supported();

  // `room` is memory of the thread's that the tracer may write in; 0 until it has some.
  Tracee(pid_t thread, view::Word room);

  const view::SystemCall& call() const { return call_; }
  long result() const { return result_; }

  // At the start of a call.
  void replace_call(const view::SystemCall& call) const;
  void skip_call(long result) const;
  // At its end. A program counts on its registers being as it left them.
  void finish_as(const view::SystemCall& call, long result) const;
  void start_again(const view::SystemCall& call) const;

  pid_t thread() const override { return thread_; }
  bool has_library() const override { return view::pass_of(call_) != view::Pass::none; }
  std::vector<std::string> environment() const override;
  void read(view::Word address, void* bytes, size_t size) const override;
  void write(view::Word address, const void* bytes, size_t size) const override;
  std::string text_at(view::Word address) const override;
  view::Word place(const std::string& bytes) override;

 private:
  void set_registers(const view::SystemCall& call, long result, bool steps_back) const;

  pid_t thread_;
  view::Word room_;
  size_t used_bytes_ = 0;
  view::SystemCall call_;
  long result_ = 0;
};

}  // namespace plan
