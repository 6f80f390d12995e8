// Notes what curl and wget fetch, so that the next launch has it. The hook does the same for Python.
#include <stdio_ext.h>

#include <cerrno>
#include <cstdio>

#include "carried/guard/this_process.hpp"

namespace plan::guard {
namespace {

void note_if_download(FILE* stream) {
  const std::string_view program = program_invocation_short_name;
  if ((program != "curl" && program != "wget") || !mediator().rules().allows_network) return;
  if (const off_t size = ::__fwriting(stream) != 0 ? ::ftello(stream) : 0; size > 0)
    view::append_to(mediator().rules().downloads_path(), std::to_string(size) + '\n');
}

[[gnu::destructor]] void note_standard_output() { note_if_download(stdout); }

}  // namespace

PLAN_INTERPOSE(int, fclose, FILE* stream) {
  note_if_download(stream);
  return PLAN_REAL(fclose)(stream);
}

}  // namespace plan::guard
