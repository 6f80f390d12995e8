#include "support/support.hpp"

namespace plan::test {
namespace {

Graph graph_of(const std::string& text) {
  return build_graph(workload_from(text).model, {.batch = 2, .input = {8, 8}});
}

std::string mistake_in(const std::string& text) {
  return error_of([&] { graph_of(text); });
}

}  // namespace

TEST_CASE("mistakes in a description name the file, the line and the nearest valid name") {
  CHECK(mistake_in("netwrok:\n  - return x") == "net.yaml:3: unknown key 'netwrok'; did you mean 'network'?");
  CHECK(mistake_in("network:\n  - return cnov(x, 4)") ==
        "net.yaml:4: unknown layer 'cnov'; did you mean 'conv'?");
  CHECK(mistake_in("network:\n  - return conv(x, 4, strid=2)") ==
        "net.yaml:4: conv: unknown argument 'strid'; did you mean 'stride'?");
  CHECK(mistake_in("network:\n  - return relu(heigth)") ==
        "net.yaml:4: unknown name 'heigth'; did you mean 'height'?");
  CHECK(mistake_in("network:\n  - y = conv(x, 4)\n  - return x + y") ==
        "net.yaml:5: add: shape mismatch: 2x3x8x8 and 2x4x8x8 cannot be combined");
  CHECK(
      mistake_in("blocks:\n  f(x):\n    - return f(x)\nnetwork:\n  - return f(x)") ==
      "net.yaml:5: endless recursion: 'f' is past the limit of 100 nested blocks; add an 'if' that ends it");
  CHECK(mistake_in("network:\n  - return x\ntraining: {optimizer: adma}") ==
        "net.yaml:5: unknown optimizer 'adma'; did you mean 'adam'?");
  CHECK(mistake_in("network:\n  - return x\nnetwork:\n  - return x") ==
        "net.yaml:5: 'network' is already set on line 3; keep one");
  CHECK(mistake_in("network:\n\t- return x") ==
        "net.yaml:4: this line is indented with a tab, which YAML forbids; use spaces");
}

TEST_CASE("a layer in a branch that never runs is checked too") {
  CHECK(has_text(mistake_in("network:\n  - if false:\n      - x = rleu(x)\n  - return x"),
                 "net.yaml:5: unknown layer 'rleu'"));
}

TEST_CASE("parameters are counted by hand") {
  // conv 4*3*3*3 + 4, batch norm 2*4, linear 10*(4*8*8) + 10
  CHECK(graph_of("network:\n  - return x -> conv(4, 3, bias=true) -> batch_norm -> flatten -> linear(10)")
            .parameter_count() == 112 + 8 + 2570);
  // One 3x3 kernel of 3*3 channels used three times, and an unused 5*3 one.
  const Graph shared = graph_of(
      "network:\n  - for i in range(3):\n      - x = conv(x, 3, 3, name='k')\n  - unused(conv(x, 5))\n  - "
      "return x");
  CHECK(shared.parameter_count() == 81 + 15);
  CHECK(shared.nodes.size() == 3);
  // Transposed and grouped: 3 inputs, each to 6 / 3 outputs, 2x2.
  CHECK(graph_of("network:\n  - return conv(x, 6, 2, groups=3, transposed=true)").parameter_count() == 24);
}

TEST_CASE("expressions follow Python's rules, with whole-number division") {
  for (const char* claim :
       {"7 / 2 == 3", "-7 / 2 == -4", "-7 % 3 == 2", "2 ** 3 ** 2 == 512", "-2 ** 2 == -4", "1 + 2 * 3 == 7",
        "7.0 / 2 == 3.5", "not 1 > 2 and true", "(1 if false else 2) == 2",
        "[i * i for i in range(1, 4)] == [1, 4, 9]", "[1, 2, 3][-1] == 3", "bit_or(480, 127) == 511",
        "round_up(500, 8) == 504", "'a' + 1 == 'a1'", "x.shape == [2, 3, 8, 8]"}) {
    INFO(claim);
    CHECK(mistake_in(strf("network:\n  - require({}, 'false')\n  - return x", claim)).empty());
  }
  CHECK(mistake_in("network:\n  - require(1 == 2, 'no')") == "net.yaml:4: no");
}

TEST_CASE("input past a limit is refused, naming the limit") {
  std::string aliases = "about: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i)
    aliases += strf("k{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  for (const std::string& text :
       Strings{aliases, "about: " + std::string(5000, '['),
               "network:\n  - return " + std::string(5000, '(') + "x",
               "network:\n  - for i in range(10 ** 9):\n      - x = relu(x)",
               "network:\n  - for i in range(9999):\n      - for j in range(9999):\n          - k = 1",
               "blocks:\n  f(n):\n    - return f(n - 1) + f(n - 1) if n > 0 else 1\nnetwork:\n  - a = f(40)",
               "network:\n  - a = [1]\n  - for i in range(60):\n      - a = [a, a]",
               "network:\n  - return conv(x, 2 ** 45, 3)", "network:\n  - return tensor([2 ** 40, 2 ** 40])",
               "network:\n  - return tensor([1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1])"}) {
    INFO(text.substr(0, 100));
    CHECK(has_text(mistake_in(text), "limit"));
  }
}

TEST_CASE("every built-in model builds for training and for testing") {
  CHECK(builtin_models().size() == 16);
  for (const std::string& name : builtin_models()) {
    const Model model = instantiate(load_builtin(name));
    const Size input = model.trainer.training.input;
    INFO(name);
    CHECK(build_graph(model, {2, input}).parameter_count() ==
          build_graph(model, {2, input, true}).parameter_count());
  }
}

}  // namespace plan::test
