# Drill this project's own ontology, as committed. The key and the log are thrown away with the clone that holds them.

.PHONY: drill

drill: install system
	@set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	export SOWLOOP_KEY="$$scratch/key"; sowloop="$(CURDIR)/$(BIN)/sowloop"; \
	ssh-keygen -q -t ed25519 -N '' -C throwaway -f "$$SOWLOOP_KEY"; \
	git clone -q . "$$scratch/clone"; cd "$$scratch/clone"; git checkout -q -B main; \
	rm -f sow/*.seal sow/ontology/*.seal; \
	"$$sowloop" init --agent true --trial 0 > /dev/null; \
	"$$sowloop" sign sow/*.yaml sow/ontology/*.yaml > /dev/null; \
	"$$sowloop" drill
