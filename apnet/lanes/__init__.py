"""A small compiler for arithmetic on eight frames at a time. Only it sees LLVM."""
