# The fleet against a real Temporal server and a real S3 server, both from conda-forge and both on loopback.

FLEET_TOOLS := $(TOOLS)/fleet

.PHONY: test-fleet fleet-demo fleet-tools

test-fleet: install system servers fleet-tools
	$(BIN)/pytest -q -m outside tests/fleet $(ARGS)

fleet-demo: install system fleet-tools
	@PYTHONPATH=tests $(BIN)/python -m fleet.demo

fleet-tools: $(FLEET_TOOLS)/bin/temporal

$(FLEET_TOOLS)/bin/temporal:
	micromamba create -q -y -p $(FLEET_TOOLS) -c conda-forge temporalio-cli seaweedfs
