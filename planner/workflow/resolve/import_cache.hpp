#pragma once

#include "base/text.hpp"
#include "os/cache.hpp"
#include "os/guard/kind.hpp"

namespace plan {

// One thing that the importer noted while it ran. python/gpuplan/importer/reading.py writes these.
struct ImportRecord {
  enum class Kind : char {
    file = 'f',           // It was opened, or a module was loaded from it.
    probed = 'p',         // It was only asked about.
    folder = 'd',         // It was listed.
    module_folder = 's',  // It was searched for modules.
    module = 'm',         // The last part of the name of a module that was looked for.
    variable = 'v',       // Of the environment.
    unrepeatable = 'u',   // The module used the network, a program or the whole environment.
    warning = 'w',        // For the user.
  };
  Kind kind;
  std::string text;
};

struct Imported {
  std::string description;
  std::vector<ImportRecord> records;
  GuardKind guard = GuardKind::preload;
};

// Keeps an import for as long as all that it read stays the same. Construct it before the import starts.
class ImportCache {
 public:
  // `request` names the Python, and what it is to import.
  ImportCache(const std::string& request, bool enabled);

  std::optional<Imported> find() const;
  // Keeps nothing if the import cannot be repeated, or if one of its files changed while it ran.
  void store(const Imported& imported);

 private:
  Cache cache_;
  int64_t started_nanoseconds_;
};

}  // namespace plan
