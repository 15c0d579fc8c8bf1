# Real agent CLIs, a real model server, and the peer that the benchmark runs. Needs micromamba.

AGENT_CLIS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5

.PHONY: test-agents benchmark-agents

# The tests run in a network namespace that has only loopback, so that no CLI can reach its vendor.
test-agents: install system .tools/agents .tools/llama .tools/smollm2.gguf
	@.ci/need iproute2
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/pytest -q -m outside tests/agents $(ARGS)'

benchmark-agents: install system .tools/mini-swe-agent
	PYTHONPATH=tests $(BIN)/python benchmarks/built_in_agent.py

.tools/node:
	micromamba create -qy -p $(CURDIR)/$@ -c conda-forge nodejs=22

.tools/agents: | .tools/node
	PATH="$(CURDIR)/.tools/node/bin:$$PATH" npm install --prefix $@ --no-audit --no-fund $(AGENT_CLIS)

.tools/llama:
	micromamba create -qy -p $(CURDIR)/$@ -c conda-forge 'llama.cpp=*=cpu*'

.tools/smollm2.gguf:
	$(PYTHON) -m venv .tools/gguf
	.tools/gguf/bin/pip install -q gguf huggingface_hub ml_dtypes safetensors
	.tools/gguf/bin/python tests/agents/to_gguf.py $@

.tools/mini-swe-agent:
	$(PYTHON) -m venv $@
	$@/bin/pip install -q mini-swe-agent==2.4.6
