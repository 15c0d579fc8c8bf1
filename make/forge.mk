# The forge's clients against a real Gitea from conda-forge, and against GitHub's descriptions of its APIs from npm.

GITEA := $(TOOLS)/forge/bin/gitea
GITHUB_APIS := $(TOOLS)/github
# In a network namespace that has only loopback, so that no client can reach a real forge.
FORGE_TESTS = unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/pytest -q -n auto tests/forge

.PHONY: test-forge test-forge-all forge-tools

test-forge: install system forge-tools
	$(FORGE_TESTS) --dist loadgroup -m 'outside and not long' $(ARGS)

test-forge-all: install system forge-tools
	OPEN_PULLS=50 $(FORGE_TESTS) --dist loadgroup -m '' $(ARGS)

forge-tools: $(GITEA) $(GITHUB_APIS)/node_modules $(GITHUB_APIS)/python
	@.ci/need iproute2

$(GITEA):
	micromamba create -q -y -p $(TOOLS)/forge -c conda-forge 'gitea=1.25'

$(GITHUB_APIS)/node_modules:
	@command -v npm >/dev/null || .ci/need npm
	npm install --silent --no-audit --no-fund --prefix $(@D) @octokit/openapi@24 @octokit/graphql-schema@16

$(GITHUB_APIS)/python: | install
	$(BIN)/pip install -q --target $@ 'graphql-core==3.2.*'
