title: Audit a long log as fast as securesystemslib verifies it
sow: main
task: |
  benchmarks/audit.py misses its goal for wall time; docs/performance.md has the figures. The cost is spread over parsing
  records and terms, the fold and the verdict. Close the gap without a second copy of any rule.
validation: human
