#include "report/module_totals.hpp"

namespace plan {
namespace {

constexpr size_t kMostListed = 12;
constexpr size_t kMostLevels = 4;

using Layers = std::vector<const LayerMemory*>;

ModuleTotal total_of(const std::string& name, const Layers& layers, Bytes whole_bytes) {
  ModuleTotal total{.name = name, .layer_count = std::ssize(layers)};
  for (const LayerMemory* layer : layers) {
    total.activation_bytes += layer->activation_bytes;
    total.largest_workspace_bytes =
        std::max(total.largest_workspace_bytes, std::ranges::max(layer->cudnn.workspace_bytes));
  }
  total.share = static_cast<double>(total.activation_bytes) / static_cast<double>(whole_bytes);
  return total;
}

std::map<std::string, Layers> members_by_part(const std::string& module, const Layers& layers) {
  std::map<std::string, Layers> members;
  for (const LayerMemory* layer : layers)
    members[layer->name.substr(0, layer->name.find('.', module.size() + 1))].push_back(layer);
  return members;
}

std::vector<ModuleTotal> largest_first(const std::map<std::string, Layers>& members, Bytes whole_bytes) {
  std::vector<ModuleTotal> parts;
  parts.reserve(members.size());
  for (const auto& [name, layers] : members) parts.push_back(total_of(name, layers, whole_bytes));
  std::ranges::stable_sort(parts, std::greater(), &ModuleTotal::activation_bytes);
  if (parts.size() <= kMostListed + 1) return parts;
  Layers rest;
  for (size_t i = kMostListed; i < parts.size(); ++i)
    std::ranges::copy(members.at(parts[i].name), std::back_inserter(rest));
  parts[kMostListed] = total_of(strf("the other {} together", parts.size() - kMostListed), rest, whole_bytes);
  parts.resize(kMostListed + 1);
  return parts;
}

}  // namespace

std::vector<ModuleParts> totals_by_module(const std::vector<LayerMemory>& layers) {
  Layers inside;
  Bytes whole_bytes = 0;
  for (const LayerMemory& layer : layers) {
    inside.push_back(&layer);
    whole_bytes += layer.activation_bytes;
  }
  std::vector<ModuleParts> levels;
  for (std::string module; whole_bytes > 0 && levels.size() < kMostLevels;) {
    const std::map<std::string, Layers> members = members_by_part(module, inside);
    levels.push_back({module, largest_first(members, whole_bytes)});
    const ModuleTotal& largest = levels.back().parts[0];
    if (2 * largest.activation_bytes <= whole_bytes || largest.layer_count == 1) break;
    module = largest.name;
    inside = members.at(module);
  }
  return levels;
}

}  // namespace plan
