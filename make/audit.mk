# The log, held to tools that share none of our code: cosign, OpenSSL, securesystemslib, Go's sumdb and actionlint.

VERIFIERS := $(TOOLS)/verifiers
FUZZ_SECONDS ?= 60

.PHONY: test-verifiers test-flips fuzz benchmark-audit

test-verifiers: install system $(VERIFIERS)/bin/checkpoint $(VERIFIERS)-python/securesystemslib
	@.ci/need openssl jq
	$(BIN)/pytest -q -m outside tests/verifiers $(ARGS)

test-flips: install system
	$(BIN)/pytest -q -m outside tests/audit tests/provenance $(ARGS)

fuzz: install $(TOOLS)/fuzz/atheris
	PYTHONPATH=$(TOOLS)/fuzz $(BIN)/python tests/fuzz/parsers.py $(TOOLS)/fuzz/corpus -max_total_time=$(FUZZ_SECONDS)
	PYTHONPATH=$(TOOLS)/fuzz $(BIN)/python tests/fuzz/agent_output.py $(TOOLS)/fuzz/agents -max_total_time=$(FUZZ_SECONDS)

benchmark-audit: install system $(VERIFIERS)-python/securesystemslib
	$(BIN)/python benchmarks/audit.py

$(VERIFIERS)/bin/cosign:
	micromamba create -q -y -p $(VERIFIERS) -c conda-forge 'cosign=3.0' actionlint

$(VERIFIERS)/bin/checkpoint: tests/verifiers/checkpoint/main.go | $(VERIFIERS)/bin/cosign
	@command -v go >/dev/null || .ci/need golang-go
	@.ci/need golang-golang-x-mod-dev
	GO111MODULE=off GOPATH=/usr/share/gocode CGO_ENABLED=0 go build -o $@ $<

$(VERIFIERS)-python/securesystemslib: | install
	$(BIN)/pip install -q --target $(@D) 'securesystemslib[crypto]==1.6.*'

$(TOOLS)/fuzz/atheris: | install
	$(BIN)/pip install -q --target $(@D) 'atheris==3.*'
