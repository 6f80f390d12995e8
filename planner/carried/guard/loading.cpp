// What a guarded process loads: the hook, and libraries that the trial has compiled.
#include <fcntl.h>

#include <cstdlib>

#include "carried/guard/interposing.hpp"

namespace plan::guard {
namespace {

// A start script may set PYTHONPATH afresh, and the trial would then never end.
[[gnu::constructor]] void keep_hook_first_on_path() {
  const std::string hook = scratch() + "/hook";
  const std::string path = variable("PYTHONPATH");
  if (scratch().empty() || path.starts_with(hook)) return;
  const auto set_variable = reinterpret_cast<decltype(&::setenv)>(::dlsym(RTLD_NEXT, "setenv"));
  set_variable("PYTHONPATH", (path.empty() ? hook : hook + ':' + path).c_str(), 1);
}

[[gnu::noinline]] const char* library_path(const char* file) {
  thread_local std::string path;
  Entry entry;
  if (!is_guarding() || file == nullptr || file[0] != '/' ||
      !attempt([&] { entry = find(AT_FDCWD, file, true); }) || entry.state != Entry::State::changed)
    return file;
  return (path = copy_path(entry)).c_str();
}

}  // namespace

// The hook looks for this, and stops a process that has lost the guard.
extern "C" [[gnu::visibility("default")]] void plan_files_are_guarded() {}

// A tail call, so that the loader searches the folders of the library that asked, and not ours.
PLAN_INTERPOSE(void*, dlopen, const char* file, int mode) {
  return PLAN_REAL(dlopen)(library_path(file), mode);
}

}  // namespace plan::guard
