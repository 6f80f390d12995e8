#include "os/guard/kept_files.hpp"

#include <fcntl.h>

#include <set>

#include "base/text.hpp"
#include "os/temporary_folder.hpp"
#include "os/view/overlay.hpp"

namespace plan {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHeldFolder = "last-launch";

struct KeptFile {
  fs::path seen_path;
  fs::path held_path;
  struct stat status;
};

// Hugging Face's is also known by its layout, since a script may put it anywhere.
bool is_in_a_cache(const std::string& path) {
  return fits_any({"*/lib/python3*/__pycache__/*", "*/models--*--*/*", "*/datasets--*/*", "*/.cache/torch/*",
                   "*/.cache/huggingface/*", "*/.cache/matplotlib/*"},
                  path);
}

void put_back(view::Overlay& overlay, const KeptFile& file) {
  const auto find = [&](const fs::path& path) {
    return overlay.find(view::kThisThread, AT_FDCWD, path, false);
  };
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

// Whole files only, the oldest first. They are moved out of the way of the next overlay.
std::vector<KeptFile> set_aside_written_files(const fs::path& scratch) {
  const fs::path held = scratch / kHeldFolder;
  std::error_code error;
  fs::rename(scratch / "changes", held, error);
  std::vector<KeptFile> files;
  fs::recursive_directory_iterator item(held, fs::directory_options::skip_permission_denied, error);
  for (; item != end(item); item.increment(error)) {
    const std::optional<struct stat> status = view::status_at(item->path());
    if (status && !S_ISDIR(status->st_mode) && !view::Stub::of(view::Notes(scratch, status->st_ino)))
      files.push_back({item->path().string().substr(held.string().size()), item->path(), *status});
  }
  remove_tree(scratch / "notes");
  std::ranges::sort(files, {}, [](const KeptFile& file) {
    return std::pair(file.status.st_mtim.tv_sec, file.status.st_mtim.tv_nsec);
  });
  return files;
}

}  // namespace

bool renew_overlay(const view::Rules& rules, bool keeps_loose_downloads) {
  const Strings noted_sizes = view::pieces_of(view::bytes_at(rules.downloads_path()), '\n');
  fs::remove(rules.downloads_path());
  // Each stands for one file, since a checkpoint may be just as large as the weights that it started from.
  std::multiset<std::string> download_sizes(noted_sizes.begin(), noted_sizes.end());
  const std::set<fs::path> scratches = {rules.scratch, rules.memory_scratch};
  std::vector<KeptFile> kept;
  bool has_loose_download = false;
  for (const fs::path& scratch : scratches) {
    for (const KeptFile& file : set_aside_written_files(scratch)) {
      const auto size = download_sizes.find(std::to_string(file.status.st_size));
      const bool is_download = S_ISREG(file.status.st_mode) && size != download_sizes.end();
      const bool is_loose = !is_in_a_cache(file.seen_path);
      if (is_loose && !(is_download && keeps_loose_downloads)) continue;
      if (is_download) view::append_to(rules.downloads_path(), download_sizes.extract(size).value() + '\n');
      has_loose_download = has_loose_download || is_loose;
      kept.push_back(file);
    }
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
  for (const fs::path& scratch : scratches) remove_tree(scratch / kHeldFolder);
  return has_loose_download;
}

}  // namespace plan
