#pragma once

#include "os/view/stub.hpp"

// A map of a patched file is a patchwork too: the copy where that has the blocks, and elsewhere a private map
// of the original. What a process stores in the private parts reaches the copy when it syncs or unmaps them,
// reads or maps the file again, forks or exits. These throw std::system_error.
namespace plan::guard {

void save_stores_in_maps(const view::Stub& file, view::ByteRange range);
void show_copy_in_maps(const view::Stub& file, view::ByteRange range);  // Its blocks are in the copy.

}  // namespace plan::guard
