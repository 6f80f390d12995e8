#pragma once

#include "workflow/outcome.hpp"

// What the text and HTML reports both say.
namespace plan {

std::string headline(const PlanOutcome& outcome);
Strings further_answers(const PlanOutcome& outcome);  // Sentences on the largest input, scale and so on.

inline constexpr const char* kAdviceHeading = "Ways to make more fit, best first";
inline constexpr const char* kLayerColumnsInWords =
    "Activation is what a layer allocates in the forward pass. The rest is cuDNN's workspace: for that pass, "
    "for the gradient of the input (dgrad) and for that of the weights (wgrad).";
inline constexpr const char* kCheckpointHeading = "Lines that recompute these blocks";

std::string chunks_in_words(const std::vector<int64_t>& chunks);  // "4 + 9 x 5"

// A message with its full stop, and a capital unless it starts with a name.
std::string as_sentence(const std::string& message);

}  // namespace plan
