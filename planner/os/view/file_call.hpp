#pragma once

#include "os/view/mediator.hpp"

namespace plan::view {

// One call that names a file, on its way through the mediator. Throws std::system_error.
class FileCall {
 public:
  FileCall(const Rules& rules, Overlay& overlay, Caller& caller, SystemCall& call, bool may_change)
      : rules_(rules),
        overlay_(overlay),
        caller_(caller),
        call_(call),
        rule_(*rule_for(call.number)),
        may_change_(may_change) {}

  Settled mediate();

 private:
  // A name that is to be made, removed or renamed. No link is followed to it.
  struct Name {
    Entry entry;
    std::string real_path;
  };

  // In reading.cpp.
  Settled look();
  Settled give_status();
  Settled read_link();
  Settled enter();
  Settled execute();
  Settled name_working_folder();

  // In opening.cpp.
  Settled open();
  void note_opening(const Entry& entry);
  Settled open_for_reading(Entry entry);
  Settled open_for_changing(Entry entry, int flags);
  Settled truncate();
  void prepare_stub(const Stub& stub, bool keeps_content, bool reaches_content);

  // In changing.cpp.
  Settled create();
  Settled link();
  Settled remove();
  Settled rename();
  Settled set_attribute();
  Settled set_attribute_of_descriptor();
  Name name_at(int path_at, int error_for_dots);

  Word& argument(int at) { return call_.arguments[at]; }
  Word flags() { return rule_.flags_at < 0 ? 0 : argument(rule_.flags_at); }
  bool follows_link();
  bool names_no_path();  // Such a call is about its descriptor, or is a mistake.
  Entry find(bool follows_link);
  Entry find_descriptor(int descriptor);
  std::string path_for_reading(const Entry& entry) const;
  std::string path_for_changing(Entry& entry);
  std::optional<Stub> stub_of(const Entry& entry) const;
  void require_leave() const;
  Settled redirect(const std::string& real_path);
  Settled redirect_unless_as_given(const Entry& entry, const std::string& real_path);

  const Rules& rules_;
  Overlay& overlay_;
  Caller& caller_;
  SystemCall& call_;
  const CallRule& rule_;
  bool may_change_;
};

// The copy belongs to this user, so its own mode cannot tell. Throws std::system_error.
void require_writable_original(const std::string& original);

}  // namespace plan::view
