# The figures of docs/evaluation.md. The built-in suites need node, npm and cargo; the maze needs micromamba.

JOBS ?= 2
UPSTREAM := .tools/upstream/parse .tools/upstream/sqlparse
UPSTREAM_parse := r1chardj0n3s/parse 738447715c76f8ebc460b33320307faccafbc599
UPSTREAM_sqlparse := andialbrecht/sqlparse 60cdc649726bf1bc4f1b336050560b336da715ec

MEASURE := PYTHONPATH=benchmarks:tests $(BIN)/python

.PHONY: eval eval-maze

eval: install system .tools/mini-swe-agent $(UPSTREAM)
	$(BIN)/sowloop eval held-out --jobs $(JOBS)
	$(MEASURE) benchmarks/evaluation/upstream.py $(JOBS) $(UPSTREAM)
	$(BIN)/sowloop eval cheats --jobs $(JOBS)
	$(MEASURE) benchmarks/evaluation/peer.py
	$(BIN)/python benchmarks/flags.py

eval-maze: install .tools/smollm2-q8.gguf
	$(MEASURE) benchmarks/evaluation/maze.py evaluations/maze

.tools/upstream/%:
	git clone -q https://github.com/$(word 1,$(UPSTREAM_$*)) $@
	git -C $@ checkout -q $(word 2,$(UPSTREAM_$*))

.tools/smollm2-q8.gguf: .tools/smollm2.gguf | .tools/llama
	.tools/llama/bin/llama-quantize $< $@ Q8_0
