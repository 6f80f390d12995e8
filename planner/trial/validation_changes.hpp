#pragma once

#include "trial/requests.hpp"

// The requests as they would be if the script validated in another way. For a script that does not train,
// every call counts as validation.
namespace plan {

// Whether the network is called on the windows of an image, whose outputs are stitched together on the card.
bool stitches_windows(const Requests& requests, bool trains);
Requests with_output_on_host(const Requests& requests, bool trains);

// With `share` of the images or windows in each call.
Requests with_smaller_validation_calls(const Requests& requests, bool trains, double share);

}  // namespace plan
