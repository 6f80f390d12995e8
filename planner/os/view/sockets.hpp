#pragma once

#include "os/view/caller.hpp"
#include "os/view/overlay.hpp"

namespace plan::view {

// For the calls that bind, connect and send. A socket's file is in the overlay like any other, and without
// the network the job reaches only this machine. Throws std::system_error.
Settled mediate_socket(const Rules& rules, Overlay& overlay, Caller& caller, SystemCall& call);

void note_refusal(const Rules& rules, const std::string& place);

}  // namespace plan::view
