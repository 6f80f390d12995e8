#pragma once

#include "config/bind/bound_config.hpp"
#include "os/python.hpp"
#include "workflow/question.hpp"
#include "workflow/resolve/importing.hpp"

// Which network is planned under which trainer, and whether the config agrees.
namespace plan {

class OtherNetwork : public std::exception {
 public:
  explicit OtherNetwork(Finding given) : finding(std::move(given)) {}
  const char* what() const noexcept override { return finding.message.c_str(); }

  Finding finding;
};

struct ChosenNetwork {
  Model model;  // With the parameters of the flags and the config.
  std::optional<BoundConfig> config;
  bool is_known = false;  // To be the config's: it was compared with it, or built from it.
  bool is_built_from_config = false;
};

// Adds every file that it reads to the importer's files. Throws InputError and OtherNetwork.
ChosenNetwork choose_network(const PlanQuestion& question, const Importer& importer);

}  // namespace plan
