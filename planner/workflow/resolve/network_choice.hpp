#pragma once

#include "config/bind/bound_config.hpp"
#include "os/python.hpp"
#include "workflow/question.hpp"
#include "workflow/resolve/importing.hpp"

// Which network is planned under which trainer, and whether the config agrees.
namespace plan {

class OtherNetworkError : public std::runtime_error {
 public:
  OtherNetworkError(Location place, const std::string& message)
      : runtime_error(message), where(std::move(place)) {}
  Location where;
};

struct ChosenNetwork {
  Model model;  // With the parameters of the flags and the config.
  std::optional<BoundConfig> config;
  bool is_known = false;  // To be the config's: it was compared with it, or built from it.
  bool is_built_from_config = false;
};

// `description` under the config, whose values stand for any parameters that are not `given`.
ChosenNetwork network_with_config(const std::shared_ptr<const Description>& description,
                                  const Assignments& given, const Config& config,
                                  const Assignments& bindings);

// Adds every file that it reads to the importer's files. Throws InputError and OtherNetworkError.
ChosenNetwork choose_network(const PlanQuestion& question, const Importer& importer);

}  // namespace plan
