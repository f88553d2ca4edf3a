// Every splitter that looks at one class of characters: it cuts around and inside their runs, and drops another class.
#pragma once

#include "blocks.hpp"
#include "lexigraft/kernel.hpp"

namespace lexigraft {

class ClassSplitter {
 public:
  struct Options {
    bool cut_before, cut_after;  // a run of members
    uint32_t most;               // members to a piece; 0 for no limit
  };

  ClassSplitter(const Ranges& members, const Ranges& dropped, Options options)
      : table_{&members, &dropped}, options_(options), drops_(!dropped.empty()) {}

  // Counting members looks back to the start of their run, which matters if a space can be in one.
  uint32_t flags() const {
    if (options_.most <= 1) return LG_ADJACENT;
    return (table_[' '] | table_['\n']) & 1 ? 0 : LG_LOCAL;
  }

  int split(Text text, Output<uint32_t> bounds) const { return scan_with_best(*this, text, bounds); }

  template <class Instructions>
  int scan(Text text, Output<uint32_t> bounds) const {
    Groups groups(options_.most);
    Mask cut_before = -Mask{options_.cut_before}, cut_after = -Mask{options_.cut_after};
    Mask earlier_members = 0, earlier_kept = 0;
    Entries entries;
    for (Blocks<Instructions, 2> block(text, table_, entries); block.next();) {
      Mask members = block.sets[0], kept = block.valid & ~block.sets[1];
      Mask after_member = after(members, earlier_members), after_kept = after(kept, earlier_kept) & block.valid;
      Mask run_starts = members & ~after_member;
      Mask cuts = (run_starts & cut_before) | (after_member & ~members & cut_after) |
                  (groups.starts(members, members & block.leads, run_starts) & ~run_starts);
      Mask starts = kept & (cuts | ~after_kept), ends = drops_ ? after_kept & (cuts | ~kept) : 0;
      uint32_t *out = bounds.room(2 * kBlock), base = uint32_t(block.base);
      bounds.commit(starts & ends ? Instructions::positions(starts, ends, base, out)
                                  : Instructions::positions(starts | ends, base, out));
      earlier_members = members, earlier_kept = kept;
    }
    if (!drops_ || bounds.size() % 2) bounds.push(uint32_t(text.size));
    if (bounds.size() == 2 && bounds.data()[1] - bounds.data()[0] == text.size) return LG_UNCHANGED;
    return drops_ ? LG_OK : LG_CUTS;
  }

 private:
  CharTable table_;
  Options options_;
  bool drops_;
};

}  // namespace lexigraft
