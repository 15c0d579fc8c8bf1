# The whole suite at both ends of what pyproject.toml allows, which needs micromamba and uv; and an upgrade in place.

NEWEST := $(TOOLS)/newest
LOWEST := $(TOOLS)/lowest
EVERYTHING := -r pyproject.toml --all-extras --group dev -e .

.PHONY: test-newest test-lowest test-upgrade

# The newest Python that conda-forge has, with the newest release of each dependency.
test-newest: system $(NEWEST)-python
	uv venv -q --clear --python $(NEWEST)-python/bin/python $(NEWEST)
	uv pip install -q --python $(NEWEST) $(EVERYTHING)
	$(NEWEST)/bin/pytest -q $(or $(ARGS),-n auto)

# The oldest Python, with the lowest release of each dependency that is declared.
test-lowest: system
	uv venv -q --clear --python 3.11 $(LOWEST)
	uv pip install -q --python $(LOWEST) --resolution lowest-direct $(EVERYTHING)
	$(LOWEST)/bin/pytest -q $(or $(ARGS),-n auto)

$(NEWEST)-python:
	micromamba create -qy -p $@ -c conda-forge python

# Have the last release make a project, and carry on from it. A release is the commit that stored its archive.
test-upgrade: install system $(TOOLS)/0.1.0/bin/sowloop
	$(BIN)/pytest -q -m outside tests/stored $(ARGS)

$(TOOLS)/0.1.0/bin/sowloop: | install
	$(BIN)/python -m venv $(TOOLS)/0.1.0
	git archive -o $(TOOLS)/0.1.0/source.tar.gz --prefix=sowloop/ $$(git log -1 --format=%H -- tests/stored/0.1.0.tar.xz)
	$(TOOLS)/0.1.0/bin/pip install -q $(TOOLS)/0.1.0/source.tar.gz
