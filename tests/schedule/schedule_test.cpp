#include "support/support.hpp"

namespace plan::test {
namespace {

// On 2 x 3 x 16 x 16: the input is 6144 bytes, each 8-channel map 16384, and the weights 96 and 256.
constexpr const char* kTwoLayers =
    "network:\n  - return x -> conv(8) -> relu -> conv(8)\nloss:\n  - return sum(outputs)\n";
constexpr Bytes kInput = 6144;
constexpr Bytes kMap = 16384;
constexpr Bytes kWeights = 96 + 256;

Bytes bytes_ever_in(const Schedule& schedule, Category category) {
  Bytes bytes = 0;
  for (const StorageInfo& storage : schedule.trace.storages)
    bytes += storage.category == category ? storage.bytes : 0;
  return bytes;
}

constexpr const char* kResNet50 = R"(
targets: {labels: 'tensor([batch], "int64")'}
blocks:
  unit(x, c, stride):
    - y = x -> conv(c) -> batch_norm -> relu(inplace=true) -> conv(c, 3, stride) -> batch_norm -> relu(inplace=true)
    - y = y -> conv(4 * c) -> batch_norm
    - y += x if x.channels == 4 * c else x -> conv(4 * c, 1, stride) -> batch_norm
    - return relu(y, inplace=true)
network:
  - y = x -> conv(64, 7, 2) -> batch_norm -> relu(inplace=true) -> max_pool(3, 2, 1)
  - for c, units in [[64, 3], [128, 4], [256, 6], [512, 3]]:
      - for i in range(units):
          - y = unit(y, c, 2 if i == 0 and c > 64 else 1)
  - return y -> adaptive_avg_pool(1) -> flatten -> linear(1000)
loss:
  - return cross_entropy(outputs, labels)
training: {zero_grad: before-backward, validation: none}
)";

// The allocations and frees of the last step as signed sizes.
std::vector<Bytes> last_step(const Trace& trace) {
  std::vector<Bytes> changes;
  for (const Event& event : trace.events) {
    if (event.kind == Event::Kind::phase && event.subject == static_cast<int>(Phase::forward))
      changes.clear();
    if (event.kind != Event::Kind::allocate && event.kind != Event::Kind::release) continue;
    const Bytes bytes = trace.storages[event.subject].bytes;
    if (bytes > 0) changes.push_back(event.kind == Event::Kind::allocate ? bytes : -bytes);
  }
  return changes;
}

}  // namespace

TEST_CASE("what is kept for backward depends on the version, by hand") {
  Workload workload = workload_from(kTwoLayers);
  CHECK(schedule_of(workload, 2, {16, 16}).saved_bytes == kInput + kMap);
  workload.framework =
      parse_framework("pytorch-1.5");  // ReLU keeps its input, and the next layer its output.
  CHECK(schedule_of(workload, 2, {16, 16}).saved_bytes == kInput + 2 * kMap);
}

TEST_CASE("mixed precision keeps half-size copies of the input, the map and the weights") {
  Workload workload = workload_from(kTwoLayers);
  workload.options.precision = Precision::amp_fp16;
  CHECK(schedule_of(workload, 2, {16, 16}).saved_bytes == (kInput + kMap + kWeights) / 2);
  workload.options.precision = Precision::bf16;
  CHECK(schedule_of(workload, 2, {16, 16}).saved_bytes == (kInput + kMap) / 2);
}

TEST_CASE("inference holds a layer's input and output, and a variable keeps its tensor alive") {
  const auto peak = [](const char* steps) {
    Workload workload = workload_from(strf("network:\n{}", steps));
    workload.mode = Mode::infer;
    return schedule_of(workload, 2, {16, 16}).peak_tensor_bytes;
  };
  CHECK(peak("  - return x -> conv(8) -> relu -> conv(8)") == kWeights + kInput + 2 * kMap);
  CHECK(peak("  - y = conv(x, 8)\n  - return y -> relu -> conv(8)") == kWeights + kInput + 3 * kMap);
}

TEST_CASE("Torch7 keeps every module's output and input gradient") {
  Workload workload = workload_from(kTwoLayers);
  workload.framework = parse_framework("torch7");
  const Schedule schedule = schedule_of(workload, 2, {16, 16});
  CHECK(bytes_ever_in(schedule, Category::activations) == 3 * kMap + 4);
  CHECK(bytes_ever_in(schedule, Category::gradients) == 2 * kMap + 4);
}

TEST_CASE("MXNet's plan reuses a buffer once its last reader has run") {
  Workload workload = workload_from("network:\n  - return x -> conv(8) -> conv(8) -> conv(16) -> conv(8)");
  workload.framework = parse_framework("mxnet-1.0");
  workload.mode = Mode::infer;
  CHECK(bytes_ever_in(schedule_of(workload, 2, {16, 16}), Category::activations) ==
        2 * kMap + kMap);  // The first grew.
}

