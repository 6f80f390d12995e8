#include "base/secrets.hpp"

#include <random>

#include "support/catch.hpp"

namespace plan::test {

TEST_CASE("secrets are hidden in a command, and its other values are not") {
  const std::vector<std::pair<Strings, Strings>> commands = {
      {{"--api-key", "a b", "--lr", "0.1"}, {"--api-key", "***", "--lr", "0.1"}},
      {{"env", "HF_TOKEN=a b", "x"}, {"env", "HF_TOKEN=***", "x"}},
      {{"--hubToken=abc", "+logger.api_key=abc"}, {"--hubToken=***", "+logger.api_key=***"}},
      {{"WANDB.API_KEY", "abc"}, {"WANDB.API_KEY", "***"}},
      {{"s3://me:p@ss@host/a@b"}, {"s3://me:***@host/a@b"}},
      {{"https://host/set?token=abc&part=2"}, {"https://host/set?token=***&part=2"}},
      {{"-H", "Authorization: Bearer abc"}, {"-H", "Authorization: Bearer ***"}},
      {{"--init", R"({"password": "a b", "lr": 1})"}, {"--init", R"({"password": "***", "lr": 1})"}},
      {{"sh", "-c", "TOKEN=abc run --secret 'a b' -v"}, {"sh", "-c", "TOKEN=*** run --secret '***' -v"}},
      {{"--key", "0123456789abcdef0123"}, {"--key", "***"}},
      {{"login", "hf_" + std::string(17, 'a') + std::string(17, 'B')}, {"login", "***"}}};
  for (const auto& [given, shown] : commands) CHECK(without_secrets(given) == shown);
  const Strings harmless = {"--metric-key", "loss",        "--cls-token", "learnt",     "--max-tokens",
                            "4096",         "--use-token", "true",        "--token",    "--batch",
                            "{batch}",      "tokenizer=a", "git@host:a",  "ssh://me@b", "http://host:80/a"};
  CHECK(without_secrets(harmless) == harmless);
  CHECK(without_secrets(std::string("run --token $TOKEN")) == "run --token $TOKEN");
}

TEST_CASE("output loses its secrets however it is cut into pieces") {
  std::mt19937 chance(1);
  const std::string output = "abab abababc xaabc cdcd ababcdcd aba";
  for (int round = 0; round < 200; ++round) {
    SecretFilter filter({"--token", "ababc"}, {"PASSWORD=cdcd"});
    std::string shown;
    for (size_t at = 0, size = 0; at < output.size(); at += size)
      shown += filter.pass(output.substr(at, size = 1 + chance() % 7));
    CHECK(shown + filter.flush() == "abab ab*** xaabc *** ***dcd aba");
  }
}

}  // namespace plan::test
