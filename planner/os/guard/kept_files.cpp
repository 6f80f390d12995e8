#include "os/guard/kept_files.hpp"

#include <fcntl.h>

#include <set>

#include "base/text.hpp"
#include "os/temporary_folder.hpp"
#include "os/view/overlay.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

struct KeptFile {
  fs::path seen_path;
  fs::path held_path;
};

// PyTorch's and Hugging Face's are known by their layout, since a script may put them anywhere.
bool is_in_a_cache(const std::string& path) {
  return fits_any({"*/lib/python3*/__pycache__/*", "*/hub/checkpoints/*", "*/models--*--*/*",
                   "*/datasets--*/*", "*/.cache/torch/*", "*/.cache/huggingface/*", "*/.cache/matplotlib/*"},
                  path);
}

void put_back(view::Overlay& overlay, const KeptFile& file) {
  const auto find = [&](const fs::path& path) { return overlay.find(view::kThisThread, AT_FDCWD, path, false); };
  std::vector<fs::path> missing_folders;
  for (fs::path folder = file.seen_path.parent_path(); !find(folder).exists(); folder = folder.parent_path())
    missing_folders.insert(missing_folders.begin(), folder);
  const auto taken_over = [&](const fs::path& path) {
    view::Entry entry = find(path);
    overlay.take_over(entry);
    return overlay.copy_path(entry);
  };
  for (const fs::path& folder : missing_folders) fs::create_directory(taken_over(folder));
  fs::rename(file.held_path, taken_over(file.seen_path));
}

}  // namespace

bool renew_overlay(const view::Rules& rules, bool keeps_loose_downloads) {
  const Strings download_sizes = view::pieces_of(view::bytes_at(rules.downloads_path()), '\n');
  const std::set<fs::path> scratches = {rules.scratch, rules.memory_scratch};
  std::vector<KeptFile> kept;
  bool has_loose_download = false;
  std::error_code error;
  for (const fs::path& scratch : scratches) {
    const fs::path held = scratch / "last-launch";
    fs::rename(scratch / "changes", held, error);
    fs::recursive_directory_iterator item(held, fs::directory_options::skip_permission_denied, error);
    for (; item != end(item); item.increment(error)) {
      const std::optional<struct stat> status = view::status_at(item->path());
      if (!status || S_ISDIR(status->st_mode) || view::Stub::of(view::Notes(scratch, status->st_ino)))
        continue;
      const fs::path seen_path = item->path().string().substr(held.string().size());
      const bool is_loose_download = keeps_loose_downloads && !is_in_a_cache(seen_path) &&
                                     S_ISREG(status->st_mode) &&
                                     has_item(download_sizes, std::to_string(status->st_size));
      if (is_loose_download || is_in_a_cache(seen_path)) kept.push_back({seen_path, item->path()});
      has_loose_download = has_loose_download || is_loose_download;
    }
    remove_tree(scratch / "notes");
  }
  view::Overlay::lay_out(rules);
  view::Overlay overlay(rules);
  for (const KeptFile& file : kept) {
    try {
      put_back(overlay, file);
    } catch (const std::system_error&) {
      continue;  // The job had put a folder in the place of a file, say. It will fetch this again.
    }
  }
  for (const fs::path& scratch : scratches) remove_tree(scratch / "last-launch");
  return has_loose_download;
}

}  // namespace plan
