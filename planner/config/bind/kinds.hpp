#pragma once

#include "config/syntax/config.hpp"
#include "config/syntax/spellings.hpp"

// What an entry looks like, by its spelling.
namespace plan {

// Null where the entry looks like nothing that decides memory.
const SettingKind* kind_of(const Config& config, const Entry& entry);
// `kind` may be null.
bool is_neutral(const Literal& value, const SettingKind* kind);
// Recurrent and linear layers have an `input_size` too, which is no size of an image.
bool is_width_of_layer(const Config& config, const Entry& entry, bool model_takes_images);

}  // namespace plan
