#include "os/guard/tracee.hpp"

#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/utsname.h>

#include <bit>
#include <cerrno>
#include <climits>
#include <cstring>
#include <tuple>

namespace plan {

using view::SystemCall;
using view::Word;

#ifdef __x86_64__

namespace {

user_regs_struct registers_of(pid_t thread) {
  user_regs_struct registers{};
  view::checked(view::kernel(SYS_ptrace, PTRACE_GETREGS, thread, 0, &registers));
  return registers;
}

}  // namespace

// Before Linux 4.8 the stops for a filtered call came in another order.
bool Tracee::is_supported() {
  utsname system{};
  return ::uname(&system) == 0 && ::strverscmp(system.release, "4.8") >= 0;
}

Tracee::Tracee(pid_t thread, Word room) : thread_(thread), room_(room) {
  const user_regs_struct is = registers_of(thread);
  call_ = view::call_of(static_cast<long>(is.orig_rax), is.rdi, is.rsi, is.rdx, is.r10, is.r8, is.r9);
  result_ = static_cast<long>(is.rax);
}

void Tracee::set_registers(const SystemCall& call, long result, bool steps_back) const {
  constexpr int kInstructionBytes = 2;
  user_regs_struct is = registers_of(thread_);
  std::tie(is.rdi, is.rsi, is.rdx, is.r10, is.r8, is.r9) = std::tuple_cat(call.arguments);
  is.orig_rax = call.number;
  is.rax = result;
  if (steps_back) is.rip -= kInstructionBytes;
  view::checked(view::kernel(SYS_ptrace, PTRACE_SETREGS, thread_, 0, &is));
}

#else

bool Tracee::is_supported() { return false; }
Tracee::Tracee(pid_t thread, Word room) : thread_(thread), room_(room) { view::fail(ENOSYS); }
void Tracee::set_registers(const SystemCall&, long, bool) const { view::fail(ENOSYS); }

#endif

void Tracee::replace_call(const SystemCall& call) const { set_registers(call, result_, false); }
void Tracee::skip_call(long result) const { set_registers({-1, call_.arguments}, result, false); }
void Tracee::finish_as(const SystemCall& call, long result) const { set_registers(call, result, false); }
void Tracee::start_again(const SystemCall& call) const { set_registers(call, call.number, true); }

std::vector<std::string> Tracee::environment() const {
  return view::pieces_of(view::bytes_at("/proc/" + std::to_string(thread_) + "/environ"), '\0');
}

void Tracee::read(Word address, void* bytes, size_t size) const {
  const iovec here{bytes, size};
  const iovec there{std::bit_cast<void*>(address), size};
  if (::process_vm_readv(thread_, &here, 1, &there, 1, 0) != static_cast<ssize_t>(size)) view::fail(EFAULT);
}

void Tracee::write(Word address, const void* bytes, size_t size) const {
  const iovec here{const_cast<void*>(bytes), size};
  const iovec there{std::bit_cast<void*>(address), size};
  if (::process_vm_writev(thread_, &here, 1, &there, 1, 0) != static_cast<ssize_t>(size)) view::fail(EFAULT);
}

// In pieces that never cross a page, since the next one may not be there.
std::string Tracee::text_at(Word address) const {
  constexpr size_t kPieceBytes = 512;
  std::string text;
  while (text.size() < PATH_MAX) {
    const size_t start = text.size();
    text.resize(start + kPieceBytes - (address + start) % kPieceBytes);
    read(address + static_cast<Word>(start), &text[start], text.size() - start);
    if (const size_t end = text.find('\0', start); end != std::string::npos) return text.substr(0, end);
  }
  view::fail(ENAMETOOLONG);
}

Word Tracee::place(const std::string& bytes) {
  if (room_ == 0) throw NeedsRoom();
  if (used_bytes_ + bytes.size() >= kRoomBytes) view::fail(ENAMETOOLONG);
  const Word address = room_ + static_cast<Word>(used_bytes_);
  write(address, bytes.c_str(), bytes.size() + 1);
  used_bytes_ += bytes.size() + 1;
  return address;
}

}  // namespace plan