TEST_CASE("under DataParallel only the first GPU has optimizer state and the whole batch") {
  const Workload workload = workload_from(strf(
      "{}training: {{optimizer: sgd-momentum, parallel: dp, whole_batch_on_first: always, validation: none}}",
      kTwoLayers));
  const Schedule first =
      build_schedule(workload, {}, {.chunk = 2, .total = 8, .gpus = 4, .inputs = {{16, 16}}});
  const Schedule other =
      build_schedule(workload, {}, {.chunk = 2, .total = 8, .gpus = 4, .first = false, .inputs = {{16, 16}}});
  CHECK(bytes_ever_in(first, Category::optimizer) == kWeights);
  CHECK(bytes_ever_in(other, Category::optimizer) == 0);
  CHECK(bytes_ever_in(first, Category::inputs) == 4 * bytes_ever_in(other, Category::inputs));
}

TEST_CASE("DistributedDataParallel's buckets are one more copy of the gradients") {
  const Workload workload = workload_from(kTwoLayers);
  CHECK(build_schedule(workload, {}, {.chunk = 2, .total = 8, .gpus = 4, .inputs = {{16, 16}}}).floor_bytes ==
        schedule_of(workload, 2, {16, 16}).floor_bytes + kWeights);
}

TEST_CASE("the floor from one step is never above what all the steps need") {
  for (const char* name : {"hourglass", "cornernet", "improved-body-parts", "pspnet"}) {
    for (const char* framework : {"pytorch-2.10", "pytorch-1.5"}) {
      const Workload workload{instantiate(load_builtin(name)), parse_framework(framework)};
      for (const GpuShare& share :
           {GpuShare{.chunk = 2, .total = 2, .inputs = {{256, 256}}},
            GpuShare{.chunk = 2, .total = 8, .gpus = 4, .inputs = {{256, 256}}},
            GpuShare{.chunk = 2, .total = 8, .gpus = 4, .first = false, .inputs = {{256, 256}}}}) {
        INFO(name << " " << framework << " " << share.gpus << " " << share.first);
        const Bytes needed = build_schedule(workload, {}, share).floor_bytes;
        CHECK(tensor_floor(workload, share) <= needed);
        CHECK(tensor_floor(workload, share) > needed / 4);
      }
    }
  }
}

TEST_CASE("limits that are not memory are found") {
  const auto broken = [](const char* steps, int64_t batch, int64_t side, const char* framework = "pytorch") {
    Workload workload = workload_from(strf("network:\n  - return {}", steps));
    workload.framework = parse_framework(framework);
    return schedule_of(workload, batch, {side, side}).trace.broken_limits.size();
  };
  CHECK(broken("x -> adaptive_avg_pool(1) -> batch_norm", 1, 8) == 1);
  CHECK(broken("x -> adaptive_avg_pool(1) -> batch_norm", 2, 8) == 0);
  // Each of these is exactly 2^31 elements: in the batch, and then in one image.
  CHECK(broken("conv(x, 128)", 16, 1024, "pytorch-1.3") == 1);
  CHECK(broken("conv(x, 128)", 15, 1024, "pytorch-1.3") == 0);
  CHECK(broken("conv(x, 128)", 16, 1024, "pytorch-2.6") == 0);
  CHECK(broken("conv(x, 128)", 1, 4096, "pytorch-2.6") == 1);
  CHECK(broken("conv(x, 128)", 1, 4096) == 0);
  CHECK(broken("x -> conv(128) -> conv(128, 3, groups=128)", 16, 1024) == 1);
}

TEST_CASE("a ResNet-50 step allocates and frees in the order of one recorded on a V100") {
  const std::string trace = "../shared/reference/traces/resnet50_v100_step.csv";
  SKIP_WITHOUT(trace)
  const std::vector<Row> rows = read_table(trace);
  std::vector<Bytes> recorded;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Bytes bytes = number(rows[i], "block_bytes");
    const bool is_workspace =
        bytes < 0 && rows[i].at("inner_op").starts_with("cudnn_convolution") && recorded.back() == -bytes;
    if (is_workspace) recorded.pop_back();
    if (!is_workspace) recorded.push_back(bytes);
  }
  Workload workload = workload_from(kResNet50);
  workload.framework = parse_framework("pytorch-1.9");
  const std::vector<Bytes> predicted = last_step(schedule_of(workload, 32, {224, 224}).trace);
  REQUIRE(predicted.size() ==
          recorded.size() + 4);  // The loop's input, labels, output and loss go when it ends.
  // A block is its request rounded up, with up to 1 MiB that was not worth splitting off.
  size_t out_of_order = 0;
  for (size_t i = 0; i < recorded.size(); ++i) {
    const Bytes excess = std::abs(recorded[i]) - round_up(std::abs(predicted[i]), 512);
    const bool same = (recorded[i] < 0) == (predicted[i] < 0) && excess >= 0 &&
                      excess <= (std::abs(predicted[i]) > kMiB ? kMiB : 0);
    if (!same) UNSCOPED_INFO(i << ": " << predicted[i] << " for " << recorded[i]);
    out_of_order += same ? 0 : 1;
  }
  CHECK(out_of_order == 0);
}

}  // namespace plan::test
