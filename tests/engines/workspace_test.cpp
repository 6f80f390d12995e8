#include "device/workspaces.hpp"
#include "engines/profile.hpp"
#include "os/files.hpp"
#include "support/support.hpp"

namespace plan::test {
namespace {

CudnnOperation convolution(const Dims& input, const Dims& filter, int64_t stride, int64_t padding,
                           int64_t dilation) {
  const auto side = [&](int axis) {
    return (input[axis] + 2 * padding - dilation * (filter[axis] - 1) - 1) / stride + 1;
  };
  return {.tf32 = true,
          .input = input,
          .filter = filter,
          .output = {input[0], filter[0], side(2), side(3)},
          .stride = {stride, stride},
          .padding = {padding, padding},
          .dilation = {dilation, dilation}};
}

// scripts/setup --dev puts both builds here.
std::string cudnn_of(const std::string& version) {
  return environment("HOME") + (version == "91002" ? "/.local/share/plan" : "/.cache/plan-dev/cudnn-9.19") +
         "/nvidia/cudnn/lib/libcudnn.so.9";
}

}  // namespace

TEST_CASE("the real cuDNN gives the known workspaces without a device") {
  SKIP_WITHOUT(cudnn_of("91002"))
  SKIP_WITHOUT(cudnn_of("91900"))
  std::map<std::string, std::unique_ptr<CudnnBuild>> builds;
  for (const Row& row : read_table("tests/data/cudnn9_workspace.csv")) {
    const std::string& version = row.at("cudnn");
    auto& build = builds[version];
    if (build == nullptr) build = std::make_unique<CudnnBuild>(cudnn_of(version), Cudnn::Blas::refusing);
    const auto n = [&](const char* column) { return number(row, column); };
    CudnnOperation operation = convolution({n("batch"), n("in_channels"), n("height"), n("width")},
                                           {n("out_channels"), n("in_channels"), n("kernel"), n("kernel")},
                                           n("stride"), n("padding"), n("dilation"));
    for (const CudnnOperation::Kind kind :
         {CudnnOperation::Kind::forward, CudnnOperation::Kind::dgrad, CudnnOperation::Kind::wgrad}) {
      operation.kind = kind;
      INFO(version << " " << row.at("gpu") << " " << operation.key());
      CHECK(build->query(device_description(find_card(row.at("gpu"))), operation, Engines::Depth::first)
                .list.at(0)
                .workspace_bytes == number(row, name_of(kind) + "_bytes"));
    }
    Cache probes("", false);
    build->identify(probes);
    CHECK(std::to_string(build->version) == version);
    CHECK(build->objection(find_card("1080ti"), false).empty() == (version == "91002"));
  }
}

// By L1ght, github.com/FanBB2333/FakeGPU (MIT): an RTX 3090 Ti with cuDNN 9.20, and an RTX PRO 5000 with
// 9.10.2. The nearest card and build stand in for each.
TEST_CASE("the first engine's workspace is the one that real cards took") {
  SKIP_WITHOUT(cudnn_of("91002"))
  SKIP_WITHOUT(cudnn_of("91900"))
  const auto workspaces = [](const std::string& card, const std::string& version) {
    CudnnBuild build(cudnn_of(version), Cudnn::Blas::simulated);
    std::vector<Bytes> sizes;
    for (const auto& [input, dtype] :
         {std::pair(Dims{2, 64, 128, 128}, DType::bfloat16), std::pair(Dims{2, 64, 128, 128}, DType::float32),
          std::pair(Dims{4, 128, 64, 64}, DType::float32)}) {
      CudnnOperation operation = convolution(input, {input[1], input[1], 3, 3}, 1, 1, 1);
      operation.dtype = dtype;
      const Engines engines =
          build.query(device_description(find_card(card)), operation, Engines::Depth::first);
      sizes.push_back(round_up(engines.list.at(0).workspace_bytes, 512));
    }
    return sizes;
  };
  CHECK(workspaces("3090", "91900") == std::vector<Bytes>{8'462'848, 8'536'576, 8'978'944});
  CHECK(workspaces("5090", "91002") == std::vector<Bytes>{8'462'848, 16'925'184, 17'367'552});
}

TEST_CASE("the simulated cuBLASLt only adds engines, and leaves the others in their order") {
  SKIP_WITHOUT(cudnn_of("91002"))
  SKIP_WITHOUT(cudnn_of("91900"))
  const CudnnOperation operation = convolution({16, 256, 64, 64}, {128, 256, 1, 1}, 1, 0, 1);
  for (const std::string version : {"91002", "91900"}) {
    INFO(version);
    const auto ranked = [&](Cudnn::Blas blas) {
      CudnnBuild build(cudnn_of(version), blas);
      std::vector<std::pair<int, Bytes>> list;
      for (const Engine& engine :
           build.query(device_description(find_card("a100")), operation, Engines::Depth::all).list)
        list.emplace_back(engine.id, engine.workspace_bytes);
      return list;
    };
    const auto plain = ranked(Cudnn::Blas::refusing);
    // scripts/setup installs the real cuBLASLt only for this one.
    if (version == "91002") CHECK(ranked(Cudnn::Blas::real) == plain);
    auto restored = ranked(Cudnn::Blas::simulated);
    CHECK(restored.size() > plain.size());
    CHECK(restored[0].second == 0);  // A 1x1 convolution as one matrix product.
    std::erase_if(restored, [&](const auto& engine) { return !has_item(plain, engine); });
    CHECK(restored == plain);
  }
}

TEST_CASE("the leading engines are the start of the whole list, whether asked for ahead or not") {
  SKIP_WITHOUT(cudnn_of("91002"))
  SKIP_WITHOUT(cudnn_of("91900"))
  Dice dice(3);
  for (const std::string version : {"91002", "91900"}) {
    CudnnBuild build(cudnn_of(version));
    for (int i = 0; i < 100; ++i) {
      const int64_t channels = 8 * dice.roll(1, 64);
      const int64_t kernel = 2 * dice.roll(0, 1) + 1;
      CudnnOperation operation =
          convolution({dice.roll(1, 64), channels, 56, 56}, {8 * dice.roll(1, 64), channels, kernel, kernel},
                      dice.roll(1, 2), kernel / 2, 1);
      operation.kind = static_cast<CudnnOperation::Kind>(dice.roll(0, 2));
      operation.dtype = dice.roll(0, 1) == 0 ? DType::float32 : DType::float16;
      operation.channels_last = dice.roll(0, 1) == 0;
      const std::string card = device_description(find_card(dice.pick({"t4", "3090", "a100", "h100"})));
      INFO(version << " " << operation.key());
      if (i % 2 == 1) build.process_for(card).ask_ahead({card, operation, Engines::Depth::all});
      const Engines leading = build.query(card, operation, Engines::Depth::leading);
      std::vector<Engine> all = build.query(card, operation, Engines::Depth::all).list;
      if (leading.depth == Engines::Depth::leading) all.resize(Engines::kLeading);
      CHECK(leading.list == all);
    }
  }
}

TEST_CASE("answers that were cached without naming the simulated cuBLASLt are not used") {
  SKIP_WITHOUT(cudnn_of("91900"))
  const Scratch folder;
  ::setenv("XDG_CACHE_HOME", (folder / "").c_str(), 1);
  const Card& card = find_card("a100");
  const CudnnOperation operation = convolution({16, 256, 64, 64}, {128, 256, 1, 1}, 1, 0, 1);
  const auto answer_after_caching_under = [&](const std::string& identity) {
    const Engines planted{.list = {{.workspace_bytes = 12345}}, .source = Source::queried};
    Cache(strf("queried {} {}", identity, device_description(card)), true)
        .store(operation.key(), encode(planted));
    PythonEnvironment python("");
    CudnnBuilds builds(cudnn_of("91900"), python, true);
    return Workspaces(card, CudnnApi::engines, builds, true)
        .engines(operation, Engines::Depth::first)
        .list[0]
        .workspace_bytes;
  };
  CHECK(answer_after_caching_under(file_identity(cudnn_of("91900"))) == 0);  // As release 4f2bb14 filed them.
  CHECK(answer_after_caching_under(CudnnBuild(cudnn_of("91900")).identity) == 12345);
  ::unsetenv("XDG_CACHE_HOME");
}

TEST_CASE("the cuDNN 7 formulas hold against measured sizes") {
  const std::string table = "../shared/reference/traces/cudnn7_fwd_workspace.csv";
  SKIP_WITHOUT(table)
  const std::vector<Row> rows = read_table(table);
  std::map<std::string, std::pair<int, int>> tally;  // Within 1%, and in all.
  for (const Row& row : rows) {
    const auto n = [&](const char* column) { return number(row, column); };
    if (row.at("dtype") != "f32" || n("groups") != 1 || n("pad_h") != n("pad_w") ||
        has_text(row.at("gpu"), "K"))
      continue;
    const CudnnOperation p = convolution({n("n"), n("c"), n("h"), n("w")}, {n("k"), n("c"), n("r"), n("s")},
                                         n("stride_h"), n("pad_h"), n("dil_h"));
    const auto compare = [&](const std::string& algorithm, Bytes bytes) {
      const std::string& measured = row.at(algorithm + "_bytes");
      if (measured.empty()) return;
      tally[algorithm].first +=
          relative_error(bytes, std::stoll(measured)) < 0.01 || std::abs(bytes - std::stoll(measured)) < 64
              ? 1
              : 0;
      ++tally[algorithm].second;
    };
    compare("gemm", cudnn7::im2col_bytes(p));
    compare("implicit_precomp_gemm", cudnn7::precomputed_gemm_bytes(p));
    compare("winograd", cudnn7::winograd_bytes(p));
    compare("fft", cudnn7::fft_bytes(p));
    if (n("r") == 3 && n("n") >= 16) compare("winograd_nonfused", cudnn7::nonfused_winograd_bytes(p));
  }
  for (const auto& [algorithm, counts] : tally) {
    INFO(algorithm << ": " << counts.first << " of " << counts.second);
    CHECK(counts.first == counts.second);
  }
}

TEST_CASE("a damaged line of the cache is not there, and the others are") {
  const Scratch folder;
  ::setenv("XDG_CACHE_HOME", (folder / "").c_str(), 1);
  Cache("id", true).store("a", "100");
  Cache("id", true).store("b", "200");
  const std::string file = entries_starting_with(folder / "plan", "").at(0);
  write_file(file, replace_all(read_bytes(file), "a\t100", "a\t900") + "\ncut sho");
  Cache("id", true).store("c", "300");
  const Cache cache("id", true);
  CHECK(!cache.find("a"));
  CHECK(cache.find("b") == "200");
  CHECK(cache.find("c") == "300");
  CHECK(!Cache("other", true).find("b"));
  CHECK(!Cache("id", false).find("b"));
  ::unsetenv("XDG_CACHE_HOME");
}

TEST_CASE("a profile reads back whole, and a broken one says where") {
  const Engines engines{
      {{7, 0, 1234, 0, 55, true}, {1, 2, 0, 9, 0}}, Engines::Depth::timed, Source::measured, 4096};
  const std::string text = write_profile(
      {{find_card("3090"), 20 * kGiB, {12080, 91002, "{\"a\":1}", 300 * kMiB, {{"layer", engines}}}}});
  const ProfiledGpu gpu = read_profile(text, "p.json").at(0);
  CHECK(gpu.recording.layers.at("layer") == engines);
  CHECK(write_profile({gpu}) == text);
  CHECK(error_of([&] {
          read_profile(text.substr(0, text.size() - 9), "p.json");
        }).starts_with(strf("p.json:{}: not a profile", line_at(text, text.size() - 9))));
  CHECK(
      has_text(error_of([&] { read_profile(replace_all(text, "\"format\": 1", "\"format\": 2"), "p.json"); }),
               "upgrade plan"));
}

}  // namespace plan::test
