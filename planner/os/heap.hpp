#pragma once

namespace plan {

// A search builds and drops schedules of megabytes, and a forked cuDNN fills as many with its tables. By
// default, faulting those pages in and giving them back would take a fifth of a cold run.
void prepare_heap();

}  // namespace plan
