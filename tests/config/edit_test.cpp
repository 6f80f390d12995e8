#include "config/bind/bound_config.hpp"
#include "config/syntax/editor.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

// Text with the value of `key` between `before` and `after`, and how a list is spelt there.
struct Frame {
  const char* file;
  const char* key;
  const char* before;
  const char* after;
  const char* open;
  const char* separator;
  const char* close;
};

constexpr auto kFrames = std::to_array<Frame>({
    {"c.json", "a.v", "{\"v\": 1, \"s\": \"\\\"v\\\": 2\",\n \"a\": {\"v\" :\t", ", /* é */},}", "[", ",",
     "]"},
    {"c.json", "a.v", "{\"a\": {\n\"v\": ", "\n}}\n", "[\n  ", ",\n  ", "\n]"},
    {"c.yaml", "A.V", "# V: 3 é\nV: 1\nA:\n  V: ", "  # why\n  W: [1]", "[", ", ", "]"},
    {"c.yaml", "A.V", "A:\n  V: ", "\nB: 2\n", "(", ",", ",)"},
    {"c.yaml", "A.V", "A:\n  V: ", "\nB: 2\n", "\n    - ", "\n    - ", ""},
    {"c.py", "t.v", "'''v = 1'''\nc = {\n    't': {'u': f(1, ')'), 'v': ", ",  # é\n}}\n", "[", ", ", "]"},
    {"c.py", "K.v", "class K:\n\tdef __init__(self, v=3):\n\t\tself.v: T = ", " # é\nv = 9", "(", ", ", ",)"},
    {"c.py", "d.v", "d = dict(u='v=1', v=", "); e = 1\n", "[", ",", "]"},
    {"c.sh", "--value", "# --value 1\npython m.py --x \"a --value 2\" \\\n  --val ",
     " \\\n  -y 2>&1 | tee é\n", "", ",", ""},
    {"c.sh", "-v", "th m.lua -v=\"", "\" && echo -v 3", "", ",", ""},
    {"c.ini", "a.1.v", "v = 1\n[a]\n[[1]]\nv = ", " # é, 2\n[b]\nv: 3\n", "", ", ", ""},
});

std::string edited(const char* file, const std::string& text, const char* key, const Datum& datum,
                   bool comma_after_single = false) {
  const Config config(parse_document(file, {text}));
  const std::vector<const Entry*> found = KeySearch(config, {}).matches(key);
  REQUIRE(found.size() == 1);
  return spliced(text, splices_for(config.document(), found[0]->value, datum, comma_after_single));
}

std::string lookup_error(const char* file, const std::string& text) {
  return error_of([&] {
    const BoundConfig bound(Config(parse_document(file, {text})), {}, {{"batch", "n"}});
    bound.find("batch");
    bound.batch_claims(1);
  });
}

}  // namespace

TEST_CASE("in every syntax an edit reads back as the new value and leaves all other bytes alone") {
  Dice dice(1);
  const auto numbers = [&](int64_t count) {
    std::vector<double> values(count);
    for (double& value : values)
      value = static_cast<double>(dice.roll(1, 4000)) / (dice.roll(0, 1) == 0 ? 1 : 8);
    return values;
  };
  for (int round = 0; round < 60; ++round) {
    for (const Frame& frame : kFrames) {
      const bool is_list = dice.roll(0, 2) > 0;
      const std::vector<double> now = numbers(is_list ? dice.roll(1, 5) : 1);
      Strings old;
      for (const double value : numbers(is_list ? dice.roll(2, 5) : 1)) old.push_back(format_number(value));
      const auto saved = [crlf = round % 2 == 1](const std::string& text) {
        return crlf ? replace_all(text, "\n", "\r\n") : text;
      };
      const std::string before = saved(frame.before + std::string(is_list ? frame.open : ""));
      const std::string after = saved(std::string(is_list ? frame.close : "") + frame.after);
      const std::string result =
          edited(frame.file, strf("{}{}{}", before, join(old, saved(frame.separator)), after), frame.key,
                 is_list ? Datum::list_of(now) : Datum{now[0], std::nullopt});
      Strings expected;
      const bool had_float = has_text(join(old, ""), ".");
      for (size_t i = 0; i < now.size(); ++i) {
        const std::string text = format_number(now[i]);
        const bool is_kept = i < old.size() && old[i] == text;
        expected.push_back(had_float && !is_kept && !has_text(text, ".") ? text + ".0" : text);
      }
      CHECK(result == strf("{}{}{}", before, join(expected, saved(frame.separator)), after));
      const Config again(parse_document(frame.file, {result}));
      CHECK(numbers_in(*KeySearch(again, {}).matches(frame.key).at(0)) == now);
    }
  }
}

