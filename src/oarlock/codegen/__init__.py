"""From the loop IR to machine code: schedules, the lowered form, LLVM, the cache. Internal."""
