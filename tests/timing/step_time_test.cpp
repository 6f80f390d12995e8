#include "timing/step_time.hpp"

#include "support/support.hpp"

namespace plan::test {
namespace {

// A card and constants with which the times can be worked out in the head.
constexpr CardRates kRoundCard{.capability = 80,
                               .multiprocessors = 100,
                               .float32_rate = 1e12,
                               .tf32_rate = 4e12,
                               .float16_rate = 8e12,
                               .memory_bytes_per_second = 1e11,
                               .clock_hertz = 1e9,
                               .pcie_bytes_per_second = 1e10};

Efficiencies without_losses(double host_seconds = 0) {
  Efficiencies all{.launch_cycles = 0,
                   .host_seconds = host_seconds,
                   .host_seconds_in_library = host_seconds,
                   .plain_tile_width = 0,
                   .tensor_tile_width = 0,
                   .filling_results = 0};
  all.fed_operations_per_cycle.fill(HUGE_VAL);
  all.plain_share.fill(1);
  all.tensor_share.fill(1);
  return all;
}

bool is_near(double seconds, double expected) { return std::abs(seconds / expected - 1) < 1e-9; }

}  // namespace

TEST_CASE("a kernel takes as long as its arithmetic in its precision, or as its traffic") {
  const Efficiencies reached = without_losses();
  const KernelClock clock(kRoundCard, reached);
  Kernel product{.kind = Kernel::Kind::product, .operations = 8e12};
  CHECK(is_near(clock.card_seconds(product), 8));
  product.may_use_tf32 = true;
  CHECK(is_near(clock.card_seconds(product), 2));
  product.dtype = DType::float16;
  CHECK(is_near(clock.card_seconds(product), 1));
  product.dtype = DType::bfloat16;  // This card has no tensor cores for it.
  CHECK(is_near(clock.card_seconds(product), 8));
  product.traffic_bytes = 6e11;
  CHECK(is_near(clock.card_seconds(product), 10));  // The root of 8 squared and 6 squared.
  CHECK(is_near(clock.card_seconds({.traffic_bytes = 3e11}), 3));
}

TEST_CASE("the card waits for a host that launches more slowly than it works") {
  const Efficiencies reached = without_losses(2);
  const KernelClock clock(kRoundCard, reached);
  const Kernel one_second{.traffic_bytes = 1e11};
  const Kernel ten_seconds{.traffic_bytes = 1e12};
  CHECK(is_near(own_time({.kernels = {one_second, one_second, one_second}}, clock).forward_seconds, 6));
  // Behind a long kernel, the host has got ahead.
  CHECK(is_near(own_time({.kernels = {ten_seconds, one_second, one_second}}, clock).forward_seconds, 12));
}

TEST_CASE("a timed layer replaces its estimate, and a step is measured when most of its arithmetic is") {
  const Efficiencies reached = without_losses();
  const KernelClock clock(kRoundCard, reached);
  const StepWork work{
      .kernels = {{.kind = Kernel::Kind::convolution, .operations = 3e12, .cudnn_operation = 0},
                  {.kind = Kernel::Kind::convolution, .operations = 1e12, .cudnn_operation = 1}}};
  const OwnTime mostly_timed = own_time(work, clock, std::vector{5.0, 0.0});
  CHECK(is_near(mostly_timed.forward_seconds, 5 + 1));
  CHECK(mostly_timed.source == Source::measured);
  const OwnTime hardly_timed = own_time(work, clock, std::vector{0.0, 5.0});
  CHECK(is_near(hardly_timed.forward_seconds, 3 + 5));
  CHECK(hardly_timed.source == Source::estimated);
}

TEST_CASE("a ring hides behind the backward pass, and DataParallel's copies do not") {
  const Link link{.gpus = 4, .bytes_per_second = 100};
  OwnTime own{.forward_seconds = 1, .backward_seconds = 2, .update_seconds = 0.5};
  own.link = {.all_reduced_bytes = 100};  // Twice three quarters of it go round: 1.5 seconds.
  CHECK(is_near(parallel_seconds(own, link), 1 + 2 + 0.5));
  own.link = {.all_reduced_bytes = 400};
  CHECK(is_near(parallel_seconds(own, link), 1 + 6 + 0.5));
  CHECK(serial_seconds(own, link) == 0);
  own.link = {.shared_bytes = 300, .own_bytes = 100};
  CHECK(is_near(parallel_seconds(own, link), 1 + 2 + 1));
  CHECK(is_near(serial_seconds(own, link), 3 + 0.5));
}

TEST_CASE("a link is as fast as its slowest end, and NVLink needs it on every card") {
  const auto rate_between = [](const char* a, const char* b) {
    return link_between(std::vector{rates_of(find_card(a)), rates_of(find_card(b))}).bytes_per_second;
  };
  CHECK(is_near(rate_between("4090", "4090"), 2 * rate_between("t4", "t4")));  // PCIe 4 and 3.
  CHECK(rate_between("4090", "t4") == rate_between("t4", "t4"));
  CHECK(rate_between("a100-80gb", "4090") == rate_between("4090", "4090"));
  CHECK(rate_between("a100-80gb", "a100-80gb") > 9 * rate_between("4090", "4090"));
}

TEST_CASE("the rates that follow from the catalogue are those of the data sheets") {
  SKIP_WITHOUT("../shared/reference/card-rates.csv");
  for (const Row& row : read_table("../shared/reference/card-rates.csv")) {
    const CardRates rates = rates_of(find_card(row.at("gpu")));
    // From Hopper on, the data centre's sheets quote some rates at less than the boost clock.
    const double tolerance = rates.capability == 90 || rates.capability == 100 ? 0.09 : 0.02;
    for (const auto& [column, derived] : {std::pair{"fp32_tflops", rates.float32_rate / 1e12},
                                          {"tf32_tensor_tflops", rates.tf32_rate / 1e12},
                                          {"fp16_tensor_fp32_acc_tflops", rates.float16_rate / 1e12},
                                          {"bandwidth_gb_s", rates.memory_bytes_per_second / 1e9}}) {
      const double published = to_number(row.at(column)).value_or(0);
      INFO(row.at("gpu") << " " << column << ": " << derived << " against " << published);
      CHECK(std::abs(derived - published) <= tolerance * published);
    }
  }
}

TEST_CASE("every card in the catalogue has rates") {
  for (const KnownCard& known : catalogue()) {
    const CardRates rates = rates_of(known.card);
    INFO(known.card.name);
    CHECK((rates.float32_rate > 1e11 && rates.memory_bytes_per_second > 1e10 &&
           rates.pcie_bytes_per_second > 1e9));
    CHECK((rates.base_clock_share > 0.1 && rates.base_clock_share <= 1));
  }
}

}  // namespace plan::test
