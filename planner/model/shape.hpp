#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>

#include "base/limits.hpp"
#include "base/numbers.hpp"
#include "base/text.hpp"

namespace plan {

enum class DType : uint8_t { float32, float16, bfloat16, float64, int64, int32, int16, int8, uint8, boolean };
PLAN_ENUM_NAMES(DType, "float32", "float16", "bfloat16", "float64", "int64", "int32", "int16", "int8",
                "uint8", "bool")

Bytes element_bytes(DType dtype);
inline bool is_float(DType dtype) { return dtype <= DType::float64; }
inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
DType promote(DType a, DType b);

// A short list of sizes, strides or axes, without heap storage.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values);
  static Dims filled(int count, int64_t value);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t at) { return values_[at]; }
  int64_t operator[](int64_t at) const { return values_[at]; }
  int64_t& back() { return values_[size_ - 1]; }
  int64_t back() const { return values_[size_ - 1]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + size_; }
  void push_back(int64_t value) {
    if (size_ == limits::kRank) refuse_another_axis();
    values_[size_++] = value;
  }
  Dims range(int first, int last) const;  // Half-open.
  Dims followed_by(const Dims& rest) const;
  int64_t product() const;
  bool operator==(const Dims& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

 private:
  [[noreturn]] static void refuse_another_axis();

  std::array<int64_t, limits::kRank> values_{};
  int size_ = 0;
};

std::string format_shape(const Dims& shape);
Dims broadcast(const Dims& a, const Dims& b);  // Throws ShapeError.

// How a tensor lies in its storage. The rules are PyTorch's, since they decide where it makes copies.
struct Layout {
  Dims shape;
  Dims strides;  // In elements.
  DType dtype = DType::float32;

  int rank() const { return shape.size(); }
  int64_t elements() const { return shape.product(); }
  Bytes bytes() const { return checked_mul(elements(), element_bytes(dtype)); }
  int axis(int64_t index) const;  // Counts from the end when negative. Throws ShapeError.
  bool is_packed(bool channels_last = false) const;
  bool is_dense() const;  // Packed in some order of its axes.
  bool suggests_channels_last() const;
};

Layout packed(const Dims& shape, DType dtype, bool channels_last = false);
// The dense result of an element-wise operator: its axes lie in the order of the operands', the first
// deciding.
Layout laid_out_like(const Dims& shape, DType dtype, std::initializer_list<const Layout*> operands);
// The strides under which `from` has the new shape without a copy, if there are any.
std::optional<Dims> view_strides(const Layout& from, const Dims& shape);

}  // namespace plan