TEST_CASE("edits respect each format's traps") {
  const Datum one = Datum::list_of(std::vector{0.5});
  CHECK(edited("c.py", "v = [1,  # first\n     2]  # second\n", "v", one) ==
        "v = [0.5  # first\n     ]  # second\n");
  CHECK(edited("c.py", "v = (1, 2)", "v", one) == "v = (0.5,)");
  CHECK(edited("c.ini", "v = 1 # 2, 3", "v", one, true) == "v = 0.5, # 2, 3");
  CHECK(edited("c.json", "{\"v\": \"48\"}", "v", {6}) == "{\"v\": \"6\"}");
  CHECK(edited("c.json", "{\"v\": null}", "v", Datum::list_of(std::vector{2, 3})) == "{\"v\": [2, 3]}");
  CHECK(edited("c.yaml", "v: 0.1", "v", {1e-5}) == "v: 1.0e-05");  // PyYAML reads 1e-05 as text.
  CHECK(edited("c.sh", "x --v 0 1 2 --w", "--v", Datum::list_of(std::vector{3, 4})) == "x --v 3 4 --w");
}

TEST_CASE("a value that is computed or set twice is located, not guessed") {
  CHECK(lookup_error("c.py", "a = 1\nn = 4 * a\n") ==
        "c.py:2: 'n' is computed ('4 * a'), and a config is never executed");
  CHECK(lookup_error("c.py", "n = 4\nif x: n += 1\n") ==
        "c.py:2: 'n' is computed ('n += 1'), and a config is never executed");
  CHECK(lookup_error("c.sh", "x \\\n --n $N\n").starts_with("c.sh:2: '--n' is computed ('$N')"));
  CHECK(lookup_error("c.json", "{\"n\": 1,\n\"n\": 2}")
            .starts_with("c.json:2: 'n' is set here and also on line 1"));
  CHECK(lookup_error("c.json", "{\"n\": 1\n\"m\": 2}").starts_with("c.json:2: expected ',' or '}'"));
  CHECK(lookup_error("c.json", "{\"n\": 2.5}").starts_with("c.json:1: 'n' must hold whole numbers"));
}

TEST_CASE("a child config restates what a changed variable was baked into") {
  const Config parent(parse_document(
      "p.py", {"_base_ = []\nroot = 'data'\ncrop = (4, 4)\nsteps = [dict(size=crop, at=root)]\n"
               "loader = dict(batch=2, set=dict(pipeline=steps, name='crop'))\nother = dict(crop=1)\n"}));
  const auto child = [&](const char* key, const Datum& datum) {
    Editor editor(parent, "child.py", false);
    editor.set(*parent.entry_at(key), datum);
    return editor.finish().text.content;
  };
  CHECK(child("loader.batch", {6}) == "_base_ = ['p.py']\nloader = dict(batch=6)\n");
  CHECK(child("crop", Datum::list_of(std::vector{8, 8})) ==
        "_base_ = ['p.py']\ncrop = (8, 8)\nsteps = [dict(size=(8, 8), at='data')]\n"
        "loader = dict(set=dict(pipeline=[dict(size=(8, 8), at='data')]))\n");
}

}  // namespace plan::test
