#pragma once

#include <cstdio>

#include "os/view/stub.hpp"

// A large file that the job has opened for writing. Its descriptor is the copy's, which has holes wherever
// nothing was written, so whatever reads or maps it has to be given those parts from the original.
namespace plan::guard {

bool has_patched_files();
std::optional<view::Stub> patched_file(int descriptor);

// Before bytes are written there. Throws std::system_error.
void copy_blocks_for_writing(const view::Stub& file, view::ByteRange range);

FILE* stream_on_patched_file(int descriptor, const char* mode);

}  // namespace plan::guard
