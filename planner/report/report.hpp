#pragma once

#include "report/diagnosis.hpp"
#include "solve/result.hpp"

namespace plan {

struct TextStyle {
  bool colour = false;
  bool terminal = false;  // Bars are drawn with blocks rather than '#'.
  bool all_layers = false;
};

// With no GPU to plan for: one result for each of a few common cards, and the faults that need no GPU.
struct Survey {
  std::string why_no_gpu;
  Findings findings;
  std::vector<Result> cards;
};

// The text fits 80 columns. Warnings are left out of it, since they go to standard error.
std::string text_report(const Result& result, const TextStyle& style);
std::string text_report(const Survey& survey, const TextStyle& style);
std::string text_report(const Diagnosis& diagnosis, const TextStyle& style);
std::string text_gpu_list(const VisibleGpus& visible);
std::string text_model_list(const std::vector<Model>& models);
std::string text_warning(const std::string& message);
bool is_warning(const Finding& finding);

std::string json_report(const Result& result);
std::string json_report(const Survey& survey);
std::string json_report(const Diagnosis& diagnosis);
std::string json_gpu_list(const VisibleGpus& visible);
std::string json_model_list(const std::vector<Model>& models);

// One page that needs no other file.
std::string html_report(const Result& result);

}  // namespace plan
