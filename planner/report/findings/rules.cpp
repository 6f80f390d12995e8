#include "answer/findings/rules.hpp"
#include "report/findings/phrasebook.hpp"
#include "report/findings/phrases.hpp"

namespace plan {
namespace {

std::string why_illegal(const IllegalInput& fact) {
  switch (fact.cause) {
    case IllegalInput::Cause::fixed:
      return strf("this model only takes {}. If it is an import, import it again with --input {}",
                  format_size(fact.usual), format_size(fact.input));
    case IllegalInput::Cause::side:
      return strf("the network's skip connections reject a side of {}. Use {}", fact.side,
                  join(fact.nearest_sides, " or "));
    case IllegalInput::Cause::not_square: return "this trainer only takes squares";
    case IllegalInput::Cause::rejected: break;
  }
  return strf("the network rejects it ({}). Use a size like {}", fact.error, format_size(fact.usual));
}

}  // namespace

void add_rule_words(Phrasebook& book) {
  book.add<NoSuchGpu>([](const auto& f) {
    return strf(
        "this asks for GPU {}, but the machine has {}, which fails as 'invalid device ordinal'. Name only "
        "the GPUs that are there",
        join(f.numbers, ","), counted(f.gpus, "GPU"));
  });
  book.add<ChunksMissBatch>([](const auto& f) {
    return strf(
        "the chunks add up to {0}, but the batch is {1}. Set the batch to {0}, or change the chunks to match",
        f.sum, f.batch);
  });
  book.add<ChunksMissGpus>([](const auto& f) {
    const std::string counts = strf("{} for {}", counted(f.chunks, "chunk"), counted(f.gpus, "GPU"));
    if (f.chunks > f.gpus)
      return strf("there are {}, which fails as 'invalid device ordinal'. Give one chunk for each GPU",
                  counts);
    return strf(
        "there is no chunk for some of the GPUs: {}. Give one chunk for each GPU, or hide the rest with "
        "CUDA_VISIBLE_DEVICES",
        counts);
  });
  book.add<UnevenChunks>([](const auto& f) {
    return strf("this trainer cannot split a batch as {}, since it shares the batch evenly{}",
                join(f.chunks, ","), f.first_may_differ ? " after the first GPU" : "");
  });
  book.add<IndivisibleBatch>([](const auto& f) {
    return strf("every process takes the same batch, so the total must be a multiple of {}", f.processes);
  });
  book.add<ChunkTooSmall>([](const auto& f) {
    return strf(
        "a GPU would get {}, but this model needs at least {} on each. Raise the chunk or use fewer GPUs",
        counted(f.chunk, "image"), f.least_chunk);
  });
  book.add<OneValuePerChannel>([](const auto& f) {
    return strf(
        "the batch norm {} would see one value per channel, which PyTorch refuses in training. Give each GPU "
        "at least 2 images",
        in_quotes(f.layer));
  });
  book.add<IllegalInput>(
      [](const auto& f) { return strf("input {}: {}", format_size(f.input), why_illegal(f)); });
  book.add<WrongOutput>([](const auto& f) {
    return strf("the output size is {}, but an input of {} gives {}. Set it to that", format_size(f.stated),
                format_size(f.input), format_size(f.output));
  });
  book.add<RequiredScaleMissing>(
      [](const auto& f) { return strf("the test scales must include {}. Add it", format_number(f.scale)); });
  book.add<SeveralScales>([](const auto&) { return "this trainer takes exactly one test scale. Keep one"; });
  book.add<TooManyElements>([](const auto& f) {
    return strf(
        "a tensor of {} has 2^31 elements or more, which 32-bit kernels cannot index however much memory "
        "there is. Use a smaller batch or input",
        in_quotes(f.layer));
  });
  book.add<NothingWithinLimits>([](const auto&) {
    return "no setting that fits is within the limits given; relax --max-batch, --multiple-of or --batch";
  });
}

}  // namespace plan
