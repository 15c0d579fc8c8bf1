# The presets of `services` are tested against Debian's own servers.

.PHONY: servers benchmark-services

test test-newest test-lowest test-toolchains: servers

servers:
	@.ci/need postgresql redis-server

benchmark: benchmark-services

benchmark-services: install system servers
	$(BIN)/python benchmarks/services.py
