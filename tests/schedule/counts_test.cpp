#include "support/support.hpp"

namespace plan::test {

TEST_CASE("the built-in models hold against PyTorch's own counts") {
  const std::vector<Row> rows = read_table("tests/data/pytorch_counts.csv");
  REQUIRE(rows.size() == 50);
  for (const Row& row : rows) {
    INFO(row.at("model") << " " << row.at("variant") << " " << row.at("mode") << " " << row.at("batch") << " "
                         << row.at("height"));
    const Strings setting = split(row.at("variant"), '=');
    Workload workload{instantiate(load_builtin(row.at("model")),
                                  setting.size() == 2 ? Row{{setting[0], setting[1]}} : Row()),
                      newest_framework(), parse_enum<Mode>("mode", row.at("mode"))};
    workload.framework.behaviours.relu_keeps_input = row.at("variant") == "old-relu";
    workload.model.trainer.testing.autograd = false;
    const auto run = [&] {
      return schedule_of(workload, number(row, "batch"), {number(row, "height"), number(row, "width")});
    };
    const Schedule schedule = run();
    CHECK(schedule.graphs[0]->parameter_count() == number(row, "params"));
    if (workload.mode == Mode::train) {
      // The count for bn=false leaves out the predictions, which the next convolution does keep.
      CHECK(relative_error(schedule.saved_bytes, number(row, "saved_bytes")) <
            (row.at("variant") == "bn=false" ? 0.01 : 0.001));
      CHECK(relative_error(schedule.peak_tensor_bytes, number(row, "peak_live_bytes_torch2")) < 0.002);
      workload.framework.behaviours.zero_grad_frees = workload.framework.behaviours.foreach_optimizer = false;
    }
    CHECK(relative_error(run().peak_tensor_bytes, number(row, "peak_live_bytes")) < 0.002);
  }
}

}  // namespace plan::test
