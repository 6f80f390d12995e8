#include "os/files.hpp"

#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "os/program.hpp"
#include "os/python.hpp"
#include "support/support.hpp"

namespace plan::test {

TEST_CASE("text comes back in the encoding it was read in") {
  const std::string little(
      "\xFF\xFE"
      "a\0\xE9\0\x3D\xD8\x00\xDE",
      10);  // a, e acute, and an emoji as a surrogate pair.
  const std::string big("\xFE\xFF\0a\0\xE9\xD8\x3D\xDE\x00", 10);
  const std::string utf8 = "a\xC3\xA9\xF0\x9F\x98\x80";
  for (const std::string& bytes : {little, big, utf8, "\xEF\xBB\xBF" + utf8}) {
    CHECK(decode_text(bytes, "f").content == utf8);
    CHECK(encode_text(decode_text(bytes, "f")) == bytes);
  }
  CHECK(has_text(error_of([&] { decode_text(little.substr(0, 8), "f"); }), "damaged or cut short"));
  const Scratch folder;
  write_file(folder / "f", little.substr(2));
  CHECK(has_text(error_of([&] { read_text(folder / "f"); }), "UTF-16 without a byte-order mark"));
}

TEST_CASE("writing goes through a symbolic link and keeps the permissions") {
  namespace fs = std::filesystem;
  const Scratch folder;
  write_file(folder / "real", "old");
  fs::permissions(folder / "real", fs::perms::owner_all);
  fs::create_symlink("real", folder / "link");
  write_file(folder / "link", "new");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(read_bytes(folder / "real") == "new");
  CHECK(fs::status(folder / "real").permissions() == fs::perms::owner_all);
}

TEST_CASE("a read-only file is left alone") {
  const Scratch folder;
  write_file(folder / "f", "old");
  std::filesystem::permissions(folder / "f", std::filesystem::perms::owner_read);
  CHECK(has_text(error_of([&] { write_file(folder / "f", "new"); }), "read-only"));
  CHECK(read_bytes(folder / "f") == "old");
}

TEST_CASE("a full disk or a kill in the middle of a write loses nothing") {
  for (const bool killed : {false, true}) {
    const Scratch folder;
    write_file(folder / "f", "old");
    // A file-size limit stops the write halfway: with an error, or by default with a deadly signal.
    Child child([&](Channel& parent) {
      std::signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
      const rlimit limit{100, 100};
      ::setrlimit(RLIMIT_FSIZE, &limit);
      try {
        write_file(folder / "f", std::string(200, 'x'));
      } catch (const MachineError& error) {
        parent.send(error.what());
      }
    });
    if (killed) CHECK_THROWS_AS(child.receive(Seconds(10)), ChildLost);
    if (!killed) CHECK(has_text(child.receive(Seconds(10)), "Nothing was changed"));
    CHECK(read_bytes(folder / "f") == "old");
    if (!killed) CHECK(entries_starting_with(folder / "", "f").size() == 1);
  }
}

TEST_CASE("only whole characters that cannot drive a terminal are printed") {
  CHECK(printable("caf\xC3\xA9 \xF0\x9F\x98\x80\n") == "caf\xC3\xA9 \xF0\x9F\x98\x80\n");
  CHECK(printable("caf\xE9 \x1B[2J \xF0\x9F") == "caf? ?[2J ??");
}

TEST_CASE("any text is one word to the shell") {
  for (const char* text : {"plain.yaml", "$(touch x)", "a b", "it's `x`;", "*", "\"\\"}) {
    CHECK(output_of({"sh", "-c", "printf '%s\\n' " + shell_word(text)}) == strf("{}\n", text));
  }
}

TEST_CASE("sizes take units, and a forgotten unit is an error") {
  CHECK(parse_bytes("1.5 GiB", "x") == 1'610'612'736);
  CHECK(parse_bytes("500mb", "x") == 500'000'000);
  CHECK(error_of([] { parse_bytes("20", "--context"); }) ==
        "--context must be a size with a unit, such as 500MiB or 20GiB, not '20'");
  CHECK(parse_size("512X1024", "x") == Size{512, 1024});
}

}  // namespace plan::test
