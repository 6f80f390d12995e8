#pragma once

#include <limits>

#include "model/operator.hpp"

// Steps that operators share. What each operator keeps follows PyTorch's derivatives.yaml.
namespace plan::ops {

inline constexpr int64_t kMostIndexed = std::numeric_limits<int32_t>::max();  // Elements, in 32-bit kernels.

struct Table {
  void add(const std::string& signature, std::function<Tensor(Call&)> run);
  void add_list(const std::string& signature, std::function<Tensors(Call&)> run);
  std::map<std::string, Operator, std::less<>> entries;
};

void add_attention(Table& table);
void add_convolution(Table& table);
void add_deformable(Table& table);
void add_elementwise(Table& table);
void add_indexing(Table& table);
void add_losses(Table& table);
void add_matrix(Table& table);
void add_normalization(Table& table);
void add_pooling(Table& table);
void add_reductions(Table& table);
void add_sources(Table& table);
void add_rearranging(Table& table);
void add_views(Table& table);

void require_rank(const Layout& tensor, int least, int most);
void limit_elements(Tape& tape, const Layout& tensor);
std::vector<const Tensor*> pointers_to(const Tensors& tensors);
std::vector<Tensor*> writable_pointers_to(Tensors& tensors);
// `tensor` if `partner` needs a gradient, else an undefined one.
const Tensor* kept_for(const Tensor& partner, const Tensor& tensor);

// Backward rules: the incoming gradient goes on as it is; or each input gets a new one of its own shape.
void pass_gradient(Backward& pass);
void fresh_gradients(Backward& pass);
void packed_gradient(Backward& pass);  // Of the first input alone, whatever its own layout.

// Results on the way to another, which live as long as the caller keeps them. Masks are one byte an element.
Tensors temporaries(Tape& tape, const Layout& like, int count, int masks = 0);
// The result of an element-wise operator on two tensors, with no history.
Tensor combined(Tape& tape, const Tensor& a, const Tensor& b, bool in_place = false,
                std::optional<DType> dtype = {});

// Differentiable steps. Each gives `x` itself when there is nothing to do.
Tensor cast(Tape& tape, const Tensor& x, DType dtype);
Tensor autocast_down(Tape& tape, const Tensor& x);
Tensor autocast_up(Tape& tape, const Tensor& x);
Tensor autocast_to_widest(Tape& tape, const Tensor& x, TensorList<const Tensor*> others);
Tensor contiguous(Tape& tape, const Tensor& x, bool channels_last = false);
Tensor reshape(Tape& tape, const Tensor& x, const Dims& shape);
// Marks `y` as what PyTorch gives back as a view, if it lies on the storage of `x`.
Tensor as_view_of(const Tensor& x, Tensor y);
Tensor permute(Tape& tape, const Tensor& x, const Dims& order);
Tensor transpose(Tape& tape, const Tensor& x, int a, int b);
Tensor expand(Tape& tape, const Tensor& x, const Dims& shape);

Tensor scaled(Tape& tape, const Tensor& x);  // By a number.
Tensor added(Tape& tape, const Tensor& a, const Tensor& b, bool in_place);
Tensor multiplied(Tape& tape, const Tensor& a, const Tensor& b, bool in_place);
Tensor applied(Tape& tape, std::string_view function, const Tensor& x);  // Such as "rsqrt".
Tensor matmul(Tape& tape, const Tensor& a, const Tensor& b);
Tensor softmax(Tape& tape, const Tensor& x, DType dtype, bool logarithm);
Tensor dropout(Tape& tape, const Tensor& x);
Tensor reduce(Tape& tape, const Tensor& x, const Dims& kept_shape,
              bool mean);  // Reduced axes are 1 in `kept_shape`.

}  // namespace plan::ops
