"""random_work.py SEED WAYS STATIC_WORKER does seeded work on the files here. It prints how each step went, and then
the whole tree. WAYS lists libc, children and direct, which also stands for static programs."""

import ctypes
import errno
import os
import platform
import random
import shutil
import stat
import subprocess
import sys
from pathlib import Path

STEPS = 150
AT_FDCWD = -100
chance = random.Random(int(sys.argv[1]))
top = os.getcwd()
libc = ctypes.CDLL(None, use_errno=True)
# Looked up in the C library itself, this goes past anything that is preloaded.
syscall = ctypes.CDLL("libc.so.6", use_errno=True).syscall
NUMBERS = {
    "x86_64": dict(openat=257, mkdirat=258, unlinkat=263, linkat=265, fchmodat=268, renameat2=316, truncate=76),
    "aarch64": dict(openat=56, mkdirat=34, unlinkat=35, linkat=37, fchmodat=53, renameat2=276, truncate=45),
}[platform.machine()]


def name():
    path = "/".join(chance.choices(["a", "b", "f", "g", "link"], k=chance.choice([1, 1, 1, 2, 2, 3])))
    return chance.choice(["{}"] * 7 + ["{}/", "a/../{}", top + "/{}", "/proc/self/cwd/{}"]).format(path)


def call(function, *arguments):
    words = [os.fsencode(each) if isinstance(each, str) else each for each in arguments]
    result = function(*(ctypes.c_long(each) if isinstance(each, int) else each for each in words))
    if result == -1:
        raise OSError(ctypes.get_errno(), "")
    return result


def direct(call_name, *arguments):
    return call(syscall, NUMBERS[call_name], *arguments)


def write(path, mode, **options):
    with open(path, mode, **options) as file:
        file.write(str(chance.random()))


def facts(path):
    status = os.lstat(path)
    size = None if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_nlink)
    return stat.filemode(status.st_mode), size, status.st_mtime if status.st_mtime < 10**7 else "lately"


def through_descriptor(path, work):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return work(descriptor)
    finally:
        os.close(descriptor)


def inside(path, work):
    os.chdir(path)
    try:
        return os.path.relpath(os.getcwd(), top), work()
    finally:
        os.chdir(top)


def temporary(path):
    pattern = ctypes.create_string_buffer(os.fsencode(f"{path}/XXXXXX.tmp"))
    os.close(call(libc.mkstemps, pattern, 4))
    try:
        os.replace(pattern.value, f"{path}/g")
    except OSError:
        os.remove(pattern.value)


def spawn_into(path):
    action = (os.POSIX_SPAWN_OPEN, 1, path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
    try:
        return os.waitpid(os.posix_spawn("/bin/echo", ["echo", "spawned"], {}, file_actions=[action]), 0)[1]
    except OSError:
        return "not spawned"


def child(*command, **options):
    done = subprocess.run(command, capture_output=True, **options)
    return done.returncode, done.stdout


def shell(line, path):
    return child("/bin/sh", "-c", line, "sh", path, name(), env=chance.choice([{}, {"LD_PRELOAD": "libm.so.6"}]))


WORK = {
    "libc": [
        *(lambda p, mode=mode: write(p, mode) for mode in ("w", "a", "x", "r+")),
        *(os.mkdir, os.makedirs, os.remove, os.rmdir, shutil.rmtree, os.readlink, os.path.isdir, facts),
        lambda p: Path(p).read_text(),
        lambda p: sorted((item.name, item.is_dir()) for item in os.scandir(p)),
        lambda p: os.truncate(p, 2),
        lambda p: os.chmod(p, chance.choice([0o750, 0o500, 0o700])),
        lambda p: os.utime(p, (5, 5)),
        lambda p: os.replace(p, name()),
        lambda p: os.link(p, name()),
        lambda p: shutil.copy2(p, name()) and None,
        lambda p: os.symlink(chance.choice(["f", "b", "g"]), p),
        lambda p: os.path.relpath(os.path.realpath(p.removeprefix("/proc/self/cwd/"))),
        lambda p: through_descriptor(p, lambda file: os.chmod(file, 0o711)),
        lambda p: through_descriptor(p, lambda file: os.utime(file, (9, 9))),
        lambda p: through_descriptor(p, lambda folder: os.unlink("g", dir_fd=folder)),
        lambda p: inside(p, lambda: (write("f", "a"), sorted(os.listdir()))),
        lambda p: inside(
            p,
            lambda: (
                os.rename(os.getcwd(), f"{top}/{chance.choice('abfg')}"),
                write("f", "a"),
                os.getcwd()[len(top) :],
            ),
        ),
        lambda p: through_descriptor(
            f"{p}/.", lambda at: (os.rename(p, name()), os.mkdir("b", dir_fd=at), sorted(os.listdir(at)))
        ),
        lambda p: os.mknod(p),
        lambda p: call(libc.lchmod, p, 0o740),
        lambda p: call(libc.utimes, p, (ctypes.c_long * 4)(3, 0, 3, 0)),
        temporary,
        spawn_into,
    ],
    "children": [
        lambda p, line=line: shell(line, p)
        for line in (
            'echo child >>"$1"',
            'rm -r "$1"',
            'mv "$1" "$2"',
            'rm -rf copy; cp -a "$1" copy && mv copy "$2"',
            'find "$1"/ -printf "%P\n" | sort',
        )
    ],
    "direct": [
        lambda p: write(p, "w", opener=lambda path, flags: direct("openat", AT_FDCWD, path, flags, 0o644)),
        lambda p: write(p, "r+", opener=lambda path, flags: direct("openat", AT_FDCWD, path, flags)),
        lambda p: direct("mkdirat", AT_FDCWD, p, 0o755),
        lambda p: direct("unlinkat", AT_FDCWD, p, chance.choice([0, 0x200])),
        lambda p: direct("renameat2", AT_FDCWD, p, AT_FDCWD, name(), chance.randrange(3)),
        lambda p: direct("linkat", AT_FDCWD, p, AT_FDCWD, name(), 0),
        lambda p: direct("fchmodat", AT_FDCWD, p, 0o701),
        lambda p: direct("truncate", p, 1),
        *(
            lambda p, operation=operation: child(sys.argv[3], operation, p, name())
            for operation in ("w", "a", "r+", "read", "list", "remove", "mkdir", "chmod", "utime", "rename")
        ),
    ],
}


def main():
    work = [each for way in sys.argv[2].split(",") for each in WORK[way]]
    for number in range(STEPS):
        path, index = name(), chance.randrange(len(work))
        try:
            result = work[index](path)
        except OSError as error:
            result = errno.errorcode.get(error.errno, "failed")
        print(number, index, path.replace(top, ""), result)
    for folder, folders, files in sorted(os.walk(".")):
        for path in sorted(Path(folder, each) for each in folders + files):
            print(path, facts(path), os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes())


main()
