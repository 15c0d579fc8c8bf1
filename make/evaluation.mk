# The figures of docs/evaluation.md. The built-in suites need node, npm and cargo; the maze needs micromamba.

JOBS ?= 2
# Clones of Python libraries, whose commits are replayed.
UPSTREAM ?=

MEASURE := PYTHONPATH=benchmarks:tests $(BIN)/python

.PHONY: eval eval-maze

eval: install system .tools/mini-swe-agent
	$(BIN)/sowloop eval held-out --jobs $(JOBS)
	$(if $(UPSTREAM),$(MEASURE) benchmarks/evaluation/upstream.py $(JOBS) $(UPSTREAM))
	$(BIN)/sowloop eval cheats --jobs $(JOBS)
	$(MEASURE) benchmarks/evaluation/peer.py
	$(BIN)/python benchmarks/flags.py

eval-maze: install .tools/smollm2-q8.gguf
	$(MEASURE) benchmarks/evaluation/maze.py evaluations/maze

.tools/smollm2-q8.gguf: .tools/smollm2.gguf | .tools/llama
	.tools/llama/bin/llama-quantize $< $@ Q8_0
